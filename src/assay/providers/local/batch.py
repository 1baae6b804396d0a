"""Decode concurrent requests together: new ones join between tokens, and finished ones leave.

transformers' own continuous batching has no per-request grammar or seed, so this loop drives the
model directly. What a prompt shares with a running or a recent one is not read again.
"""

import queue
from collections import deque
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import torch
from transformers.cache_utils import DynamicCache

from assay.core.errors import ProviderError
from assay.providers.local.attention import GROWTH, Past
from assay.providers.local.pages import trim_heap
from assay.providers.local.pending import PendingRequest
from assay.providers.local.row import BatchRow
from assay.providers.local.vision import VisionDecoder
from assay.providers.local.vision_chat import VisionChat
from assay.providers.local.weights import Weights

MAX_ROWS = 32
CACHE_BYTES = 1_600_000_000  # of keys and values. Only a request that is alone may take more
KEPT_SHARE = 0.25  # of that, for finished requests, as long as running ones do not need it
READ_AT_ONCE = 512


def serve(weights: Weights, jobs: "queue.SimpleQueue[PendingRequest | None]") -> None:
    """Answer jobs until None arrives."""
    batch = _decoder_for(weights)
    with torch.inference_mode():
        while True:
            job = None
            try:
                if batch.is_idle or (batch.has_room and not jobs.empty()):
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


def _decoder_for(weights: Weights) -> "DecodingBatch | Alone | VisionDecoder":
    if isinstance(weights.chat, VisionChat):
        return VisionDecoder(weights, weights.chat)
    return DecodingBatch(weights) if weights.packs else Alone(weights)


class DecodingBatch:
    """Rows that share a forward pass, in which one of them may be reading its prompt.

    If they outgrow the cache, the newest gives up its place, and later reads its tokens again.
    """

    def __init__(self, weights: Weights, cache_bytes: int = CACHE_BYTES) -> None:
        self._weights, self._cache_bytes = weights, cache_bytes
        self.rows: dict[BatchRow, Past] = {}
        self._waiting: deque[BatchRow] = deque()
        self._recent: deque[Past] = deque()
        self._capacity = 0  # in tokens, and known after the first step

    @property
    def is_idle(self) -> bool:
        return not self.rows and not self._waiting

    @property
    def has_room(self) -> bool:
        return not self._waiting

    def admit(self, row: BatchRow) -> None:
        self._waiting.append(row)
        self._arrange()

    def step(self) -> None:
        """Write one more token, or a few, of every row that has read its prompt."""
        self._arrange()
        fed, guesses = self._to_read()
        lengths, device = list(map(len, fed)), self._weights.device
        pasts, ends = list(self.rows.values()), accumulate(lengths)
        places = [len(p.tokens) + n for p, t in zip(pasts, fed, strict=True) for n in range(len(t))]
        counts = [len(each) + 1 for each in guesses]
        kept = [at for end, n in zip(ends, counts, strict=True) for at in range(end - n, end)]
        output = self._weights.model(
            input_ids=torch.tensor([[token for each in fed for token in each]], device=device),
            position_ids=torch.tensor([places], device=device),
            logits_to_keep=torch.tensor(kept, device=device),
            use_cache=False,
            pasts=pasts,
            lengths=lengths,
            layout=self._weights.layout,
        )
        self._capacity = self._capacity or self._cache_bytes // pasts[0].token_bytes
        scores = output.logits[0].float().cpu().split(counts)
        for row, past, read, guessed, logits in zip(
            self.rows, pasts, fed, guesses, scores, strict=True
        ):
            past.tokens += read[: len(read) - len(guessed)]
            if len(past.tokens) < len(row.tokens):
                continue
            for guess, each in zip([*guessed, None], logits, strict=True):
                if (token := row.advance(each)) != guess or not row.open:
                    break
                past.tokens.append(token)

    def release(self) -> None:
        finished = [self.rows.pop(row) for row in list(self.rows) if not row.open]
        self._recent += finished
        self._waiting = deque(row for row in self._waiting if row.open)
        self._forget_down_to(KEPT_SHARE * self._capacity)
        if finished:
            trim_heap()

    def _to_read(self) -> tuple[list[list[int]], list[list[int]]]:
        """For each row, the tokens that this step reads, and the guesses that they end with."""
        unread = [row.tokens[len(p.tokens) :][:READ_AT_ONCE] for row, p in self.rows.items()]
        spare, guesses = self._weights.cheap_tokens - len(self.rows), []
        for row, past in self.rows.items():
            is_writing = len(row.tokens) == len(past.tokens) + 1
            most = min(spare, self._weights.context - len(row.tokens))
            guesses.append(row.guesser.guess(most) if is_writing and most > 0 else [])
            spare -= len(guesses[-1])
        return [a + b for a, b in zip(unread, guesses, strict=True)], guesses

    def _arrange(self) -> None:
        """Keep within the cache. No row starts while one is reading, as it may be the same text."""
        while len(self.rows) > 1 and self._needed(self.rows) > self._capacity:
            self._waiting.appendleft(self.rows.popitem()[0])
        while self._waiting and (not self.rows or self._can_start(self._waiting[0])):
            self._start(self._waiting.popleft())
        self._forget_down_to(self._capacity - self._needed(self.rows))

    def _can_start(self, row: BatchRow) -> bool:
        reading = any(len(each.tokens) > len(past.tokens) + 1 for each, past in self.rows.items())
        fits = self._needed([*self.rows, row], GROWTH) <= self._capacity
        return fits and not reading and len(self.rows) < MAX_ROWS

    def _start(self, row: BatchRow) -> None:
        known = row.tokens[:-1]  # the last token is read again, for its logits
        pasts = [Past(), *self.rows.values()]
        # Rounding depends on how a prompt was read, and a seed must not depend on what came before.
        if row.job.request.seed is None:
            pasts += self._recent
        nearest = max(pasts, key=lambda past: past.shared_with(known))
        self.rows[row] = nearest.start(nearest.shared_with(known))

    def _needed(self, rows: Iterable[BatchRow], growth: int = 0) -> int:
        return sum(len(row.tokens) + growth for row in rows)

    def _forget_down_to(self, tokens: float) -> None:
        while self._recent and sum(len(each.tokens) + GROWTH for each in self._recent) > tokens:
            self._recent.popleft()


class Alone:
    """One request at a time, with the model's own attention and cache."""

    has_room = False

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.rows: dict[BatchRow, Any] = {}

    @property
    def is_idle(self) -> bool:
        return not self.rows

    def admit(self, row: BatchRow) -> None:
        self.rows[row] = DynamicCache(config=self._weights.model.config)

    def step(self) -> None:
        ((row, cache),) = self.rows.items()
        is_new = len(row.tokens) == len(row.job.prompt.tokens)
        inputs = torch.tensor([row.tokens[0 if is_new else -1 :]], device=self._weights.device)
        output = self._weights.model(inputs, cache=cache, use_cache=True, logits_to_keep=1)
        row.advance(output.logits[0, -1].float().cpu())

    def release(self) -> None:
        self.rows = {row: cache for row, cache in self.rows.items() if row.open}
