"""JSON records, as text cells."""

import io
import json
from typing import Any

import msgspec
import numpy as np
import polars as pl

from medalist.errors import InputError
from medalist.files import limits
from medalist.files.delimited import LineError
from medalist.files.formats import Format
from medalist.files.frames import cell_text
from medalist.files.names import distinct_names


def read_json(content: bytes, label: str, suffix: str, most_rows: int | None) -> tuple[pl.DataFrame, Format]:
    """Records, one a line or all in one list. Nested values are kept as their JSON text."""
    records: list[dict[str, msgspec.Raw]] = []
    is_array = content[:100].lstrip().startswith(b"[")
    number = 0
    try:
        if is_array:
            records = _decode_json(content, msgspec.json.Decoder(list[dict[str, msgspec.Raw]]))[:most_rows]
        else:
            decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
            for line in io.BytesIO(content):
                number += 1
                if line.strip() and len(records) != most_rows:
                    records.append(_decode_json(line, decoder))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        trouble = f"{error}. Give one JSON object a line, or one list of objects."
        raise (LineError(label, number, trouble) if number else InputError(f"{label}: {trouble}")) from error
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise InputError(f"{label}: holds no records. Download or save it again.")
    limits.require_within(limits.COLUMNS, len(keys), label, "columns", "Give one JSON object for each row.")
    cells = {
        name: [_json_text(bytes(record.get(key, b"null")), label) for record in records]
        for key, name in zip(keys, distinct_names(keys), strict=True)
    }
    numbers, booleans = (
        tuple(key for key, raw in records[0].items() if bytes(raw)[0] in starts) for starts in (b"-0123456789", b"tf")
    )
    frame = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
    return frame, Format(suffix, json_array=is_array, number_columns=numbers, boolean_columns=booleans)


def _decode_json(content: bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    try:
        return decoder.decode(content)
    except msgspec.DecodeError:
        # Python writes NaN and Infinity, which JSON lacks.
        return decoder.decode(msgspec.json.encode(json.loads(content)))


def _json_text(raw: bytes, label: str) -> str | None:
    if raw[0] in b'"tfn':
        return cell_text(msgspec.json.decode(raw))
    if raw.count(b"[") + raw.count(b"{") > limits.JSON_NESTING:
        marks = np.frombuffer(raw, np.uint8) | 0x20  # Folds [ and ] onto { and }.
        depth = np.cumsum((marks == ord("{")).astype(np.int32) - (marks == ord("}"))).max()
        limits.require_within(limits.JSON_NESTING, int(depth), label, "levels of JSON nesting", "Flatten the value.")
    return raw.decode()
