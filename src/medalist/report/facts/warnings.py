"""What the user should know before trusting the score, each with what to do."""

import numpy as np

from medalist.diagnostics.finding import Finding
from medalist.engine.folder.record import UnitResult
from medalist.report.stored import StoredRun
from medalist.report.wording import percent

OVERFIT_RISE = 0.1
EXAMINED_MODELS = 8


def warnings(run: StoredRun) -> list[Finding]:
    record, found = run.record, []
    if not record.models:
        found.append(
            Finding(
                "no model", "No model finished, so every row gets the same guess.", "Run again with a larger --time."
            )
        )
    elif not record.finished:
        found.append(Finding("unfinished", "This run was cut short.", "Repeat its command to resume it."))
    found += record.findings
    found += [
        Finding(
            "guess",
            f"The files did not settle the {decision.subject}; this run took {decision.value}.",
            "Compare it with the competition's rules, and if it is wrong set it by a flag or in medalist.toml.",
        )
        for decision in record.decisions
        if decision.guess
    ]
    found += [
        Finding("failed", f"{name}: {reason}", "The run went on without it. See workers.log in the run folder.")
        for name, reason in record.failures.items()
    ]
    for model in run.blended[:EXAMINED_MODELS]:
        rises = [overfit_rise(result) for result in run.results(model)]
        if model.weight and rises and (rise := float(np.median(rises))) > OVERFIT_RISE:
            found.append(
                Finding(
                    "overfitting",
                    f"{model.name} ended with a validation loss {percent(round(rise, 2))} above its lowest, "
                    "while its training loss kept falling.",
                    f"The score already allows for this. Try fewer epochs or more dropout for {model.family}.",
                )
            )
    return found


def overfit_rise(result: UnitResult) -> float:
    """How far the validation loss of the model that was kept lies above its lowest, as a share of that."""
    curve = [point for point in result.curve if point.train_loss is not None and point.valid_loss]
    # A model that chose its length kept its best stage, whatever the curve did afterwards.
    if len(curve) < 3 or result.chosen:
        return 0.0
    train, valid = np.array([(point.train_loss, point.valid_loss) for point in curve]).T
    # Each point is measured on a sample, so one lucky point should not count as the lowest.
    smoothed = np.convolve(valid, [0.5, 0.5], "valid")
    best = int(smoothed.argmin())
    return float(smoothed[-1] / smoothed[best] - 1) if train[-1] < train[best] else 0.0
