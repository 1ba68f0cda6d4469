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
