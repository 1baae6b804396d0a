"""A first stage that calls no model: kernel ridge regression on embeddings. A stored format.

Each training row votes for the labels by its `weights`, with a strength that fades with distance.
So far from the training rows no label is much ahead.
"""

import base64
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError

from assay.core.arguments import problems
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.model import Model, Reply, Request
from assay.core.usage import Price
from assay.memory.embedder import Embedder, choose_embedder, unit_vector

CLASSIFIER = "classifier"
FORMAT, VERSION = "assay-classifier", 1
SHARPNESS = 2.0
RIVALS = 4

Matrix = NDArray[np.float32]


class _Stored(BaseModel):
    """`vectors` are little-endian 16-bit floats, and `weights` 32-bit ones, row after row."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal["assay-classifier"]
    version: Literal[1]
    embedder: str
    labels: Annotated[list[str], Field(min_length=2)]
    least_similarity: float
    rows: Annotated[int, Field(ge=1)]
    vectors: Base64Bytes
    weights: Base64Bytes


@dataclass(frozen=True)
class LabelPrediction:
    """A `label`, and by what `margin` it leads. That is 0 for a row unlike the training rows.

    `rivals` are the labels that come next.
    """

    label: str
    margin: float
    rivals: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A row whose nearest training row is less than `least_similarity` alike is passed on."""

    embedder_name: str
    labels: list[str]
    least_similarity: float
    vectors: Matrix
    weights: Matrix

    @cached_property
    def embedder(self) -> Embedder:
        found = choose_embedder(self.embedder_name)
        assert found
        return found

    def predict(self, text: str) -> LabelPrediction | None:
        """None if the embedder cannot read the text. It blocks."""
        if (vector := unit_vector(self.embedder, text)) is None:
            return None
        if len(vector) != self.vectors.shape[1]:
            raise UsageError(
                f"{self.embedder_name} is not the embedder that trained the classifier."
            )
        # Not with @, whose threads would fight the embedder's for the cores.
        similarities = np.einsum("rd,d->r", self.vectors, vector)
        scores = np.einsum("r,rl->l", kernel(similarities), self.weights)
        return self.prediction(scores, float(similarities.max()))

    def prediction(self, scores: Matrix, similarity: float) -> LabelPrediction:
        ranked = np.argsort(-scores, kind="stable")[: RIVALS + 1]
        first, second = scores[ranked[:2]]
        margin = min(float(first - second), 1.0) * (similarity >= self.least_similarity)
        label, *rivals = (self.labels[each] for each in ranked)
        return LabelPrediction(label, round(margin, 4), tuple(rivals))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.as_json())

    def as_json(self) -> str:
        arrays = {"vectors": self.vectors.astype("<f2"), "weights": self.weights.astype("<f4")}
        data = {
            "format": FORMAT,
            "version": VERSION,
            "embedder": self.embedder_name,
            "labels": self.labels,
            "least_similarity": self.least_similarity,
            "rows": len(self.vectors),
            **{name: base64.b64encode(it.tobytes()).decode() for name, it in arrays.items()},
        }
        return json.dumps(data, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str, name: str) -> Self:
        try:
            stored = _Stored.model_validate_json(text)
            vectors = np.frombuffer(stored.vectors, "<f2").reshape(stored.rows, -1)
            weights = np.frombuffer(stored.weights, "<f4").reshape(stored.rows, len(stored.labels))
        except ValueError as error:
            cause = problems(error)[0] if isinstance(error, ValidationError) else "it is cut short"
            raise UsageError(f"{name} is not a classifier of version {VERSION}: {cause}.") from None
        vectors = vectors.astype(np.float32)
        return cls(stored.embedder, stored.labels, stored.least_similarity, vectors, weights)


def kernel(similarities: Matrix) -> Matrix:
    found: Matrix = np.exp(SHARPNESS * (similarities - 1))
    return found


class NoModel(Model):
    """Takes the place of a task's models, where a policy has only its classifier."""

    name, pricing = CLASSIFIER, Price(0, 0)

    async def complete(self, request: Request) -> Reply:
        raise UsageError("This policy has only a classifier, so there is no model to ask.")
