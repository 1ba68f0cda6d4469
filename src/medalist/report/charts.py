"""Draws figures as inline SVG with pygal. The page styles them, and sets their titles and legends as HTML."""

import sys
from typing import Any

import numpy as np
import pygal
from markupsafe import Markup
from pygal.etree import etree
from pygal.style import Style

from medalist.report.figures import Axis, Histogram, Plot
from medalist.report.wording import short_number
from medalist.validation.grid import DAY

# pygal's finder of map plug-ins lacks `find_spec`, so it would make the process's later imports warn.
sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, pygal.PluginImportFixer)]

WIDTH, HEIGHT = 500, 270
FEWEST_TICKS, MOST_TICKS, MOST_DATES = 3, 8, 6
FEW_DOTS = 60


def draw(figure: Plot | Histogram) -> Markup:
    return _histogram(figure) if isinstance(figure, Histogram) else _plot(figure)


def _histogram(figure: Histogram) -> Markup:
    chart = pygal.Histogram(**_settings(figure.x, figure.edges, Axis(""), np.append(figure.counts, 0)))
    edges = figure.edges.tolist()
    chart.add("", list(zip(figure.counts.tolist(), edges, edges[1:], strict=False)))
    return _inline(chart, ["c0"])


def _plot(figure: Plot) -> Markup:
    points = [np.column_stack([series.x, series.y]).astype(np.float64) for series in figure.series]
    points = [some[np.isfinite(some).all(1)] for some in points]
    x, y = np.vstack(points).T
    if not len(x):
        return Markup()
    chart = pygal.XY(**_settings(figure.x, x, figure.y, y))
    for series, some in zip(figure.series, points, strict=True):
        chart.add(
            "",
            list(map(tuple, some.tolist())),
            stroke=series.mark != "dots",
            show_dots=series.mark in {"dots", "path"} or len(some) == 1,
            dots_size=3.5 if len(x) <= FEW_DOTS or series.mark == "path" else 2.2,
        )
    return _inline(chart, [f"{series.colour} as-{series.mark}" for series in figure.series])


def _settings(x_axis: Axis, x: np.ndarray, y_axis: Axis, y: np.ndarray) -> dict[str, Any]:
    x_range, y_range = _span(x, x_axis), _span(y, y_axis)
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "margin": 6,
        "margin_right": 18,
        "xrange": x_range,
        "range": y_range,
        "x_labels": _ticks(x_axis, *x_range),
        "y_labels": _ticks(y_axis, *y_range),
        "truncate_label": -1,
        # Left to itself, pygal picks major ticks by arithmetic that overflows on extreme values.
        "y_labels_major_every": 1,
        "show_legend": False,
        "style": Style(label_font_size=12),
        "css": (),
        "js": (),
    }


def _span(values: np.ndarray, axis: Axis) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if axis.dated:
        return (low, high) if high > low else (low - DAY, high + DAY)
    margin = 0 if high - low > 1e-6 * abs(high) else abs(high) / 100 or 1
    return low - margin, high + margin


def _ticks(axis: Axis, low: float, high: float) -> list[dict[str, Any]]:
    if axis.dated:
        return _date_ticks(low, high)
    if (shift := axis.log_shift) is None:
        values = positions = _round_values(low, high)
    else:
        least, most = np.exp([low, high]) - shift
        values = np.outer(10.0 ** np.arange(-9, 16), [1, 2, 5] if high - low < 6 else [1]).ravel()
        values = values[(values >= max(least, shift / 2)) & (values <= most)]
        values = values[:: 1 + len(values) // MOST_TICKS] if len(values) >= FEWEST_TICKS else _round_values(least, most)
        positions = np.log(values + shift)
    return [
        {"value": float(at), "label": short_number(value or 0)} for at, value in zip(positions, values, strict=True)
    ]


def _date_ticks(low: float, high: float) -> list[dict[str, Any]]:
    """In the coarsest unit of the calendar that gives enough of them."""
    for unit in "YMDms":
        first, last = np.array([low, high]).astype("datetime64[us]").astype(f"datetime64[{unit}]")
        if (count := int((last - first).astype(np.int64))) >= FEWEST_TICKS:
            break
    dates = first + np.arange(1, count + 1, 1 + count // MOST_DATES)
    labels = [str(date).rpartition("T")[2] for date in dates]
    return [
        {"value": float(at), "label": label}
        for at, label in zip(dates.astype("datetime64[us]").astype(np.int64), labels, strict=True)
    ]


def _round_values(low: float, high: float) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten. pygal's own ticks come in steps of 4 and 8 too."""
    least = (high - low) / MOST_TICKS
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least][0]
    return step * np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)


def _inline(chart: Any, series_classes: list[str]) -> Markup:
    """Keep the marks and the axes; drop pygal's script, styles, tooltips and comments."""
    root = chart.render_tree()
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if _is_visible(child)]
        classes = parent.get("class", "").split()
        if classes[:1] == ["series"]:
            parent.set("class", f"series {series_classes[int(classes[1].removeprefix('serie-'))]}")
    for name in ("id", "class"):
        root.attrib.pop(name, None)
    # No text of the user's is in the tree.
    return Markup(etree.tostring(root, encoding="unicode"))


def _is_visible(node: Any) -> bool:
    hidden = {"background", "plot tooltip-overlay", "plot text-overlay"}
    return node.tag in {"g", "path", "circle", "rect", "text"} and node.get("class") not in hidden
