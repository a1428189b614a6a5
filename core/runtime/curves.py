"""A card's curves, and which two evaluations may be set side by side."""

from itertools import pairwise

import numpy as np

from core.runtime.cards import Band, Card, Curves, Evaluation


def curves_of(evaluation: Evaluation) -> Curves:
    """A card that holds none has them, more coarsely, in its operating points and figures."""
    if evaluation.curves:
        return evaluation.curves
    points = [
        (one.threshold, 1 - one.specificity, one.sensitivity) for one in evaluation.operating_points
    ]
    points = points and [(0, 1, 1), *points, (1, 0, 0)]
    roc = tuple((false, true) for _, false, true in reversed(points))
    if not (confusion := _confusion(evaluation)):
        return Curves(roc=roc)
    normal, abnormal = map(sum, confusion)
    bands = []
    for low, high in pairwise(one for one in points if round(one[0] * 100) % 10 == 0):
        well, ill = round((low[1] - high[1]) * normal), round((low[2] - high[2]) * abnormal)
        if images := well + ill:
            middle = (low[0] + high[0]) / 2
            bands.append(Band(probability=middle, abnormal_share=ill / images, images=images))
    return Curves(roc=roc, calibration=tuple(bands), confusion=confusion)


def side_by_side(own: Card, other: Card) -> tuple[Evaluation | None, bool]:
    """The evaluation of `other` to show beside that of `own`, and whether the two compare.

    They do if they are of the same images, and neither model learned from any of them.
    """
    inherited = own.parent.evaluation if own.parent and own.parent.sha256 == other.sha256 else None
    ours = own.evaluation
    for theirs in (inherited, other.evaluation):
        if ours and theirs and ours.cohort and ours.cohort == theirs.cohort:
            return theirs, ours.unseen and theirs.unseen
    return other.evaluation, False


def _confusion(evaluation: Evaluation) -> tuple[tuple[int, int], tuple[int, int]] | None:
    """The whole numbers that give the card's four rates."""
    by_name = {key.removesuffix("_cine"): one.value for key, one in evaluation.figures.items()}
    names = ("sensitivity", "specificity", "precision", "accuracy")
    if not (by_name.keys() >= set(names) and 1 < (images := evaluation.images) < 10**7):
        return None
    abnormal = np.arange(1, images)
    found = (abnormal * by_name["sensitivity"]).round()
    cleared = ((images - abnormal) * by_name["specificity"]).round()
    false = images - abnormal - cleared
    rates = (
        found / abnormal,
        cleared / (images - abnormal),
        found / np.maximum(found + false, 1),
        (found + cleared) / images,
    )
    errors = np.max([abs(rate - by_name[name]) for rate, name in zip(rates, names, strict=True)], 0)
    if errors[best := errors.argmin()] > 1e-4:
        return None
    missed = abnormal[best] - found[best]
    return (int(cleared[best]), int(false[best])), (int(missed), int(found[best]))
