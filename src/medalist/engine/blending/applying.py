"""An ensemble applied to new rows, and made quicker to apply."""

from collections.abc import Callable

import numpy as np
from msgspec import structs

from medalist.engine.folder.record import Contribution, Ensemble, Member
from medalist.ensemble.calibration import sharpen
from medalist.ensemble.evidence import Evidence
from medalist.ensemble.thinning import can_thin
from medalist.storage import row_chunks, spilled_array

FEWEST_COMPARED_ROWS, MOST_COMPARED_CELLS = 200, 5000
WIDEST = 1000
"""With more classes, the comparison would take much of a blend's time."""

UnitPredictions = Callable[[Contribution], np.ndarray]


def predict_ensemble(
    ensemble: Ensemble, unit: UnitPredictions, plain: np.ndarray, class_counts: tuple[int, ...]
) -> np.ndarray:
    """Blend new rows, given each unit's predictions for them."""
    blended = spilled_array(len(plain), len(ensemble.prior))
    if not ensemble.members or not len(plain):
        blended[:] = ensemble.prior
        return blended
    for chunk in row_chunks(*blended.shape):
        predictions = _read_predictions(ensemble, unit, chunk, class_counts)
        blended[chunk] = ensemble.blend.combine(predictions, plain[chunk], class_counts)
    return blended


def thinned(ensemble: Ensemble, unit: UnitPredictions, plain: np.ndarray, evidence: Evidence) -> Ensemble:
    """With one unit in place of a model's folds wherever the blend hardly moves. `evidence` is of its rows."""
    has_folds = any(len(member.contributions) > len(member.recipes) for member in ensemble.read_members)
    if not has_folds or len(plain) < FEWEST_COMPARED_ROWS or len(ensemble.prior) > WIDEST:
        return ensemble
    counts, most = evidence.task.class_counts, max(MOST_COMPARED_CELLS // len(ensemble.prior), FEWEST_COMPARED_ROWS)
    rows = slice(None, None, max(len(plain) // most, 1))
    thinnest = structs.replace(ensemble, members=list(map(Member.thinned, ensemble.members)))
    whole, thin = (_read_predictions(each, unit, rows, counts) for each in (ensemble, thinnest))
    verdicts = can_thin(
        whole, thin, lambda models: ensemble.blend.combine(models, plain[rows], counts), ensemble.nested, evidence
    )
    names = {member.name for member, verdict in zip(ensemble.read_members, verdicts, strict=True) if verdict}
    return structs.replace(
        ensemble, members=[member.thinned() if member.name in names else member for member in ensemble.members]
    )


def _read_predictions(
    ensemble: Ensemble, unit: UnitPredictions, rows: slice, class_counts: tuple[int, ...]
) -> list[np.ndarray]:
    return [
        sharpen(
            np.asarray(sum(part.weight * unit(part)[rows] for part in member.contributions)), exponent, class_counts
        )
        for at, (member, exponent) in enumerate(zip(ensemble.members, ensemble.exponents, strict=True))
        if ensemble.blend.reads(at)
    ]
