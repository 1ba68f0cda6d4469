"""Parquet files, with what pandas notes beside their columns."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from medalist.files.periods import period_text


def scan_parquet(path: Path) -> pl.LazyFrame:
    scan = pl.scan_parquet(path, glob=False)
    schema = scan.collect_schema()
    notes: dict[str, Any] = json.loads(pl.read_parquet_metadata(path).get("pandas", "{}"))
    rewritten = []
    categories = {each.get("field_name") for each in notes.get("columns", ()) if each["pandas_type"] == "categorical"}
    for position, (name, dtype) in enumerate(schema.items()):
        if isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period":
            frequency = json.loads(dtype.ext_metadata() or "{}").get("freq", "D")
            rewritten.append(period_text(pl.nth(position).ext.storage(), frequency).alias(name))
        elif name in categories and dtype.is_numeric():
            rewritten.append(pl.nth(position).cast(pl.String).cast(pl.Categorical))
    scan = scan.with_columns(rewritten)
    # A named index leads the columns. pandas stores it last or, if it is evenly spaced, only describes it.
    named = []
    for index in notes.get("index_columns", ()):
        if isinstance(index, str):
            named += [index] * (index in schema and not index.startswith("__index_level_"))
        elif index.get("name") is not None and (name := str(index["name"])) not in schema:
            scan = scan.with_row_index(name).with_columns(pl.first().cast(pl.Int64) * index["step"] + index["start"])
    return scan.select(pl.selectors.by_name(named), ~pl.selectors.by_name(named)) if named else scan
