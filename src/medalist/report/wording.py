"""Values as the page spells them."""

from datetime import datetime, time


def number(value: float | None, digits: int = 4) -> str:
    if value is None or value != value:
        return "–"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def short_number(value: float) -> str:
    """For an axis, where room is tight."""
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.5g}{unit}"
    return f"{value:.5g}"


def percent(share: float) -> str:
    if share != share:
        return "–"
    if 0.999 < share < 1:
        return ">99.9%"
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def cell(value: object, longest: int = 40) -> str:
    """One of the user's values."""
    if value is None:
        return "–"
    if isinstance(value, float):
        return number(value, 6)
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value.replace(microsecond=0))
    text = str(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"
