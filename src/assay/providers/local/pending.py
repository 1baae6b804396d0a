"""A request on its way from an event loop to the decoding thread."""

from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from assay.core.attachment import Attachment
from assay.core.model import Reply, Request

THINK, END_THINK = "<think>", "</think>"
DEFAULT_MAX_TOKENS, THINKING_MAX_TOKENS = 1024, 8192


@dataclass(frozen=True)
class EncodedPrompt:
    """A prompt's tokens. If it has `opened` a thought, the reply starts inside that.

    A vision model's also has its `text`, its `pictures`, and as `layout` all of the model's inputs
    but the pixels. If it is `spaced`, it ends like "Assistant:", so a space opens the reply.
    """

    tokens: list[int]
    may_think: bool = False
    opened: bool = False
    spaced: bool = False
    text: str = ""
    pictures: tuple[Attachment, ...] = ()
    layout: Mapping[str, Any] = field(default_factory=dict)

    @property
    def default_cap(self) -> int:
        return THINKING_MAX_TOKENS if self.may_think else DEFAULT_MAX_TOKENS


@dataclass
class PendingRequest:
    """Cancelling `reply` takes the request out of the batch at the next token.

    The decoding thread appends each token's text to `pieces`, and the loop only reads them.
    """

    request: Request
    prompt: EncodedPrompt
    reply: Future[Reply] = field(default_factory=Future)
    pieces: list[str] = field(default_factory=list)

    def finish(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(outcome, Reply):
                self.reply.set_result(outcome)
            else:
                self.reply.set_exception(outcome)
