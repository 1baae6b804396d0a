"""Steadier labels, for choosing among policies. Nothing that is certified or reported uses them.

A few dozen questions hold only a few errors, so some weak policy avoids them all by luck. How far
each model agrees with an answer also says how likely it is to be right, on every question. So each
label is averaged with what a logistic regression on that agreement, and on any probability,
expects. The classifier's labels are steadied likewise by its margin.
"""

from dataclasses import replace

import numpy as np

from assay.tuning.logistic import chances_from, fitted_weights, ranks_of
from assay.tuning.pool import NO_VOTE, Floats, Named, Pool

LABEL_WEIGHT = 0.5
# Ridge penalties: agreement may count for much, but models count alike until labels differ.
_SHARED, _OWN = 0.02, 1.0


def smoothed(pool: Pool) -> Pool:
    named = tuple(_classifier(it) if it.stage.is_classifier else it for it in pool.named)
    return replace(pool, named=named, right=_samples(pool) if pool.models else pool.right)


def _classifier(found: Named) -> Named:
    features = np.stack([np.ones(len(found.right)), ranks_of(found.agreement)], 1)
    expected = _expected(features, found.right, np.array([_SHARED] * 2))
    return replace(found, right=_blend(found.right, expected))


def _samples(pool: Pool) -> Floats:
    questions, models, samples = pool.groups.shape
    rows, groups = np.arange(questions)[:, None, None], pool.groups - NO_VOTE
    counts = np.zeros((questions, groups.max() + 1, models))
    np.add.at(counts, (rows, groups, np.arange(models)[:, None]), 1)
    shares, voted = counts[rows, groups] / samples, pool.groups != NO_VOTE
    author = np.broadcast_to(np.eye(models)[:, None], shares.shape)
    shared = [np.ones_like(shares[..., :1]), shares.mean(3, keepdims=True) - 0.5]
    own = [shares - 0.5, author]
    if pool.chances is not None and pool.rated:
        ranks = np.stack([ranks_of(pool.chances[:, at]) for at in range(models)], 1)[..., None]
        weights = np.zeros(counts.shape[:2])
        np.add.at(weights, (rows, groups), pool.chances)
        leads = 2 * weights[rows, groups] - weights.sum(1)[:, None, None]
        shared, own = [*shared, ranks, ranks_of(leads)[..., None]], [*own, ranks * author]
    features = np.concatenate([*shared, *own], 3)[voted]
    penalties = np.array([_SHARED] * len(shared) + [_OWN] * len(own) * models)
    right = np.zeros_like(pool.right)
    expected = _expected(features, pool.right[voted], penalties * models * samples)
    right[voted] = _blend(pool.right[voted], expected)
    return right


def _blend(labels: Floats, expected: Floats) -> Floats:
    return LABEL_WEIGHT * labels + (1 - LABEL_WEIGHT) * expected


def _expected(features: Floats, labels: Floats, penalties: Floats) -> Floats:
    return chances_from(features @ fitted_weights(features, labels, penalties))
