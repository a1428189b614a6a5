import numpy as np
import pytest

from core.runtime.cards import Evaluation
from core.runtime.curves import curves_of
from core.training.metrics import Bootstrap, curves, operating_points


def test_an_earlier_card_gives_the_curves_that_its_scores_would():
    random = np.random.default_rng(0)
    probabilities = random.random(700)
    abnormal, flagged = random.random(700) < probabilities**2, probabilities >= 0.3
    card = Evaluation(
        method="",
        images=700,
        patients=2,
        unseen=True,
        baseline="",
        figures=Bootstrap(np.arange(700) % 2).classification(abnormal, probabilities, flagged),
        baseline_figures={},
        operating_points=operating_points(abnormal, probabilities),
    )
    derived, true = curves_of(card), curves(abnormal, probabilities, flagged)
    assert derived.confusion == true.confusion
    assert true.confusion[1] == ((abnormal & ~flagged).sum(), (abnormal & flagged).sum())
    assert [one.images for one in derived.calibration] == [one.images for one in true.calibration]
    for roc in (derived.roc, true.roc):
        false, found = np.transpose(roc)
        assert (roc[0], roc[-1]) == ((0, 0), (1, 1))
        assert np.trapezoid(found, false) == pytest.approx(card.figures["auc"].value, abs=0.01)
