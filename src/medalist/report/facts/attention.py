"""Where a model with attention looks: by field, and over the tokens of a few rows."""

from itertools import groupby
from typing import NamedTuple

from medalist.registry import offered
from medalist.report.facts.targets import spell_targets
from medalist.report.figures import Bar
from medalist.report.stored import StoredRun
from medalist.report.wording import percent
from medalist.training.attention import Example, read_attention
from medalist.training.family import Family

MOST_FOLDS = 2
MOST_FIELDS = 12
MOST_EXAMPLES = 3
MOST_TOKENS = 400


class Shaded(NamedTuple):
    row: int
    """Counted from 1."""
    truth: str
    fields: list[list[tuple[str, float]]]
    """Each field's tag and tokens, with their attention as a share of the row's greatest."""


class Attended(NamedTuple):
    model: str
    by_field: list[Bar]
    examples: list[Shaded]


def attention(run: StoredRun) -> Attended | None:
    attending = {family.name for family in offered(Family) if family.attends}
    model = next((model for model in run.blended if model.family in attending), None)
    if model is None:
        return None
    found = read_attention([run.folder.weights(model.name, fold) for fold in range(min(model.folds, MOST_FOLDS))])
    by_field = [Bar(name, share, percent(share)) for name, share in found.by_field.items()][:MOST_FIELDS]
    examples = [_shaded(run, example) for example in found.examples[:MOST_EXAMPLES]]
    return Attended(model.name, by_field, examples) if by_field else None


def _shaded(run: StoredRun, example: Example) -> Shaded:
    greatest = max(example.attention, default=0) or 1
    places = range(min(len(example.tokens), MOST_TOKENS))
    fields = [
        [(example.tokens[at], example.attention[at] / greatest) for at in field]
        for _, field in groupby(places, example.fields.__getitem__)
    ]
    return Shaded(example.row + 1, spell_targets(run.task, run.problem.targets[example.row]), fields)
