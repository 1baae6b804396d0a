"""Steadier labels, for choosing among policies. Nothing that is certified or reported uses them.

A few dozen questions hold only a few errors, so some weak policy avoids them all by luck. How far
each model agrees with an answer also says how likely it is to be right, on every question. So each
label is averaged with what a logistic regression on that agreement expects.
"""

from dataclasses import replace

import numpy as np

from assay.tuning.pool import NO_VOTE, Floats, Pool

LABEL_WEIGHT = 0.5
# Ridge penalties: agreement may count for much, but models count alike until labels differ.
_SHARED, _OWN = 0.02, 1.0


def smoothed(pool: Pool) -> Pool:
    questions, models, samples = pool.groups.shape
    rows, groups = np.arange(questions)[:, None, None], pool.groups - NO_VOTE
    counts = np.zeros((questions, groups.max() + 1, models))
    np.add.at(counts, (rows, groups, np.arange(models)[:, None]), 1)
    shares, voted = counts[rows, groups] / samples, pool.groups != NO_VOTE
    author = np.broadcast_to(np.eye(models)[:, None], shares.shape)
    shared = [np.ones_like(shares[..., :1]), shares.mean(3, keepdims=True) - 0.5]
    features = np.concatenate([*shared, shares - 0.5, author], 3)[voted]
    penalties = np.array([_SHARED] * 2 + [_OWN] * 2 * models)
    right = np.zeros_like(pool.right)
    expected = _logistic(features, pool.right[voted], penalties * models * samples)
    right[voted] = LABEL_WEIGHT * pool.right[voted] + (1 - LABEL_WEIGHT) * expected
    return replace(pool, right=right)


def _logistic(features: Floats, labels: Floats, penalties: Floats) -> Floats:
    """The fitted chances, by Newton's method."""
    weights = np.zeros(len(penalties))
    for _ in range(12):
        chance: Floats = (1 + np.tanh(features @ weights / 2)) / 2
        curvature = (features.T * (chance * (1 - chance))) @ features + np.diag(penalties)
        weights += np.linalg.solve(curvature, features.T @ (labels - chance) - penalties * weights)
    return chance
