"""Decode concurrent requests together: new ones join between tokens, and finished ones leave.

transformers' own continuous batching has no per-request grammar or seed, so this loop drives the
model directly. Rows are aligned at their newest token, and padded on the left.
"""

import queue
from typing import Any

import torch
from torch.nn.functional import pad
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from assay.core.errors import ProviderError
from assay.providers.local.job import Job
from assay.providers.local.row import Row
from assay.providers.local.weights import Weights

MAX_ROWS = 32


def serve(weights: Weights, jobs: "queue.SimpleQueue[Job | None]") -> None:
    """Answer jobs until None arrives."""
    batch: Batch | None = None
    with torch.inference_mode():
        while True:
            if batch is None or (batch.has_room and not jobs.empty()):
                job = jobs.get()
                if job is None:
                    return
                try:
                    if not job.reply.done():
                        batch = Batch(weights, job).after(batch)
                except Exception as error:  # out of memory, above all; the thread must outlive it
                    job.finish(_failure(weights, error))
            else:
                try:
                    batch.step()
                except Exception as error:
                    for row in batch.rows:
                        row.job.finish(_failure(weights, error))
                    batch = None
            if batch and not any(row.open for row in batch.rows):
                batch = None


def _failure(weights: Weights, error: Exception) -> ProviderError:
    failure = ProviderError(f"{weights.name} failed while decoding: {error!r}")
    failure.__cause__ = error
    return failure


class Batch:
    """Rows that share a forward pass. It starts as one job, whose prompt is read alone."""

    def __init__(self, weights: Weights, job: Job) -> None:
        self._weights = weights
        self.rows = [Row(weights, job)]
        native = DynamicCache(config=weights.model.config)
        # Recurrent state cannot be padded, so a model that has any decodes one request at a time.
        self._shareable = all(
            type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in native.layers
        )
        self._cache: Any = DynamicCache() if self._shareable else native
        self._mask = torch.ones(1, len(job.prompt), dtype=torch.long, device=weights.device)
        self._forward([job.prompt])

    @property
    def has_room(self) -> bool:
        return self._shareable and len(self.rows) < MAX_ROWS

    def after(self, earlier: "Batch | None") -> "Batch":
        """This batch, with the rows of `earlier` put first. `earlier` itself is left intact."""
        if earlier:
            width = max(earlier._mask.shape[1], self._mask.shape[1])

            def stack(first: torch.Tensor, second: torch.Tensor, tail: tuple[int, ...]) -> Any:
                axis = -1 - len(tail) // 2
                return torch.cat(
                    [pad(t, (*tail, width - t.shape[axis], 0)) for t in (first, second)]
                )

            for old, new in zip(earlier._cache.layers, self._cache.layers, strict=True):
                new.keys = stack(old.keys, new.keys, (0, 0))
                new.values = stack(old.values, new.values, (0, 0))
            self._mask = stack(earlier._mask, self._mask, ())
            self.rows = earlier.rows + self.rows
        return self

    def step(self) -> None:
        """Write one more token of every open row."""
        staying = [index for index, row in enumerate(self.rows) if row.open]
        if not staying:
            return
        if len(staying) < len(self.rows):
            self.rows = [self.rows[index] for index in staying]
            start = self._mask.shape[1] - int(self._mask[staying].sum(1).max())
            self._mask = self._mask[staying, start:]
            for layer in self._cache.layers:
                layer.keys = layer.keys[staying, :, start:]
                layer.values = layer.values[staying, :, start:]
        self._mask = pad(self._mask, (0, 1), value=1)
        self._forward([row.tokens[-1:] for row in self.rows])

    def _forward(self, tokens: list[list[int]]) -> None:
        inputs = torch.tensor(tokens, device=self._weights.device)
        output = self._weights.model(
            input_ids=inputs,
            attention_mask=self._mask,
            position_ids=self._mask.cumsum(1)[:, -inputs.shape[1] :] - 1,
            use_cache=True,
            logits_to_keep=1,
            cache=self._cache,
        )
        for row, logits in zip(self.rows, output.logits[:, -1].float().cpu(), strict=True):
            row.advance(logits)
