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


def rows_trained(record: RunRecord) -> list[str]:
    """How far into the rest of train the blend's networks went, and what kept any from it."""
    streamers = {model.name: model.coverage for model in record.models if model.coverage}
    used = {model.name for model in record.models if model.weight > 0} & streamers.keys()
    lines = []
    if used and (best := streamers[name := max(sorted(used), key=lambda name: streamers[name].rows)]).rows:
        total = f"{best.total:,}" if best.passed else f"about {float(f'{best.total:.2g}'):,.0f}"
        others = {"are kept out for validation or test": best.withheld, "cannot be used": best.unusable}
        notes = [f"{count:,} {what}" for what, count in others.items() if count and best.passed]
        lines.append(f"trained on: {best.rows:,} of {total} rows ({'; '.join([f'by {name}', *notes])})")
    if faults := [each.fault for each in streamers.values() if each.fault]:
        lines.append(f"warning: the networks passed over some of train. {faults[0]}")
    if lacking := [name for name, each in streamers.items() if not each.had_files]:
        lines.append(
            f"warning: {listing(lacking, MOST_NAMED_MODELS)} trained on the share alone, as a machine lacked train's "
            "files. Put the unpacked download at the same path on every node."
        )
    return lines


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
