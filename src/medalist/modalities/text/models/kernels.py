"""The loops over each row's n-grams.

A table has a row for each of the first n-grams, and the rest are skipped. Its width is a multiple of `LANES`, so
that one vector instruction serves eight classes. The kernels share a file because Numba's cache watches only that.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from medalist.compiled import compiled

LANES = 8

_INDICES = types.Array(types.int64, 1, "C", readonly=True)
_ENTRIES = _INDICES, types.Array(types.int32, 1, "C", readonly=True), _INDICES
_TABLE = types.float32[:, ::1]


def kernel(*arguments: Any) -> Any:
    """Compile on import, so that the time is not taken from the first model's clock."""
    return compiled(types.void(*arguments), error_model="numpy")


@intrinsic
def _multiply_add(_typing: Any, target: Any, t: Any, source: Any, s: Any, factor: Any, f: Any) -> Any:
    """target.flat[t : t + 8] += source.flat[s : s + 8] * factor.flat[f : f + 8], which Numba does not vectorise.

    `factor` may also be one number.
    """
    if any(array.dtype != types.float32 or array.layout != "C" for array in (target, source)):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def address(at: int) -> Any:
            first = context.make_array(signature.args[at])(context, builder, arguments[at]).data
            return builder.bitcast(builder.gep(first, [arguments[at + 1]]), vector.as_pointer())

        old, values = (builder.load(address(at), align=4, typ=vector) for at in (0, 2))
        if isinstance(factor, types.Array):
            factors = builder.load(address(4), align=4, typ=vector)
        else:
            factors = vector(ir.Undefined)
            for lane in range(LANES):
                factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        builder.store(builder.fadd(old, builder.fmul(values, factors)), address(0), align=4)

    factor_kind = factor if isinstance(factor, types.Array) else types.float32
    return types.void(target, types.int64, source, types.int64, factor_kind, types.int64), generate


@kernel(*_ENTRIES, _TABLE, types.uint8[::1], types.float32[:, :, ::1])
def gather(
    offsets: np.ndarray,
    ngrams: np.ndarray,
    rows: np.ndarray,
    table: np.ndarray,
    groups: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each row's n-grams' lines of `table` to `sums`, which is (rows, groups, width)."""
    size, width = table.shape
    for at in range(len(rows)):
        for entry in range(offsets[rows[at]], offsets[rows[at] + 1]):
            ngram = ngrams[entry]
            if ngram < size:
                # With no groups, taking turns among four sums spares each addition the wait for the last.
                line = (at * sums.shape[1] + (groups[ngram] if len(groups) else entry & 3)) * width
                for lane in range(0, width, LANES):
                    _multiply_add(sums, line + lane, table, ngram * width + lane, 1.0, 0)


@kernel(*_ENTRIES, _INDICES, _TABLE)
def count_by_class(
    offsets: np.ndarray, ngrams: np.ndarray, rows: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> None:
    """Add to `counts`, which is (classes, n-grams)."""
    for at in range(len(rows)):
        for entry in range(offsets[rows[at]], offsets[rows[at] + 1]):
            if ngrams[entry] < counts.shape[1]:
                counts[labels[at], ngrams[entry]] += 1


@kernel(*_ENTRIES, _INDICES, types.float32[:, :, ::1], _TABLE, _TABLE, types.float32[::1])
def descend_dual(
    offsets: np.ndarray,
    ngrams: np.ndarray,
    rows: np.ndarray,
    visits: np.ndarray,
    problem: np.ndarray,
    duals: np.ndarray,
    table: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """One pass of dual coordinate descent on eight linear models at once.

    `table` holds each n-gram's coefficients, then the squares of its feature values; line 0 is the intercept's.
    `problem` is (rows, 5, LANES): the target, the sign to which the dual is held (0 in regression), the factor that
    normalises the row, the ridge's share of the curvature, and the whole curvature.
    """
    steps, width = 4 * LANES, 2 * LANES
    for at in visits:
        first, end = offsets[rows[at]], offsets[rows[at] + 1]
        for lane in range(steps):
            scratch[lane] = 0
        for entry in range(first, end):
            if ngrams[entry] < len(table):
                _multiply_add(scratch, (entry & 3) * LANES, table, ngrams[entry] * width, 1.0, 0)
        moved = False
        for lane in range(LANES):
            total = scratch[lane] + scratch[LANES + lane] + scratch[2 * LANES + lane] + scratch[3 * LANES + lane]
            factor, old = problem[at, 2, lane], duals[at, lane]
            error = problem[at, 0, lane] - total * factor - table[0, lane] - old * problem[at, 3, lane]
            new = old + error / problem[at, 4, lane]
            duals[at, lane] = 0 if new * problem[at, 1, lane] < 0 else new
            step = duals[at, lane] - old
            table[0, lane] += step * table[0, LANES + lane]
            scratch[steps + lane] = step * factor
            moved |= step != 0
        for entry in range(first, end if moved else first):
            if ngrams[entry] < len(table):
                line = ngrams[entry] * width
                _multiply_add(table, line, table, line + LANES, scratch, steps)


@kernel(*_ENTRIES, types.int64, types.boolean[::1], types.int64[::1], types.int32[::1])
def thin(
    offsets: np.ndarray,
    ngrams: np.ndarray,
    rows: np.ndarray,
    size: int,
    keep: np.ndarray,
    kept_offsets: np.ndarray,
    kept: np.ndarray,
) -> None:
    """Copy those of the rows' entries that are among the first `size` n-grams and that `keep` marks in turn."""
    count, turn = 0, 0
    for at in range(len(rows)):
        for entry in range(offsets[rows[at]], offsets[rows[at] + 1]):
            kept[count] = ngrams[entry]
            count += keep[turn] & (ngrams[entry] < size)
            turn += 1
        kept_offsets[at + 1] = count


@kernel(*_ENTRIES[:2], _TABLE, types.float32[::1], _TABLE, _TABLE)
def adagrad(
    offsets: np.ndarray,
    ngrams: np.ndarray,
    steps: np.ndarray,
    energies: np.ndarray,
    history: np.ndarray,
    table: np.ndarray,
) -> None:
    """Add each row's step to its n-grams' lines. `history` holds each one's summed energy, and its own rate."""
    width = table.shape[1]
    for at in range(len(steps)):
        for entry in range(offsets[at], offsets[at + 1]):
            ngram = ngrams[entry]
            history[ngram, 0] += energies[at]
            rate = history[ngram, 1] / np.sqrt(history[ngram, 0])
            for lane in range(0, width, LANES):
                _multiply_add(table, ngram * width + lane, steps, at * width + lane, rate, 0)
