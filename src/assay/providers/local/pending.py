"""A request on its way from an event loop to the decoding thread."""

from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from assay.core.model import Reply, Request


@dataclass
class PendingRequest:
    """Cancelling `reply` takes the request out of the batch at the next token."""

    request: Request
    prompt: list[int]
    reply: Future[Reply] = field(default_factory=Future)

    def finish(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled meanwhile
            if isinstance(outcome, Reply):
                self.reply.set_result(outcome)
            else:
                self.reply.set_exception(outcome)
