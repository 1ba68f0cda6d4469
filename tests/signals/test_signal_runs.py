"""Whole runs on signals."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from signals.recordings import PITCHES, labelled, long_table, sample_of, write_mixed_sounds, write_tables
from tiny_encoders import save_sound_encoder

import medalist
from medalist.api.inspection import understood
from medalist.competition.schema import Rows
from medalist.features.view import Source, find_view

ROWS = labelled(60)
QUICK = {"fixed_plan": True, "quiet": True, "folds": 2, "time": 100, "cpus": 1}


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")
    rows = ROWS.with_columns(write_mixed_sounds(folder / "audio", ROWS))
    (folder / "audio" / rows["file"][0]).write_bytes(b"RIFF and no more")
    (folder / "audio" / rows["file"][3]).write_bytes(b"")
    return write_tables(folder, train=rows[:45].drop("id"), sample_submission=sample_of(rows[45:], "file"))


def test_sound_in_mixed_formats_is_learned_counted_shown_resumed_and_predicted(sounds, tmp_path):
    encoder = save_sound_encoder(tmp_path / "encoder")
    options = QUICK | {"metric": "accuracy", "pretrained": encoder, "out": tmp_path / "run"}
    first = medalist.run(sounds, models="convolutions", report=False, **options)
    assert pl.read_csv(first.submission)["kind"].to_list() == ROWS["kind"][45:].to_list()
    assert any("2 in train" in finding.message for finding in first.record.findings)
    assert medalist.check(first.submission, sounds) == []
    settings = {"signal-network": {"width": 12, "epochs": 30}}
    models = "convolutions,signal-network,frozen-kernel"
    run = medalist.run(sounds, models=models, settings=settings, **options)
    scores = {model.family: model for model in run.record.models}
    assert set(scores) == set(models.split(",")) and min(model.cv for model in scores.values()) > 0.6
    page = (run.path / "report.html").read_text("utf-8")
    assert "<audio controls" in page and 'class="picture"' in page
    shutil.rmtree(encoder)
    assert_frame_equal(run.predict(sounds), pl.read_csv(run.submission))


def test_an_encoder_of_waves_embeds_a_clip_alone_as_among_others(sounds, tmp_path):
    with understood(sounds, None, {}) as read:
        competition, folds = read.split()
    module, settings = find_view("sound-embeddings").load(), {"pretrained": save_sound_encoder(tmp_path, "wav2vec2")}
    built = module.build(Source(competition.schema, competition.rows, 45, 60, folds, settings, 0, 1))
    assert np.flatnonzero(built.broken).tolist() == [0, 3]
    alone = module.transform(built.state, Rows(competition.rows.main[7]))
    np.testing.assert_allclose(alone.vectors[0], built.view.vectors[7], atol=0.1)


def test_several_labels_of_a_long_table_are_learned_drawn_and_predicted_from_a_frame(tmp_path):
    labels = ROWS.select("id", slow=pl.col("kind") == "low", quick=pl.col("kind").replace_strict(PITCHES) > 1.5)
    labels = labels.cast({pl.Boolean: pl.Int8})
    train, test = long_table(ROWS[:45]), long_table(ROWS[45:])
    sample = labels[45:].with_columns(slow=0.5, quick=0.5)
    folder = write_tables(
        tmp_path / "download", train=train, train_labels=labels[:45], test=test, sample_submission=sample
    )
    run = medalist.run(folder, metric="auc", models="convolutions", out=tmp_path / "run", **QUICK)
    predicted = run.predict(test.filter(id="r046"))
    assert predicted.row(0)[1:] == pytest.approx((0, 1), abs=0.3)
    assert predicted.row(0)[1:] == pytest.approx(pl.read_csv(run.submission).row(1)[1:], abs=1e-3)
    assert '<svg class="picture"' in (run.path / "report.html").read_text("utf-8")
