"""Writes `report.html`."""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from math import inf
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from medalist import storage
from medalist.engine.folder import summary
from medalist.engine.folder.store import RunFolder
from medalist.report import wording
from medalist.report.facts.models import blend_shares
from medalist.report.facts.warnings import warnings
from medalist.report.figures import Histogram, Plot
from medalist.report.sections import CHAPTERS, REGION_SECTIONS, SECTIONS, Section
from medalist.report.stored import StoredRun, Unavailable

TEMPLATES = Path(__file__).with_name("templates")
WRITING_SECONDS = 0.01


@dataclass
class Chapter:
    cards: list[Markup] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Sections' titles, by the reason why they are missing."""


def write_report(folder: RunFolder, deadline: float = inf) -> Path:
    """Write the page from what the folder holds, without the sections that would pass `deadline`.

    `deadline` is on the monotonic clock. The score, the warnings and the decisions are always written.
    """
    run = StoredRun(folder)
    page, found = _environment().get_template("page.html"), warnings(run)
    chapters, late = {name: Chapter() for name in CHAPTERS}, False
    for section in REGION_SECTIONS if run.schema.regions else SECTIONS:
        if time.monotonic() + section.seconds + WRITING_SECONDS > deadline:
            late = True
        else:
            _add(chapters[section.chapter], section, run)
    html = page.render(
        run=run,
        summary=summary,
        warnings=found,
        shares=blend_shares(run),
        chapters={name: chapter for name, chapter in chapters.items() if chapter.cards or chapter.left_out},
        late=late,
        style=Markup((TEMPLATES / "style.css").read_text(encoding="utf-8")),
    )
    path = folder.path / "report.html"
    storage.write_atomically(path, html.encode(errors="replace"))
    return path


def _add(chapter: Chapter, section: Section, run: StoredRun) -> None:
    try:
        if facts := section.facts(run):
            template = _environment().get_template(f"{section.template}.html")
            chapter.cards.append(Markup(template.render(run=run, facts=facts)))
    except Unavailable as reason:
        chapter.left_out[str(reason)].append(section.title)
    except Exception as error:
        # One bad section must not cost the user the page, or the run that ends with it.
        logging.getLogger(__name__).exception("The report could not draw %s.", section.title)
        chapter.left_out[f"drawing failed ({type(error).__name__}: {error})."].append(section.title)


def _draw(figure: Plot | Histogram) -> Markup:
    from medalist.report.charts import draw  # A page with no time for charts need not import pygal.

    return draw(figure)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # Each template is used once, so folding its constants only costs time.
    )
    environment.filters |= {
        "number": wording.number,
        "percent": wording.percent,
        "duration": wording.duration,
        "cell": wording.cell,
        "count": "{:,}".format,
        "draw": _draw,
    }
    return environment
