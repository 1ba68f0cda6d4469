"""Made-up signals whose class is their pitch."""

import numpy as np
import polars as pl
import soundfile

PITCHES = {"low": 1.0, "middle": 2.0, "high": 3.5}
NAMES = np.array(list(PITCHES))
SOUND_FORMS = [("wav", 8000, 1), ("flac", 22_050, 2), ("ogg", 16_000, 1), ("mp3", 44_100, 2)]


def labelled(count):
    rows = np.arange(count)
    return pl.DataFrame({"id": [f"r{row:03}" for row in rows], "kind": NAMES[rows % 3]})


def wave(kind, steps, seed, cycle=40):
    random = np.random.default_rng(seed)
    phases = np.arange(steps) * PITCHES[kind] / cycle + random.random()
    return (np.sin(2 * np.pi * phases) + random.normal(0, 0.1, steps)).round(3)


def readings(kind, steps, seed):
    return pl.DataFrame(
        {"time": np.arange(steps) / 50}
        | {f"acc_{axis}": wave(kind, steps, 3 * seed + at) for at, axis in enumerate("xyz")}
    )


def long_table(rows, steps=40):
    return pl.concat(
        readings(kind, steps + at % 5, at).select(pl.lit(key).alias("id"), pl.all())
        for at, (key, kind) in enumerate(rows.select("id", "kind").rows())
    )


def write_sound(path, kind, seed, rate=8000, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    tone = 0.5 * wave(kind, int(rate * (0.2 + seed % 4 / 20)), seed, cycle=rate / 400)
    soundfile.write(path, np.tile(tone[:, None], channels), rate)


def write_mixed_sounds(folder, rows):
    """Gives the files' names."""
    names = []
    for at, (key, kind) in enumerate(rows.select("id", "kind").rows()):
        suffix, rate, channels = SOUND_FORMS[at % 4]
        names.append(f"{key}.{suffix}")
        write_sound(folder / names[-1], kind, at, rate, channels)
    return pl.Series("file", names)


def write_tables(folder, **tables):
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return folder


def sample_of(rows, key="id"):
    return rows.select(key, kind=pl.lit("low"))
