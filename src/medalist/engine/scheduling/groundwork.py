"""What must be there before a recipe's units can run: its pretrained encoders, and then its views."""

import math
from collections.abc import Callable

from medalist.engine.execution.orders import BuildView, Fetch
from medalist.engine.folder.store import RunFolder
from medalist.planning.plan import Needs
from medalist.training.recipe import Recipe

QUICK_FETCH_SECONDS, QUICK_FETCH_SHARE = 10, 0.25
"""Until then, cores are kept for what waits on a fetch. A slower download leaves them to spare models."""


class Groundwork:
    def __init__(self, folder: RunFolder, needs: Needs, now: Callable[[], float]) -> None:
        self._folder, self._needs, self._now = folder, needs, now
        self._building: set[str] = set()
        self._fetching: dict[str, float] = {}
        """For each, when it will count as slow."""
        self._fetched: set[str] = set()
        self._unusable: dict[str, str] = {}

    def is_done(self, recipe: Recipe) -> bool:
        return not (self._missing_views(recipe) or self._missing_encoders(recipe))

    def holds_up(self, recipe: Recipe) -> bool:
        """Whether it waits for something that is under way and should soon be there."""
        fetching = self._fetching.keys() & self._missing_encoders(recipe)
        return bool(self._building.intersection(recipe.views) or fetching) and not self.awaits_download(recipe)

    def awaits_download(self, recipe: Recipe) -> bool:
        return any(self._now() > self._fetching.get(name, math.inf) for name in self._missing_encoders(recipe))

    def next_order(self, recipe: Recipe, threads: int, seconds_left: float) -> Fetch | BuildView | None:
        """It is taken to be under way from now."""
        path, needs = str(self._folder.path), self._needs
        for name in (name for name in self._missing_encoders(recipe) if name not in self._fetching):
            self._fetching[name] = self._now() + min(QUICK_FETCH_SECONDS, QUICK_FETCH_SHARE * seconds_left)
            return Fetch(recipe, name, path, name in needs.asked)
        for view in (view for view in self._missing_views(recipe) if view not in self._building):
            if (encoder := needs.encoders.get(view, "")) in {"", *self._fetched}:
                self._building.add(view)
                return BuildView(recipe, view, path, threads, encoder, needs.view_shares.get(view, 0) * seconds_left)
        return None

    def record(self, order: Fetch | BuildView, error: str | None) -> None:
        if isinstance(order, BuildView):
            self._building.remove(order.view)
            if error:
                self._unusable[order.view] = f"its {order.view} view failed: {error}"
            return
        del self._fetching[order.encoder]
        if error:
            self._unusable |= {part: error for part, name in self._needs.encoders.items() if name == order.encoder}
        else:
            self._fetched.add(order.encoder)

    def obstacle(self, recipe: Recipe) -> str | None:
        """Why it can never run."""
        return self._unusable.get(recipe.view) or self._unusable.get(recipe.family)

    def usable(self, views: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(view for view in views if view not in self._unusable)

    def _missing_views(self, recipe: Recipe) -> list[str]:
        folder = self._folder
        return [
            view
            for view in recipe.views
            if view in self._building or not (folder.view_notes(view).exists() and folder.cached(view).exists())
        ]

    def _missing_encoders(self, recipe: Recipe) -> list[str]:
        names = map(self._needs.encoders.get, (recipe.family, *self._missing_views(recipe)))
        return [name for name in names if name and name not in self._fetched]
