"""The families of the table that learn a state of their own, and the one way in which they are run."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict, cast

from medalist.competition.schema import Rows
from medalist.features.derived import cross_tabs, imputed, measures, neighbourhoods, periods, ranks, ratios, spans
from medalist.features.feature import Feature
from medalist.features.related import colours, names, peers, statistics, topics, vectors
from medalist.features.related.memory import one_pass
from medalist.features.table.keys import Key
from medalist.features.text import summary
from medalist.features.view import Source


class Step(Protocol):
    State: Any

    def build(self, source: Source) -> tuple[Any, Sequence[Feature | Key]]: ...

    def transform(self, state: Any, rows: Rows) -> Sequence[Feature | Key]: ...


class Output(NamedTuple):
    numbers: dict[str, list[Feature]]
    """By family."""
    keys: list[Key]


STEPS = cast(
    dict[str, Step],
    {
        "text": summary,
        "side-statistics": statistics,
        "side-names": names,
        "side-topics": topics,
        "side-peers": peers,
        "side-vectors": vectors,
        "colour": colours,
        "measure": measures,
        "span": spans,
        "rank": ranks,
        "ratio": ratios,
        "period": periods,
        "neighbourhood": neighbourhoods,
        "imputed": imputed,
        "cross-tab": cross_tabs,
    },
)
ONLY_ON_REQUEST = ("side-topics", "side-vectors", "ratio", "period", "neighbourhood", "cross-tab")
"""These did not repay their columns or their time in `benchmarks/ablation.py`."""

if TYPE_CHECKING:
    States = dict[str, Any]
else:
    # Storage reads each state back by its own type.
    States = TypedDict("States", {family: step.State for family, step in STEPS.items()}, total=False)


def build(source: Source, skip: Collection[str], add: Collection[str]) -> tuple[States, Output]:
    """The states and features of the families that found something."""
    chosen = [family for family in STEPS if family not in skip and (family in add or family not in ONLY_ON_REQUEST)]
    with one_pass():
        built = {family: STEPS[family].build(source) for family in chosen}
    states = {family: state for family, (state, features) in built.items() if features}
    return states, _sorted({family: built[family][1] for family in states})


def transform(states: States, rows: Rows) -> Output:
    with one_pass():
        return _sorted({name: step.transform(states[name], rows) for name, step in STEPS.items() if name in states})


def _sorted(found: dict[str, Sequence[Feature | Key]]) -> Output:
    numbers = {family: [one for one in each if isinstance(one, Feature)] for family, each in found.items()}
    return Output(numbers, [one for each in found.values() for one in each if isinstance(one, Key)])
