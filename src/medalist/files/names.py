"""Names of files and columns, compared as a person would."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import polars as pl

from medalist.errors import InputError

TRAIN_WORDS = frozenset({"train", "training"})
TEST_WORDS = frozenset({"test", "testing"})
HALF_WORDS = TRAIN_WORDS | TEST_WORDS
TIME_WORDS = {"time", "timestamp", "date", "day", "week", "month", "year", "period", "step", "era", "t", "dt", "season"}
_KEY_WORDS = {"id", "key", "code", "cd", "no", "uuid", "guid", "zip", "zipcode", "postcode", "sku"}
_KEY_ENDINGS = ("코드", "번호", "コード", "番号", "编号")


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_\d]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`name` without its case, spaces and underscores."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", name).casefold())


def sounds_like_key(name: str) -> bool:
    parts = words(name)
    return bool(parts) and (parts[-1] in _KEY_WORDS or parts[0] == "id" or name.endswith(_KEY_ENDINGS))


def match_names(names: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """For each of `names` that is among `known` under some spelling, that spelling."""
    names, known_set = list(names), set(known)
    matches = {name: name for name in names if name in known_set}
    if len(matches) < len(names):
        free = {plain(name): name for name in reversed(known) if name not in matches}
        for name in names:
            if name not in matches and plain(name) in free:
                matches[name] = free.pop(plain(name))
    return {name: matches[name] for name in names if name in matches}


def find_name(name: str, known: Sequence[str], option: str, place: str) -> str:
    """The one of `known` that an option means."""
    if match := match_names([name], known):
        return match[name]
    nearest = difflib.get_close_matches(name, known) or known
    raise InputError(f"{option}: there is no {name!r} in {place}. Use one of: {listing(nearest)}.")


def find_names(names: Iterable[str], known: Sequence[str], option: str, place: str) -> list[str]:
    return list(dict.fromkeys(find_name(name, known, option, place) for name in names))


def distinct_names(header: Sequence[str | None]) -> list[str]:
    """A usable name for every column: blanks and repeats are numbered."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        base = unicodedata.normalize("NFC", (cell or "").strip()) or f"column_{position}"
        # Polars would take these for patterns.
        if base == "*" or (base.startswith("^") and base.endswith("$")):
            base += "_"
        names[unused_name(base, names)] = None
    return list(names)


def unused_name(base: str, taken: Iterable[str]) -> str:
    name, copy = base, 1
    while name in taken:
        copy += 1
        name = f"{base}_{copy}"
    return name


def listing(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def folded(cells: pl.Expr) -> pl.Expr:
    """Equal for words typed in another case or width, or with a full stop. In a short code, case matters."""
    narrow = cells.str.normalize("NFKC")
    return pl.when(narrow.str.len_chars() > 2).then(narrow.str.to_lowercase().str.strip_suffix(".")).otherwise(narrow)
