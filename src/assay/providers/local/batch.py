"""Decode concurrent requests together: new ones join between tokens, and finished ones leave.

transformers' own continuous batching has no per-request grammar or seed, so this loop drives the
model directly. What a prompt shares with a running or a recent one is not read again.
"""

import queue
from collections import deque
from typing import Any

import torch
from transformers.cache_utils import DynamicCache

from assay.core.errors import ProviderError
from assay.providers.local.attention import Past
from assay.providers.local.pending import PendingRequest
from assay.providers.local.row import BatchRow
from assay.providers.local.weights import Weights

MAX_ROWS = 32
# No request joins a batch that holds this many tokens. In float32 the default model needs 0.4 MB
# for each.
MAX_HELD, MAX_KEPT = 12_000, 2_000
READ_AT_ONCE = 512


def serve(weights: Weights, jobs: "queue.SimpleQueue[PendingRequest | None]") -> None:
    """Answer jobs until None arrives."""
    batch = DecodingBatch(weights) if weights.packs else Alone(weights)
    with torch.inference_mode():
        while True:
            job = None
            try:
                if not batch.rows or (batch.has_room and not jobs.empty()):
                    if (job := jobs.get()) is None:
                        return
                    if not job.reply.done():
                        batch.admit(BatchRow(weights, job))
                else:
                    batch.step()
            except Exception as error:  # out of memory, above all; the thread must outlive it
                failure = ProviderError(f"{weights.name} failed while decoding: {error!r}")
                failure.__cause__ = error
                for each in [job] if job else [row.job for row in batch.rows]:
                    each.finish(failure)
            batch.release()


class DecodingBatch:
    """Rows that share a forward pass, in which one of them may be reading its prompt."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.rows: dict[BatchRow, Past] = {}
        self._recent: deque[Past] = deque()

    @property
    def has_room(self) -> bool:
        """Not while a prompt is being read, since the next one may be the same."""
        reading = any(len(row.job.prompt) > len(past.tokens) + 1 for row, past in self.rows.items())
        held = sum(len(past.tokens) for past in self.rows.values())
        return not reading and len(self.rows) < MAX_ROWS and held < MAX_HELD

    def admit(self, row: BatchRow) -> None:
        known = row.job.prompt[:-1]  # the last token is read again, for its logits
        pasts = [Past(), *self.rows.values()]
        # Rounding depends on how a prompt was read, and a seed must not depend on what came before.
        if row.job.request.seed is None:
            pasts += self._recent
        nearest = max(pasts, key=lambda past: past.shared_with(known))
        self.rows[row] = nearest.start(nearest.shared_with(known))

    def step(self) -> None:
        """Write one more token of every row that has read its prompt."""
        pasts, device = list(self.rows.values()), self._weights.device
        unread = [(row.job.prompt + row.tokens)[len(p.tokens) :] for row, p in self.rows.items()]
        fed = [each[:READ_AT_ONCE] for each in unread]
        places = [len(p.tokens) + n for p, t in zip(pasts, fed, strict=True) for n in range(len(t))]
        lengths = list(map(len, fed))
        output = self._weights.model(
            input_ids=torch.tensor([[token for each in fed for token in each]], device=device),
            position_ids=torch.tensor([places], device=device),
            logits_to_keep=torch.tensor(lengths, device=device).cumsum(0) - 1,
            use_cache=False,
            pasts=pasts,
            lengths=lengths,
        )
        for row, left, logits in zip(
            self.rows, unread, output.logits[0].float().cpu(), strict=True
        ):
            self.rows[row].tokens += left[:READ_AT_ONCE]
            if len(left) <= READ_AT_ONCE:
                row.advance(logits)

    def release(self) -> None:
        self._recent += [self.rows.pop(row) for row in list(self.rows) if not row.open]
        while sum(len(each.tokens) + 1 for each in self._recent) > MAX_KEPT:
            self._recent.popleft()


class Alone:
    """One request at a time, with the model's own attention and cache."""

    has_room = False

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.rows: dict[BatchRow, Any] = {}

    def admit(self, row: BatchRow) -> None:
        self.rows[row] = DynamicCache(config=self._weights.model.config)

    def step(self) -> None:
        ((row, cache),) = self.rows.items()
        inputs = torch.tensor([row.tokens[-1:] or row.job.prompt], device=self._weights.device)
        output = self._weights.model(inputs, cache=cache, use_cache=True, logits_to_keep=1)
        row.advance(output.logits[0, -1].float().cpu())

    def release(self) -> None:
        self.rows = {row: cache for row, cache in self.rows.items() if row.open}
