"""How a download's series became ordinary rows. A run stores this, and reshapes new rows by it."""

from msgspec import Struct

from medalist.files.formats import Spelling


class Melting(Struct, frozen=True):
    """Train has a row for each series and a column for each period."""

    time: str
    value: str
    """These two name the columns that the periods and their cells become."""
    stem: str | None
    """What stands before the number in a counter such as d_7. None where the columns are named as dates."""
    spelling: Spelling
    recent: tuple[str, ...]
    """The names of the latest columns, from which F1, F2 and so on count forward."""
    keys: tuple[str, ...] = ()
    calendar: dict[int, str] = {}
    """The date of each counter, where a table gives it."""
    ends_together: bool = False
    """Rows start in the first column and stop where their series does, so each is moved up to the last column."""


class IdParts(Struct, frozen=True):
    """One column of the table that asks for rows, and the columns of train that its cells are made of."""

    column: str
    names: tuple[str, ...] = ()
    joiners: tuple[str, ...] = ()
    pattern: str = ""
    """Has a group for each name, where there are several."""
    copy: str = ""
    """The test column that keeps the cells as they are, for the submission."""


class Asking(Struct, frozen=True):
    """The test rows are spelt out by ids."""

    ids: tuple[IdParts, ...]
    dates: tuple[str, ...] = ()
    """The parts that train writes as dates in text."""
    by_sample: bool = True
    """Otherwise a test file holds the ids."""
    rounds: tuple[str, ...] = ()
    """Where the series are asked for again under another last word, each time one horizon later. Train's is first."""

    @property
    def names(self) -> list[str]:
        return [name for each in self.ids for name in each.names]


class Spread(Struct, frozen=True):
    """The sample has a row for each series and a column for each period."""

    keys: tuple[str, ...]
    column: str
    value: str
    """These two name the columns that the periods and their cells become."""


class Clock(Struct, frozen=True):
    """A column of times, made of columns such as year and week."""

    name: str
    parts: dict[str, str]
    """The column of each unit."""


class Gathering(Struct, frozen=True):
    """The files have a row for each reading, and the answer belongs to all those with the same `keys`."""

    keys: tuple[str, ...]
    order: str | None
    channels: tuple[str, ...]
    counters: tuple[str, ...]
    """The columns that only number or time the readings."""
    spellings: dict[str, Spelling]


class Reshaping(Struct, frozen=True):
    melting: Melting | None = None
    asking: Asking | None = None
    clock: Clock | None = None
    gathering: Gathering | None = None


def as_asked(name: str) -> str:
    """What test calls its copy of a column of ids, where train has a column of that name."""
    return f"{name} as asked"
