import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from core.training.metrics import Bootstrap


def test_figures_by_hand():
    abnormal = np.array([1, 1, 1, 0, 0, 0, 0, 0], bool)
    probabilities = np.array([0.9, 0.8, 0.3, 0.7, 0.6, 0.2, 0.1, 0.1])
    figures = Bootstrap(np.arange(8)).classification(abnormal, probabilities, probabilities > 0.5)
    expected = {
        "auc": 13 / 15,
        "accuracy": 5 / 8,
        "balanced_accuracy": (2 / 3 + 3 / 5) / 2,
        "sensitivity": 2 / 3,
        "specificity": 3 / 5,
        "precision": 2 / 4,
        "f1": 4 / 7,
        "brier": 1.45 / 8,
    }
    assert {key: one.value for key, one in figures.items()} == pytest.approx(expected, abs=1e-4)


def test_more_images_of_the_same_patients_do_not_narrow_the_interval():
    patients, values = np.arange(20), np.random.default_rng(0).random(20)
    once = Bootstrap(patients).mean("m", "", values)
    assert Bootstrap(patients.repeat(30)).mean("m", "", values.repeat(30)) == once
    assert once["m"].high - once["m"].low > 0.15


def test_auc_counts_ties_as_scikit_learn_does():
    random = np.random.default_rng(0)
    abnormal = random.random(200) < 0.3
    scores = random.integers(0, 5, 200) + abnormal
    auc = Bootstrap(np.arange(200)).auc(abnormal, scores)["auc"]
    assert auc.value == pytest.approx(roc_auc_score(abnormal, scores), abs=1e-4)


def test_one_class_has_no_auc():
    assert Bootstrap(np.arange(3)).auc(np.ones(3, bool), np.arange(3)) == {}
