"""Live progress on standard error: a status line on a terminal or in a notebook, plain lines in a log."""

import time
from contextlib import suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from medalist.engine.execution.orders import BuildView, Fetch, Order, Train
from medalist.engine.folder.record import REFIT
from medalist.terminal import printable


class Progress:
    def __init__(self, deadline: float, quiet: bool) -> None:
        self._deadline = deadline
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = Live(console=self._console, transient=True, auto_refresh=False, redirect_stdout=False)

    def __enter__(self) -> Progress:
        if not self._console.quiet and (self._console.is_terminal or self._console.is_jupyter):
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        # A terminal that has closed must not cost the run its last blend.
        with suppress(OSError):
            self._live.stop()

    def say(self, message: str, style: str = "") -> None:
        with suppress(OSError):
            self._console.print(self._line(message, style))

    def show(self, running: list[Order]) -> None:
        if self._live.is_started:
            doing = ", ".join(map(describe, running)) or "blending"
            with suppress(OSError):
                self._live.update(self._line(f"{doing} ...", "dim"), refresh=True)

    def _line(self, message: str, style: str) -> Text:
        minutes, seconds = divmod(max(round(self._deadline - time.monotonic()), 0), 60)
        return Text(f"[{minutes:4}:{seconds:02} left] {printable(message)}", style, no_wrap=True)


def describe(order: Order) -> str:
    if isinstance(order, Train):
        return f"{order.recipe.name} {'on all rows' if order.fold == REFIT else f'fold {order.fold + 1}'}"
    if isinstance(order, Fetch):
        return f"fetching {order.encoder}"
    return f"{order.view} view" if isinstance(order, BuildView) else f"loading {order.recipe.family}"
