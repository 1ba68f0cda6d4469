"""Whether rows in time are a panel of series, and folds that each forecast the horizon from one origin."""

from itertools import chain

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.options import Options
from medalist.competition.reading import Competition
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.names import find_names, listing
from medalist.validation.folds import PARTS, Folds
from medalist.validation.grid import DAY, Forecast, Grid, told_grid, usual_grid
from medalist.validation.groups import whole_number_columns
from medalist.validation.series_keys import find_keys
from medalist.validation.times import Timeline, time_folds, time_parts

MOST_CANDIDATES = 30
FEWEST_STEPS = 4
LEAST_FILLED = 0.15
"""Of the steps between a series' first row and its last. Trading hours fill a fifth."""
UNTESTED_HORIZON = 0.15
"""Of the history, where there is no test to say."""
FOLDS, FOLDS_OF_FEW_ROWS, FEW_ROWS = 3, 5, 300
SEASONAL_FOLDS = 2
COMPARABLE_YEARS = 1.1
"""With less history a model cannot compare this year with the last, so a fold gives up a little horizon for it."""
MOST_STAGGERED_CELLS = 50_000_000
"""Series times steps, where the series end at different times and so no early step can be dropped."""


def asks_for_forecast(options: Options) -> str | None:
    """The first option given that only a forecast has."""
    given = (name for name in ("series", "frequency", "horizon", "gap") if getattr(options, name) not in (None, ()))
    return next((f"--{name}" for name in given), None)


def folds_in_time(competition: Competition, timeline: Timeline, options: Options, wanted: int | None) -> Folds:
    """Rows that are no panel, and series that each end at their own time, get expanding windows."""
    if (panel := _find_panel(competition, timeline, options)) is None:
        if option := asks_for_forecast(options):
            raise InputError(
                f"{option}: the rows are not series with evenly spaced times in {timeline.column!r}. "
                "Name the keys with --series and the step with --frequency, or leave the option out."
            )
        return time_folds(competition, timeline, wanted)
    keys, forecast = panel
    if not forecast.one_origin:
        return structs.replace(time_folds(competition, timeline, wanted), series=keys, forecast=forecast)
    times = timeline.times[: competition.train_count]
    steps = forecast.grid.steps(times)
    windows, reason = _windows(steps, forecast, wanted)
    fold = np.full(len(steps), -1)
    for index, (_, first, last) in enumerate(windows):
        fold[(steps >= first) & (steps <= last)] = index
    trains = np.stack([steps <= origin for origin, _, _ in windows])
    reason = f"{timeline.reason}; {reason}"
    # A fold's errors share its origin's bias, so a blend is judged only on folds that it never saw.
    parts = np.where((fold >= 0) & (len(windows) >= FOLDS), fold % PARTS, time_parts(times))
    return Folds("time", timeline.column, reason, fold, trains, parts, keys, forecast)


def forecast_decisions(folds: Folds) -> list[Decision]:
    if (forecast := folds.forecast) is None:
        return []
    values = {
        "series": ", ".join(folds.series) or "a single one",
        "frequency": str(forecast.grid),
        "horizon": f"{forecast.horizon} step{'s' * (forecast.horizon != 1)}",
        "gap": f"{forecast.gap} step{'s' * (forecast.gap != 1)}",
    }
    decisions = [Decision(subject, value, forecast.reasons[subject]) for subject, value in values.items()]
    return [*decisions, Decision("known ahead", listing(forecast.known) or "the time alone", "what test fills in")]


def _find_panel(
    competition: Competition, timeline: Timeline, options: Options
) -> tuple[tuple[str, ...], Forecast] | None:
    main, schema, train_count = competition.rows.main, competition.schema, competition.train_count
    one_origin, dtype = not timeline.blocks.any(), main[timeline.column].dtype
    # Where test is the end of each month, say, there is no origin that all of train precedes.
    if dtype == pl.String or not (one_origin or timeline.series) or np.isnan(timeline.times[:train_count]).all():
        return None
    names = [name for name in schema.names("category", "id", "text", "number") if name != timeline.column]
    keys: tuple[str, ...] | None = tuple(find_names(options.series, names, "--series", "the columns that test has"))
    if not keys:
        fractions = set(numbers := schema.names("number")) - set(whole_number_columns(main, numbers))
        whole = sorted((name for name in names if name not in fractions), key=lambda name: name in numbers)
        candidates = list(dict.fromkeys([*timeline.series, *whole[:MOST_CANDIDATES]]))
        keys = find_keys(main, timeline.times[:train_count], candidates, timeline.series)
    if keys is None:
        return None
    rows = pl.DataFrame({"series": main.select(keys).hash_rows() if keys else 0, "time": timeline.times}).fill_nan(None)
    train, test = rows[:train_count].drop_nulls(), rows[train_count:].drop_nulls()
    if (grid := _find_grid(train, dtype == pl.Datetime, options.frequency)) is None:
        return None
    series_count, length = train["series"].n_unique(), grid.steps(train["time"].top_k(1).to_numpy())[0] + 1
    if not one_origin and series_count * length > MOST_STAGGERED_CELLS:
        return None
    gap, horizon = _gap_and_horizon(train, test, grid, one_origin)
    filled = main[train_count:] if competition.test_count else main
    known = [name for name in names if name not in (*keys, *schema.names("id"))]
    known = [name for name in known if filled[name].null_count() < len(filled)]
    reasons = {
        "series": f"with {timeline.column}, that identifies a row; train has {series_count:,} series",
        "frequency": "the commonest time between the rows of a series",
        "horizon": "what test spans" if horizon else f"{UNTESTED_HORIZON:.0%} of the history, with no later test",
        "gap": "between train's last step and test's first",
    }
    reasons |= {name: "as told" for name in reasons if getattr(options, name) not in (None, ())}
    gap = gap if options.gap is None else options.gap
    horizon = options.horizon or horizon or max(int(UNTESTED_HORIZON * length), 1)
    return keys, Forecast(grid, horizon, gap, one_origin, tuple(known), reasons)


def _gap_and_horizon(train: pl.DataFrame, test: pl.DataFrame, grid: Grid, one_origin: bool) -> tuple[int, int]:
    """Both 0 where no test row is later than train."""
    if one_origin:
        test = test.select(pl.col("time").unique(), end=train["time"].max())
    else:
        test = test.join(train.group_by("series").agg(end=pl.col("time").max()), on="series")
    ends = grid.steps(test["end"].to_numpy())
    ahead = grid.steps(test["time"].to_numpy()) - ends
    if not len(ahead := ahead[ahead > 0]):
        return 0, 0
    gap, week = int(ahead.min()) - 1, round(grid.steps_in(7 * DAY))
    if gap < week < ends.max() / 2:
        # A weekend or a night, in which train never has a row either, hides nothing.
        used = grid.steps(train["time"].unique().to_numpy()) % week
        gap *= bool(np.isin((ends.max() + 1 + np.arange(gap)) % week, used).any())
    return gap, int(ahead.max()) - gap


def _find_grid(train: pl.DataFrame, dated: bool, told: str | float | None) -> Grid | None:
    # Whole series are sampled, by their order in the file, since hashes differ between processes.
    some = train["series"].unique(maintain_order=True).gather_every(1 + len(train) // 500_000)
    rows = train.filter(pl.col("series").is_in(some.implode())).sort("series", "time")
    series, times = rows["series"].to_numpy(), rows["time"].to_numpy()
    intervals = np.diff(times)[(series[1:] == series[:-1]) & (np.diff(times) > 0)]
    if not len(intervals):
        return None
    grid = told_grid(str(told), dated) if told else usual_grid(intervals, dated)
    first, last = grid.positions(train.select(a=pl.col("time").min(), b=pl.col("time").max()).to_numpy()[0])
    grid = structs.replace(grid, start=float(first))
    lengths = intervals * (grid.steps_in(1) if dated else 1 / grid.size)
    is_even = np.mean((abs(lengths - lengths.round()) < 0.2) & (lengths > 0.5)) > 0.9
    is_filled = len(lengths) >= LEAST_FILLED * lengths.sum()
    return grid if (last - first) / grid.size >= FEWEST_STEPS - 1 and (told or (is_even and is_filled)) else None


def _windows(steps: np.ndarray, forecast: Forecast, wanted: int | None) -> tuple[list[tuple[int, int, int]], str]:
    """Each fold's origin and the first and last steps that it validates on, the latest fold first."""
    present = np.bincount(steps[~np.isnan(steps)].astype(np.int64))
    length, year = len(present), forecast.grid.year
    # Half of the history always trains; with a number of folds told, each of them must fit.
    room = length // 2 if wanted is None else max(2 * length // (3 * wanted), 1)
    gap = min(forecast.gap, room // 2) if forecast.gap + forecast.horizon > room else forecast.gap
    width = min(forecast.horizon, room - gap)
    if 0 < (lacking := round(COMPARABLE_YEARS * year) - (length - width - gap)) <= width / 4:
        width -= lacking
    latest = length - width
    # A fold with far less history than test has would favour the wrong models.
    least = 1 if wanted else max(length / 3, 0.8 * year if latest - gap >= year else 0)
    wanted = wanted or (FOLDS if present[latest:].sum() >= FEW_ROWS else FOLDS_OF_FEW_ROWS)
    years_back = range(length + forecast.gap - year, 0, -year)[:SEASONAL_FOLDS] if year > 1 else range(0)
    firsts = [latest]
    for first in chain(years_back, range(latest - width, 0, -1)):
        if len(firsts) == wanted:
            break
        is_free = first < latest and all(abs(first - other) >= width for other in firsts)
        if is_free and first - gap >= least and present[first : first + width].any():
            firsts.append(first)
    seasonal = sum(first in years_back for first in firsts)
    reach = "the horizon" if width == forecast.horizon else f"{width} steps, as many as the history allows,"
    reason = f"each forecasts {reach} from one origin" + f", {seasonal} at test's time of year" * bool(seasonal)
    return [(first - gap - 1, first, first + width - 1) for first in sorted(firsts, reverse=True)], reason
