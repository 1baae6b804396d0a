"""A small logistic regression, for putting things in order. No promise rests on it."""

import numpy as np

from assay.tuning.pool import Floats


def fitted_weights(
    features: Floats, labels: Floats, penalties: Floats, prior: Floats | float = 0.0
) -> Floats:
    """By Newton's method. The `penalties` pull each weight towards its `prior`."""
    weights = np.zeros(len(penalties))
    for _ in range(12):
        chance = chances_from(features @ weights)
        curvature = (features.T * (chance * (1 - chance))) @ features + np.diag(penalties)
        slope = features.T @ (labels - chance) - penalties * (weights - prior)
        weights += np.linalg.solve(curvature, slope)
    return weights


def chances_from(logits: Floats) -> Floats:
    found: Floats = (1 + np.tanh(logits / 2)) / 2
    return found


def ranks_of(signals: Floats) -> Floats:
    """From -1 to 1. A model's probabilities can be far too high, and still be in a good order."""
    ranked = np.sort(signals, None)
    places = np.searchsorted(ranked, signals) + np.searchsorted(ranked, signals, "right")
    found: Floats = places / len(ranked) - 1
    return found
