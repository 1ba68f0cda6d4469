"""Which of train's columns are predicted, and which of the sample's hold the predictions."""

import re
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from medalist.competition.options import Options
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files import limits
from medalist.files.blanks import blank_columns, is_constant, is_placeholder
from medalist.files.expressions import applied
from medalist.files.kinds import Convention
from medalist.files.names import find_names, listing, match_names, plain, sounds_like_key
from medalist.files.numbers import as_key
from medalist.files.tables import Table
from medalist.registry import offered

_USUAL_NAMES = {"target", "label", "labels", "y", "class", "outcome"}
MASK_NAMES = r"encodedpixels|rle|rlemask|maskrle|segmentation"
BOX_NAMES = r"predictionstring|bbox(es)?|box(es)?|boundingbox(es)?|[xy]min"
UNPLACED_MASKS = "segmentation masks without their pictures, their examples or a metric for masks"
_OUT_OF_SCOPE = {
    UNPLACED_MASKS: MASK_NAMES,
    "bounding boxes": BOX_NAMES,
}


@dataclass(frozen=True)
class Targets:
    names: tuple[str, ...]
    answer_columns: tuple[str, ...]
    """The sample's: one for each target in the same order, or one for each class."""
    decision: Decision

    @property
    def by_class(self) -> bool:
        return len(self.answer_columns) > len(self.names)


def refuse_out_of_scope(label: str, column: str, what: str) -> InputError:
    return InputError(
        f"{label}, column {column!r}: asks for {what}, which medalist does not predict. "
        "It predicts labels, probabilities and numbers, a span of one of the row's texts (--metric jaccard), and masks "
        "of picture files (--metric dice). If another column is the target, name it with --target."
    )


def attach_labels(train: Table, labels: Table) -> Table:
    """Train with the columns of its labels file, whose header is spelt as train's."""
    key = [name for name in labels.columns if name in train.columns]
    if len(key) == labels.frame.width:
        return train
    if not key:
        if len(labels.frame) != len(train.frame):
            raise InputError(
                f"{labels.label}: has {len(labels.frame):,} rows for the {len(train.frame):,} of {train.label}, and no "
                "column in common. Give both the same id column."
            )
        return replace(train, frame=train.frame.hstack(labels.frame))
    rows = labels.frame.with_columns(as_key(pl.col(key))).unique(maintain_order=True)
    if len(repeated := rows.filter(rows.select(key).is_duplicated())):
        raise InputError(
            f"{labels.label}: has several labels for {repeated.select(key).row(0)}. Keep one for each row."
        )
    frame = train.frame.with_columns(as_key(pl.col(key))).join(rows, on=key, how="left", maintain_order="left")
    return replace(train, frame=frame)


def find_targets(train: Table, test: Table | None, sample: Table | None, options: Options) -> Targets:
    if sample and not options.target:
        for name, (what, pattern) in product(sample.columns[1:], _OUT_OF_SCOPE.items()):
            if re.fullmatch(pattern, plain(name)):
                raise refuse_out_of_scope(sample.label, name, what)
    told = find_names(options.target, train.columns, "--target", train.label)
    reserved = match_names([*options.id, *options.ignore, options.weight or ""], train.columns).values()
    given = _given_columns(train, test, sample) if test else set()
    possible = told or [
        name for name in train.columns if name not in reserved and not name.startswith("__index_level_")
    ]
    hidden = told or [name for name in possible if name not in given]

    def found(names: list[str], answers: list[str], reason: str, guess: bool = False) -> Targets:
        decision = Decision("target", listing(names), "as told" if told else reason, guess and not told)
        return Targets(tuple(names), tuple(answers), decision)

    if sample is None:
        if told or (test and len(hidden) == 1):
            return found(hidden, hidden, "the only column that test lacks")
        if len(usual := [name for name in hidden or possible if _is_usual(name)]) == 1:
            return found(usual, usual, "by its name; there is no sample submission", guess=True)
        raise _unsettled(train, hidden or possible)
    header = sample.columns
    # A leading column that test lacks is an id all the same.
    leads_with_id = len(header) > 1 and (sounds_like_key(header[0]) or (not test and not told))
    answers = [name for name in header[leads_with_id:] if not match_names([name], list(given))]
    named = match_names(answers if not told else header, hidden)
    if not named and not hidden:
        named = match_names([name for name in header[1:] or header if not sounds_like_key(name)], possible)
    if named and len(named) >= len(told):
        return found(list(named.values()), list(named), "named by the sample submission")
    for name in hidden if len(answers) > 1 and sample.format.header else ():
        if classes := _class_columns(train.text(name), answers):
            return found([name], classes, "its values are the sample submission's columns")
    hidden = [name for name in hidden if told or not sounds_like_key(name)] or hidden
    count = len(hidden)
    if count == 1 and len(answers) > 2 and train.text(hidden[0]).drop_nulls().n_unique() == len(header) - 1:
        if sample.format.header:
            raise InputError(
                f"{sample.label}: its columns ({listing(header[1:])}) are not the classes of {hidden[0]!r}. "
                "Name each column after its class."
            )
        return found(hidden, header[1:], "the sample has a column for each of its classes")
    if count and (told or count == 1 or count == len(answers) - (not sample.format.header)) and count <= len(header):
        return found(hidden, header[-count:], "in train and not in test")
    shown = set(sample.text(header[-1]).drop_nulls().unique())
    alike = [name for name in hidden if shown <= set(train.text(name).unique())]
    for names in ([name for name in hidden or possible if _is_usual(name)], alike):
        if len(names) == 1:
            return found(names, header[-1:], "the likeliest of the columns that test lacks", guess=True)
    raise _unsettled(train, hidden or possible)


def _given_columns(train: Table, test: Table, sample: Table | None) -> set[str]:
    """Test's columns, less those in which it holds blanks or a placeholder for the target."""
    blank = blank_columns(test.frame)
    given = set(test.columns) - set(blank)
    lacking = [name for name in train.columns if name not in given]
    asked = sample.columns[1:] or sample.columns if sample else []
    if match_names(asked, lacking):
        return given
    # In a few rows, a column that train often leaves blank may be blank by chance.
    sparse = {name for name in blank if name in train.frame and train.frame[name].null_count() >= len(test.frame)}
    given |= sparse if set(lacking) - sparse else set()
    constant = [name for name in train.columns if name in given and is_constant(test.frame[name])]
    constant = [name for name in constant if not is_constant(train.frame[name])]
    stand_ins = [name for name in constant if is_placeholder(test.frame[name])]
    usual = [name for name in stand_ins if _is_usual(name)]
    return given - set(match_names(asked, constant).values() or usual or ([] if lacking else stand_ins))


def match_classes(columns: list[str] | tuple[str, ...], classes: list[str]) -> dict[str, str]:
    """The class that each column is named after, perhaps behind a prefix that they share."""
    matches = match_names(columns, classes)
    endings = {name: re.sub(r"^[^\W\d_]+[_\- ]?", "", name) for name in columns}
    by_ending = match_names([ending for ending in endings.values() if ending], classes)
    if len(by_ending) > len(matches):
        return {name: by_ending[ending] for name, ending in endings.items() if ending in by_ending}
    return matches


def _class_columns(cells: pl.Series, answers: list[str]) -> list[str]:
    labels = applied(as_key, cells.drop_nulls().unique()).sort()
    if len(labels) > 5 * limits.CLASSES:
        return []
    for classes in (labels, labels.str.split(" ").explode().unique().sort()):
        matches = match_classes(answers, classes.to_list())
        if len(matches) >= max(2, 0.5 * len(classes)):
            return answers if answers[0] in matches else answers[1:]
    return []


def _is_usual(name: str) -> bool:
    return plain(name) in _USUAL_NAMES.union(*(convention.target_names for convention in offered(Convention)))


def _unsettled(train: Table, candidates: list[str]) -> InputError:
    return InputError(
        f"{train.label}: cannot tell which column to predict. Name it with --target: {listing(candidates)}."
    )
