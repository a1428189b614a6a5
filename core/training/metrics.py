"""Figures with 95% intervals, bootstrapped by patient."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_curve

from core.runtime.cards import Band, Curves, Figure, OperatingPoint

RESAMPLES = 1000
THRESHOLDS = (*(step / 20 for step in range(1, 20)), 0.98, 0.99)
ROC_POINTS = 100
BANDS = 10
Figures = dict[str, Figure]


class Bootstrap:
    """Resamples patients, not images, because one patient's images are much alike."""

    def __init__(self, patients: np.ndarray) -> None:
        names, self._patient_of_row = np.unique(patients, return_inverse=True)
        shares = np.full(len(names), 1 / len(names))
        self._draws = np.random.default_rng(0).multinomial(len(names), shares, RESAMPLES)

    def figure(
        self, key: str, label: str, measure: Callable[[np.ndarray], float | None]
    ) -> Figures:
        """`measure` takes how often each row counts. Empty if it is undefined on these rows."""
        value = measure(np.ones(len(self._patient_of_row)))
        if value is None:
            return {}
        resampled = (measure(draw[self._patient_of_row]) for draw in self._draws)
        ends = np.percentile([one for one in resampled if one is not None], [2.5, 97.5])
        value, low, high = (round(float(number), 4) for number in (value, *ends))
        return {key: Figure(label=label, value=value, low=low, high=high)}

    def mean(
        self, key: str, label: str, values: np.ndarray, where: np.ndarray | bool = True
    ) -> Figures:
        return self.figure(key, label, lambda counts: _mean(values, counts * where))

    def auc(self, abnormal: np.ndarray, scores: np.ndarray) -> Figures:
        ranks = np.unique(scores, return_inverse=True)[1]  # Sorted once for all the resamples.

        def measure(counts: np.ndarray) -> float | None:
            ill, well = (np.bincount(ranks, counts * rows) for rows in (abnormal, ~abnormal))
            return _mean((well.cumsum() - well / 2) / well.sum(), ill) if well.any() else None

        return self.figure("auc", "AUC", measure)

    def classification(
        self, abnormal: np.ndarray, probabilities: np.ndarray, flagged: np.ndarray
    ) -> Figures:
        right = flagged == abnormal

        def balanced(counts: np.ndarray) -> float | None:
            found, cleared = _mean(right, counts * abnormal), _mean(right, counts * ~abnormal)
            return None if found is None or cleared is None else (found + cleared) / 2

        return {
            **self.auc(abnormal, probabilities),
            **self.mean("accuracy", "Accuracy", right),
            **self.figure("balanced_accuracy", "Balanced accuracy", balanced),
            **self.mean("sensitivity", "Sensitivity", right, abnormal),
            **self.mean("specificity", "Specificity", right, ~abnormal),
            **self.mean("precision", "Precision", right, flagged),
            # 2 TP / (2 TP + FP + FN)
            **self.figure("f1", "F1", lambda n: _mean(right, n * (1.0 * abnormal + flagged))),
            **self.mean("brier", "Brier score", (probabilities - abnormal) ** 2),
        }


def operating_points(abnormal: np.ndarray, probabilities: np.ndarray) -> tuple[OperatingPoint, ...]:
    if abnormal.all() or not abnormal.any():
        return ()
    return tuple(
        OperatingPoint(
            threshold=threshold,
            sensitivity=round(float((probabilities[abnormal] >= threshold).mean()), 4),
            specificity=round(float((probabilities[~abnormal] < threshold).mean()), 4),
        )
        for threshold in THRESHOLDS
    )


def curves(abnormal: np.ndarray, probabilities: np.ndarray, flagged: np.ndarray) -> Curves:
    cells = np.bincount(2 * abnormal + flagged, minlength=4).tolist()
    bands = np.minimum(probabilities * BANDS, BANDS - 1).astype(int)
    calibration = tuple(
        Band(
            probability=round(float(probabilities[rows].mean()), 4),
            abnormal_share=round(float(abnormal[rows].mean()), 4),
            images=int(rows.sum()),
        )
        for rows in (bands == band for band in np.unique(bands))
    )
    roc = np.zeros((0, 2))
    if abnormal.any() and not abnormal.all():
        roc = np.column_stack(roc_curve(abnormal, probabilities)[:2])
        # Evenly along its length, so that a steep start keeps its shape.
        roc = roc[np.unique((roc.sum(1) * ROC_POINTS / 2 + 1e-9).astype(int), True)[1]]
    return Curves(
        roc=tuple((false, true) for false, true in roc.round(4).tolist()),
        calibration=calibration,
        confusion=((cells[0], cells[1]), (cells[2], cells[3])),
    )


def dice(predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """For each of a stack of boolean masks; 0 where both are empty."""
    axes = tuple(range(1, true.ndim))
    return 2 * (predicted & true).sum(axes) / np.maximum(predicted.sum(axes) + true.sum(axes), 1)


def _mean(values: np.ndarray, weights: np.ndarray) -> float | None:
    return float(np.average(values, weights=weights)) if weights.any() else None
