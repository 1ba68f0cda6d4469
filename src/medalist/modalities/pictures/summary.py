"""A column of pictures as a few numbers each, so that the table's models see them beside the other columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.view import Built, Embedding, Source
from medalist.modalities.pictures import images

SIDE = 32
COMPONENTS = 8
"""Of each aspect: the layout of light, of edges, and the mix of colours."""
SAMPLED_ROWS = 2000
CHUNK_ROWS = 2000
DIRECTIONS, SHADES = 8, 4


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Summarised[PicturesState](Struct, frozen=True):
    pictures: PicturesState
    centres: list[np.ndarray]
    axes: list[np.ndarray]
    """For each aspect, its principal components."""


@dataclass(frozen=True)
class SummaryView:
    pictures: Any
    """The module of a `PictureView`."""
    settings: dict[str, Any]
    State: type[Any]

    Settings, View = Settings, Embedding

    def build(self, source: Source) -> Built[Summarised[Any], Embedding]:
        sample = source.rows.main[: source.known_count].gather_every(1 + source.known_count // SAMPLED_ROWS)
        built = self.pictures.build(
            source._replace(rows=Rows(sample), settings=self.settings, train_count=len(sample), known_count=len(sample))
        )
        aspects = _aspects(built.view.pictures(np.arange(len(sample)), SIDE))
        axes = [np.linalg.eigh(np.cov(aspect.T, ddof=0)).eigenvectors[:, ::-1][:, :COMPONENTS] for aspect in aspects]
        state = Summarised(built.state, [aspect.mean(0) for aspect in aspects], [np.array(each) for each in axes])
        return Built(state, self.transform(state, source.rows))

    def transform(self, state: Summarised[Any], rows: Rows) -> Embedding:
        chunks = []
        for chunk in rows.main.iter_slices(CHUNK_ROWS):
            pictures = self.pictures.transform(state.pictures, Rows(chunk)).pictures(np.arange(len(chunk)), SIDE)
            parts = zip(_aspects(pictures), state.centres, state.axes, strict=True)
            chunks.append(np.hstack([(aspect - centre) @ axes for aspect, centre, axes in parts], dtype=np.float32))
        return Embedding(np.vstack(chunks))


of_images = SummaryView(images, {"side": SIDE}, Summarised[images.State])


def _aspects(pictures: np.ndarray) -> list[np.ndarray]:
    """From uint8 (rows, height, width, channels)."""
    step = -(-max(pictures.shape[1:3]) // (2 * SIDE))
    pictures = pictures[:, ::step, ::step]
    grey = pictures.mean(3, dtype=np.float32) / 255
    down, across = (np.diff(grey, axis=axis, prepend=grey.take([0], axis)) for axis in (1, 2))
    direction = np.round(np.arctan2(down, across) * DIRECTIONS / np.pi) % DIRECTIONS
    edges = np.hypot(down, across)[..., None] * (direction[..., None] == np.arange(DIRECTIONS))
    channels = pictures.shape[3]
    shades = SHADES if channels > 1 else SHADES**2
    colours = (pictures // (256 // shades)).astype(np.int64) @ shades ** np.arange(channels)
    places = colours.reshape(len(pictures), -1) + shades**channels * np.arange(len(pictures))[:, None]
    mix = np.bincount(places.ravel(), minlength=len(pictures) * shades**channels).reshape(len(pictures), -1)
    return [_pooled(pictures / np.float32(255), 8), np.sqrt(_pooled(edges, 4)), np.sqrt(mix / places.shape[1])]


def _pooled(maps: np.ndarray, cells: int) -> np.ndarray:
    """The means over a grid of `cells` a side, a row for each picture."""
    for axis in (1, 2):
        runs = np.array_split(maps, min(cells, maps.shape[axis]), axis)
        maps = np.stack([run.mean(axis) for run in runs], axis)
    return maps.reshape(len(maps), -1)
