"""Anything sampled in time that has one answer: sound, arrays, tables of readings, and curves."""

from functools import partial

from medalist.features.view import ViewSpec
from medalist.files.kinds import ColumnKind
from medalist.modalities import table
from medalist.training.family import NETWORK, Family
from medalist.training.pretrained.choice import Encoder
from medalist.training.pretrained.heads import head_families
from medalist.training.recipe import Planner, Situation

SIGNALS = "signals"
EMBEDDINGS = "sound-embeddings"
SOUND_ENCODER = Encoder("openai/whisper-tiny", "sound", 151, "Apache-2.0")
_SOURCES = f"{__name__}.sources"
_SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")
_SUMMARY_BYTES = 20_000
"""What a model of the table holds for each row, of a few hundred numbers."""
_RIDGE_BYTES, _MOST_RIDGE_BYTES = 40_000, 1e9
"""What a ridge holds for each row, and for the largest sample that it takes."""


def _ridge_bytes(situation: Situation, view: str) -> float:
    return min(_RIDGE_BYTES * situation.train_count, _MOST_RIDGE_BYTES)


def _on_summary(name: str, module: str | None = None) -> Family:
    """A family of the table, on the signals' summary."""
    own = next(part for part in table.OFFERS if isinstance(part, Family) and part.name == name)
    return Family(
        name=name,
        views=(SIGNALS,),
        module=module or own.module,
        about=own.about,
        memory=lambda situation, view: _SUMMARY_BYTES * situation.train_count,
        affordable=own.affordable,
        ranges=own.ranges,
        prunable=True,
    )


_kind = partial(ColumnKind, recorded=True)

OFFERS = (
    _kind("sound", suffixes=_SOUND_SUFFIXES, refusal=f"{_SOURCES}.sound:refusal"),
    _kind("signal", suffixes=(".npy",), refusal=f"{_SOURCES}.arrays:refusal", readings=True),
    _kind("readings", f"{_SOURCES}.cells:find_readings", f"{_SOURCES}.cells:pack_readings", readings=True),
    _kind("curve", f"{_SOURCES}.cells:find_curve", f"{_SOURCES}.cells:pack_curve", keeps_sources=True),
    Planner(f"{__name__}.recipes:offers"),
    ViewSpec(SIGNALS, f"{__name__}.building", view_type=f"{__name__}.view:View", shows_rows=True),
    ViewSpec(EMBEDDINGS, f"{__name__}.encoding", view_type="medalist.features.view:Embedding", encodes="sound"),
    SOUND_ENCODER,
    *head_families(EMBEDDINGS),
    _on_summary("forest", f"{__name__}.models.forest"),
    *map(_on_summary, ("kernel", "linear", "lightgbm")),
    Family(
        name="convolutions",
        views=(SIGNALS,),
        module=f"{__name__}.models.convolutions",
        about="Ridge regression on random convolutions of a signal",
        joint=True,
        memory=_ridge_bytes,
    ),
    Family(
        name="signal-network",
        views=(SIGNALS,),
        module=f"{__name__}.models.network",
        about="A small convolutional network on a log-mel spectrogram, or on the channels",
        ranges={"width": (32, 48, 64), "augment": (0.5, 1.0, 1.5), "epochs": (12, 25, 60)},
        trains_as_team=True,
        **NETWORK,
    ),
)
