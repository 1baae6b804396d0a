"""Decode a vision model's requests one at a time, through the model's own forward pass.

Pictures of one size have the same tokens, so whatever is reused is found by the pictures' bytes.
"""

import copy
import inspect
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import torch
from transformers.cache_utils import DynamicCache

from assay.core.attachment import Attachment
from assay.providers.local.pages import trim_heap
from assay.providers.local.pending import EncodedPrompt
from assay.providers.local.row import BatchRow
from assay.providers.local.vision_chat import VisionChat
from assay.providers.local.weights import Weights

_ENCODINGS_KEPT = 32  # each takes a few megabytes


class _Cancelled(Exception):
    """Ends a forward pass that nobody waits for any more."""


@dataclass(frozen=True)
class _ReadPrompt:
    """The model's state after a prompt, and its logits for the first token of a reply."""

    prompt: EncodedPrompt
    cache: Any
    logits: torch.Tensor


class VisionDecoder:
    """Answers one request at a time, and repeats as little work as it soundly can.

    The last prompt is not read again, and recent pictures are not encoded again. Either gives the
    very numbers that doing it again would, so a seed's reply does not depend on what came before.
    """

    has_room = False

    def __init__(self, weights: Weights, chat: VisionChat) -> None:
        self._weights, self._chat = weights, chat
        self.rows: dict[BatchRow, Any] = {}
        self._last: _ReadPrompt | None = None
        self._encodings: OrderedDict[tuple[Attachment, ...], Any] = OrderedDict()
        takes = inspect.signature(weights.model.forward).parameters
        self._takes_encodings = "mm_encoder_outputs" in takes
        weights.after_layer = self._stop_if_cancelled  # encoding a page can take a minute

    @property
    def is_idle(self) -> bool:
        return not self.rows

    def admit(self, row: BatchRow) -> None:
        self.rows[row] = None

    def step(self) -> None:
        ((row, cache),) = self.rows.items()
        try:
            if cache is None:
                read = self._read(row.job.prompt)
                self.rows[row], logits = copy.deepcopy(read.cache), read.logits.clone()
            else:
                output = self._forward(cache, {"input_ids": torch.tensor([row.tokens[-1:]])})
                logits = output.logits[0, -1].float().cpu()
        except _Cancelled:
            return
        row.advance(logits)

    def release(self) -> None:
        self.rows = {row: cache for row, cache in self.rows.items() if row.open}

    def _read(self, prompt: EncodedPrompt) -> _ReadPrompt:
        last, model = self._last, self._weights.model
        if last and (last.prompt.tokens, last.prompt.pictures) == (prompt.tokens, prompt.pictures):
            return last
        self._last = last = None
        # Some models keep how far the last prompt's pictures shifted its positions.
        if hasattr(model.base_model, "rope_deltas"):
            model.base_model.rope_deltas = None
        inputs, pictures = dict(prompt.layout), prompt.pictures
        if pictures in self._encodings:
            self._encodings.move_to_end(pictures)
            inputs["mm_encoder_outputs"] = {"image": self._encodings[pictures]}
        elif pictures:
            inputs = self._chat.pixels(prompt)
        output = self._forward(cache := DynamicCache(config=model.config), inputs)
        if pictures and self._takes_encodings:
            self._keep(pictures, output.get("image_outputs"))
        self._last = _ReadPrompt(prompt, cache, output.logits[0, -1].float().cpu())
        trim_heap()
        return self._last

    def _keep(self, pictures: tuple[Attachment, ...], encoding: Any) -> None:
        """Without the encoder's own states, which are many times what the model reads of them."""
        if encoding is None or encoding.get("pooler_output") is None:
            return
        unread = ("last_hidden_state", "hidden_states", "attentions")
        self._encodings[pictures] = type(encoding)(
            **{name: value for name, value in encoding.items() if name not in unread}
        )
        if len(self._encodings) > _ENCODINGS_KEPT:
            self._encodings.popitem(last=False)

    def _forward(self, cache: Any, inputs: dict[str, Any]) -> Any:
        model, device = self._weights.model, self._weights.device
        for name, value in inputs.items():
            if isinstance(value, torch.Tensor):
                inputs[name] = value.to(device, model.dtype if value.is_floating_point() else None)
        return model(**inputs, cache=cache, use_cache=True, logits_to_keep=1)

    def _stop_if_cancelled(self) -> None:
        if not all(row.open for row in self.rows):
            raise _Cancelled
