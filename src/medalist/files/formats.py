"""The formats of table files."""

from msgspec import Struct

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
EXCEL_SUFFIXES = {".xlsx", ".xls"}
DATA_SUFFIXES = {".dat", ".data"}
"""Of tables, if they hold text."""
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", *DATA_SUFFIXES, *JSON_SUFFIXES, *PARQUET_SUFFIXES, *EXCEL_SUFFIXES}


class Format(Struct, frozen=True):
    suffix: str = ".csv"
    separator: str = ","
    header: bool = True
    json_array: bool = False
    number_columns: tuple[str, ...] = ()
    """Those stored as numbers, in a format that tells numbers from text."""
    boolean_columns: tuple[str, ...] = ()


class Spelling(Struct, frozen=True):
    """How a file writes a column of numbers or dates. It settles only the cells that could be read in two ways."""

    dates: bool = False
    day_first: bool | None = None
    zone_minutes: int = 0
    """Times that state their offset from UTC are moved to this one."""
    decimal_comma: bool = False
    """1,234 is a little over one."""
    thousands_point: bool = False
    """1.234 is over a thousand."""
