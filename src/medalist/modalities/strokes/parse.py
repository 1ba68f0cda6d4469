"""From JSON such as `[[[x, ...], [y, ...]], ...]` to drawings. A stroke may have a third list, of times."""

from collections.abc import Sequence

import numpy as np

from medalist.compiled import compiled
from medalist.features.ragged import offsets_of
from medalist.modalities.strokes.drawings import CANVAS, STARTS, TIME, Drawings
from medalist.modalities.strokes.simplify import simplify

MOST_POINTS = 20_000
LARGEST_NUMBER = 1e18
EXPECTED = (
    f"a JSON list of strokes, each [[x, ...], [y, ...]] or with a third list of times, {MOST_POINTS:,} points at most"
)

OPEN, CLOSE, COMMA, MINUS, PLUS, DOT, ZERO, NINE, SPACE, TAB, NEWLINE, RETURN, SMALL_E, LARGE_E = b"[],-+.09 \t\n\reE"
END = 0


def parse(texts: Sequence[object]) -> tuple[Drawings, np.ndarray]:
    """The drawings, raw ones simplified, and a mask of the malformed ones, which have no points."""
    strings = [text if isinstance(text, str) else "" for text in texts]
    # One byte a character keeps the offsets true, and the END after each drawing stops every scan inside it.
    data = np.frombuffer(chr(END).join([*strings, ""]).encode("ascii", "replace"), np.uint8)
    text_offsets = offsets_of(np.fromiter(map(len, strings), np.int64, len(strings)) + 1)
    points = np.empty((len(data) // 2 + 1, 4), np.float32)
    offsets = np.zeros(len(strings) + 1, np.int64)
    raw, malformed = np.zeros((2, len(strings)), np.bool_)
    _parse_all(data, text_offsets, points, offsets, raw, malformed)
    drawings = Drawings(points[: offsets[-1]].copy(), offsets)
    return simplify(drawings, raw) if raw.any() else drawings, malformed


@compiled(nogil=True)
def _parse_all(
    data: np.ndarray,
    text_offsets: np.ndarray,
    points: np.ndarray,
    offsets: np.ndarray,
    raw: np.ndarray,
    malformed: np.ndarray,
) -> None:
    # Unsigned indices spare each access the test for a negative one.
    one = np.uint64(1)
    for row in range(len(raw)):
        at = np.uint64(text_offsets[row])
        first = stroke = point = offsets[row]
        depth = axis = stroke_end = 0
        after_value = after_comma = closed = is_raw = timed = False
        first_time = 0.0
        while True:
            byte = data[at]
            if byte == SPACE or byte == NEWLINE or byte == TAB or byte == RETURN:  # noqa: SIM109
                at += one
            elif closed:
                break
            elif depth == 3 and not after_value and byte != CLOSE:
                negative = byte == MINUS
                at += np.uint64(negative)
                if not ZERO <= data[at] <= NINE:
                    break
                value = 0.0
                while ZERO <= data[at] <= NINE:
                    value = value * 10 + (data[at] - ZERO)
                    at += one
                if data[at] != COMMA and data[at] != CLOSE:
                    value, at = _finish_number(data, at, value)
                    is_raw |= abs(value - np.rint(value)) > 1e-6
                if not value <= LARGEST_NUMBER or point - first >= MOST_POINTS or (axis > 0 and point >= stroke_end):
                    break
                is_raw |= negative or value > CANVAS + 0.5 or axis == TIME
                value = -value if negative else value
                if axis == 0:
                    points[point, TIME] = 0
                    points[point, STARTS] = point == stroke
                elif axis == TIME:
                    first_time, timed = first_time if timed else value, True
                    value -= first_time
                points[point, axis] = value
                point += 1
                after_comma = data[at] == COMMA
                after_value = not after_comma
                at += np.uint64(after_comma)
            elif byte == COMMA and after_value:
                after_value, after_comma = False, True
                at += one
            elif byte == OPEN and not after_value and axis < 3:
                depth, point, after_comma = depth + 1, stroke, False
                at += one
            elif byte == CLOSE and depth > 0 and not after_comma:
                if (depth == 3 and axis > 0 and point != stroke_end) or (depth == 2 and axis < 2):
                    break
                if depth == 3:
                    axis, stroke_end = axis + 1, point
                elif depth == 2:
                    axis, stroke = 0, stroke_end
                depth, after_value, closed = depth - 1, True, depth == 1
                at += one
            else:
                break
        sound = closed and np.int64(at) == text_offsets[row + 1] - 1
        offsets[row + 1] = stroke if sound else first
        raw[row], malformed[row] = is_raw and sound, not sound


@compiled(nogil=True)
def _finish_number(data: np.ndarray, at: np.uint64, value: float) -> tuple[float, np.uint64]:
    """Read a fraction and an exponent, if any. NaN where one has no digits."""
    one = np.uint64(1)
    if data[at] == DOT:
        at += one
        place = 1.0
        while ZERO <= data[at] <= NINE:
            place /= 10
            value += place * (data[at] - ZERO)
            at += one
        if data[at - one] == DOT:
            return np.nan, at
    if data[at] == SMALL_E or data[at] == LARGE_E:
        at += one
        sign = -1.0 if data[at] == MINUS else 1.0
        at += np.uint64(data[at] == MINUS or data[at] == PLUS)
        exponent = 0.0 if ZERO <= data[at] <= NINE else np.nan
        while ZERO <= data[at] <= NINE:
            exponent = exponent * 10 + (data[at] - ZERO)
            at += one
        value *= 10.0 ** (sign * exponent)
    return value, at
