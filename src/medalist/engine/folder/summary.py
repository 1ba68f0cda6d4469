"""What a run's record says, in sentences, for the closing lines and the report alike."""

from medalist.engine.folder.record import FEWEST_SPREAD_FOLDS, RunRecord
from medalist.files.names import listing
from medalist.metrics.registry import METRICS
from medalist.registry import offered
from medalist.training.family import Family

MOST_NAMED_MODELS = 4


def spread(record: RunRecord) -> str:
    if record.cv_spread is None:
        return ""
    if record.cv_folds >= FEWEST_SPREAD_FOLDS:
        return f"± {record.cv_spread:.2g} over {record.cv_folds} folds"
    return f"± {record.cv_spread:.2g} over parts of {'one fold' if record.cv_folds == 1 else 'two folds'}"


def baseline(record: RunRecord) -> str:
    if record.cv is None or record.baseline is None:
        return ""
    ahead = record.cv > record.baseline if record.higher_is_better else record.cv < record.baseline
    plain = {family.name for family in offered(Family) if family.yardstick}
    others = [
        f", {model.name} {model.cv:.5g}" + " (on other folds)" * (model.rows != record.cv_rows)
        for model in record.models
        if model.name in plain and model.cv is not None
    ]
    has_regions = record.metric in METRICS and METRICS[record.metric].wants == "region"
    constant = f"{'an answer with no model' if has_regions else 'a constant answer'} scores {record.baseline:.5g}"
    return constant + "".join(others) + ", and the models do no better" * (not ahead)


def ending(record: RunRecord) -> str:
    """What kept the run from a better score, where that is known."""
    cut_short = [model.name for model in record.models if model.cut_short and model.weight > 0]
    limits = [
        f"{listing(names, MOST_NAMED_MODELS)} {what}"
        for names, what in ((cut_short, "cut short"), (record.starved, "not finished"))
        if names
    ]
    if limits:
        return f"limited by time: {'; '.join(limits)}. A larger --time should help"
    return "stopped early: more models no longer improved the blend" if record.stopped_early else ""
