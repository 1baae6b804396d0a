"""Train the classifier. Each training row also gets the prediction of one that never saw it."""

from collections.abc import Sequence

import numpy as np

from assay.policy.classifier import Classifier, LabelPrediction, Matrix, kernel

MAX_ROWS = 10_000  # training holds a few matrices of this many rows and columns
_PENALTIES = (0.03, 0.3, 3.0)  # noisier labels need a larger one
_ROWS_TO_CHOOSE = 2000
_UNUSUAL = 0.01  # the share of the training rows that would be passed on as unlike the others


def train(
    vectors: Matrix, answers: Sequence[str], labels: Sequence[str], embedder: str
) -> tuple[Classifier, list[LabelPrediction]]:
    """`vectors` have a length of 1, and each of the `answers` is one of the `labels`."""
    vectors = vectors.astype(np.float16).astype(np.float32)  # as they will be saved
    targets = (np.array(answers)[:, None] == np.array(labels)).astype(np.float32)
    similarities = vectors @ vectors.T
    matrix, few = kernel(similarities), slice(_ROWS_TO_CHOOSE)
    np.fill_diagonal(similarities, -1)
    nearest = similarities.max(1)
    del similarities

    def error(penalty: float) -> float:
        _, scores = _fitted(matrix[few, few].copy(), targets[few], penalty)
        return float(np.square(scores - targets[few]).sum())

    weights, scores = _fitted(matrix, targets, min(_PENALTIES, key=error))
    least = round(float(np.quantile(nearest, _UNUSUAL)), 4)
    classifier = Classifier(embedder, [*labels], least, vectors, weights)
    return classifier, list(map(classifier.prediction, scores, nearest.tolist()))


def _fitted(matrix: Matrix, targets: Matrix, penalty: float) -> tuple[Matrix, Matrix]:
    """The weights, and each row's scores had it been left out, which need no further fit."""
    matrix[np.diag_indices_from(matrix)] += penalty
    inverse = np.linalg.inv(matrix)
    weights = inverse @ targets
    return weights, targets - weights / np.diag(inverse)[:, None]
