"""Which file is train, test, the labels and the sample, and which are side tables."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from medalist.competition.options import Options
from medalist.competition.reshaping.discovery import histories
from medalist.competition.roles.samples import find_sample, sounds_like_sample
from medalist.competition.roles.sources import TableSource
from medalist.competition.roles.unnamed_test import unnamed_tests
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.download import File
from medalist.files.kinds import lighter_versions
from medalist.files.names import HALF_WORDS, TEST_WORDS, TRAIN_WORDS, listing, match_names, words
from medalist.files.tables import Table

_SUBMISSION_WORDS = {"submission", "submissions", "submit", "samplesubmission"}
_EXAMPLE_WORDS = {"sample", "format", "example", "template", "samplesubmission"}
LIGHTER_REASON = "smaller files hold the same"
_LABEL_WORDS = {"label", "labels", "y", "target", "targets"}


@dataclass
class Roles:
    train: TableSource | None
    test: TableSource | None
    sample: TableSource | None
    labels: TableSource | None
    others: list[TableSource]
    decisions: list[Decision]


def frame_sources(frames: Mapping[str, Any]) -> list[TableSource]:
    return [TableSource(PurePosixPath(name), frame=frame) for name, frame in frames.items() if frame is not None]


def file_sources(files: list[File], rows_per_class: int | None = None, train_known: bool = False) -> list[TableSource]:
    """Unless `train_known`, files with no role in their names may be the classes of a training set."""
    folders = defaultdict(list)
    for file in files:
        folders[file.name.parent].append(file)
    any_train = train_known or any(TRAIN_WORDS.intersection(words(str(file.name))) for file in files)
    sources = []
    for folder, members in folders.items():
        stems = {file.name.stem for file in members}
        half = HALF_WORDS.intersection(words(folder.name))
        other_half = [other for other in folders if (HALF_WORDS - half).intersection(words(other.name))]
        elsewhere = {file.name.stem for other in other_half for file in folders[other]}
        # "train" is also a thing that people draw, so one such name among many does not make a role.
        with_role = sum(bool(HALF_WORDS.intersection(words(stem))) for stem in stems)
        shards = len({re.sub(r"\d+", "", stem) for stem in stems}) == 1
        has_sample = any(_SUBMISSION_WORDS.intersection(words(stem)) or sounds_like_sample(stem) for stem in stems)
        classes = (
            with_role * 10 < len(stems)
            and not stems & elsewhere
            and not has_sample
            and stems.isdisjoint(lighter_versions().values())
        )
        if len(stems) > 1 and ((half and (shards or classes)) or (classes and (with_role or not any_train))):
            sources.append(
                TableSource(folder if folder.name else PurePosixPath("train"), members, most_rows=rows_per_class)
            )
        else:
            sources += [TableSource(file.name, [file]) for file in members]
    return sources


def assign_roles(sources: list[TableSource], options: Options, has_files: bool = False) -> Roles:
    told = {role: _told(sources, role, getattr(options, role)) for role in ("train", "test", "sample", "labels")}
    free = [source for source in sources if source not in told.values() and not _is_fold_file(source, options)]
    sample = told["sample"] or named_sample(free)
    free = [source for source in free if not _is_submission(source)]
    decisions = []
    for bulky_word, light_word in lighter_versions().items():
        if any(light_word in s.words for s in free) and (bulky := [s for s in free if bulky_word in s.words]):
            free = [source for source in free if source not in bulky]
            decisions.append(Decision("not used", listing(str(s.name) for s in bulky), LIGHTER_REASON))
    label_files = [s for s in free if s.words & _LABEL_WORDS and not s.words & TEST_WORDS]
    label_files = [s for s in label_files if s.words & TRAIN_WORDS or s.subject <= _LABEL_WORDS]
    trains = [s for s in free if s.words & TRAIN_WORDS and s not in label_files]
    tests = [s for s in free if s.words & TEST_WORDS and not s.words & (TRAIN_WORDS | _LABEL_WORDS)]
    tests = [s for s in tests if not sounds_like_sample(s.name.stem)] or tests
    unmarked = [s for s in free if s not in tests and s.name.suffix not in {".txt", ".dat", ".data"}]
    if not (trains or label_files or told["train"]) and len(unmarked) > 1:
        widest = max(unmarked, key=lambda source: len(columns_of(source)))
        sample = sample or find_sample([s for s in unmarked if s is not widest], widest, next(iter(tests), None))
        unmarked = [s for s in unmarked if s is not sample]
        answer = sample.table.columns[-1:] if sample else options.target
        unmarked = [s for s in unmarked if match_names(answer, columns_of(s))] or unmarked
        if sample and len(unmarked) > 1 and not tests:
            unmarked = histories(unmarked, sample.table, options) or unmarked
    elif not (trains or label_files or told["train"] or tests) and has_files:
        sample = sample or find_sample(unmarked, None, None)
        unmarked = [s for s in unmarked if s is not sample]
    trains = [told["train"]] if told["train"] else trains or label_files or (unmarked if len(unmarked) == 1 else [])
    tests = [told["test"]] if told["test"] else tests
    if not trains and len(sources) == 1 and not has_files:
        trains, tests, sample = sources, [], None
    train, test = _main_pair(trains, tests, sample, bool(label_files))
    labels = told["labels"] or _only([source for source in label_files if source is not train], "labels")
    others = [s for s in free if s not in (train, test, labels, sample)]
    if sample is None and (sample := find_sample(others, labels or train, test)):
        others.remove(sample)
    if train and sample and not test and (test := _only(unnamed_tests(others, train, sample.table), "test")):
        others.remove(test)
    for role, source in {"train": train, "test": test, "sample": sample, "labels": labels}.items():
        if source:
            reason = "as told" if told[role] else "by its name and columns"
            many = f", {len(source.files)} files" if len(source.files) > 1 else ""
            decisions.append(Decision(role, f"{source.name}{many}", reason))
    return Roles(train, test, sample, labels, others, decisions)


def named_sample(sources: list[TableSource]) -> TableSource | None:
    samples = list(filter(_is_submission, sources))
    return _only([source for source in samples if source.words & _EXAMPLE_WORDS] or samples, "sample")


def _is_submission(source: TableSource) -> bool:
    return bool(source.words & _SUBMISSION_WORDS) or source.words == {"sample"}


def columns_of(source: TableSource) -> list[str]:
    """Empty for notes and metadata, which come in the formats of tables too."""
    with suppress(InputError):
        return source.extent.columns
    return []


def _is_fold_file(source: TableSource, options: Options) -> bool:
    return isinstance(options.folds, str) and source.name.name == Path(options.folds).name


def _told(sources: list[TableSource], role: str, name: str | None) -> TableSource | None:
    if name is None:
        return None
    path = Path(name)
    for source in sources:
        if path.as_posix() in (str(source.name), source.name.name, source.name.stem):
            return source
        if len(source.files) == 1 and source.files[0].origin in (path.absolute(), source.files[0].origin.parent / path):
            return source
    if path.is_file():
        return TableSource(PurePosixPath(path.name), [File(PurePosixPath(path.name), path, path.absolute())])
    raise InputError(f"--{role}: there is no {name!r}. Use one of: {listing(str(s.name) for s in sources)}.")


def _only(candidates: list[TableSource], role: str) -> TableSource | None:
    if len({source.name.stem for source in candidates}) > 1:
        raise InputError(
            f"{listing(str(s.name) for s in candidates)}: each could be the {role}. Name one with --{role}."
        )
    return candidates[0] if candidates else None


def _is_as_long(table: Table, rows: int) -> bool:
    return math.isclose(len(table.frame) / table.share, rows, rel_tol=0.05 * (table.share < 1))


def _main_pair(
    trains: list[TableSource], tests: list[TableSource], sample: TableSource | None, labels_apart: bool
) -> tuple[TableSource | None, TableSource | None]:
    if not trains:
        return None, None
    pairs: list[tuple[TableSource, TableSource | None]] = [
        (a, b) for a in trains for b in tests if a.subject == b.subject
    ]
    pairs = pairs or [(a, b) for a in trains for b in tests] or [(train, None) for train in trains]
    if len(pairs) == 1:
        return pairs[0]

    def evidence(pair: tuple[TableSource, TableSource | None]) -> tuple[bool, ...]:
        train, test = pair
        columns = train.glimpse.columns
        shared = match_names(columns, test.glimpse.columns) if test else {}
        own = [name for name in columns if name not in shared]
        return (
            bool(sample and match_names(sample.table.columns[-1:], own)),
            bool(sample and test and _is_as_long(test.glimpse, len(sample.table.frame))),
            bool(own) and not labels_apart,
            not train.subject,
            bool(test and not test.subject),
        )

    best = max(map(evidence, pairs))
    pairs = [pair for pair in pairs if evidence(pair) == best]
    return _only([train for train, _ in pairs], "train"), _only([test for _, test in pairs if test], "test")
