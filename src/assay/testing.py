"""A scripted model, for testing workflows and strategies without a real one.

model = ScriptedModel(["41", "42"])
outcome = solve_sync("6 x 7?", verifier=lambda answer: answer == "42", models=[model])
assert "41" in model.requests[1].prompt
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable

from assay.core.errors import UsageError
from assay.core.model import Model, Reply, Request, ToolCall
from assay.core.usage import BYTES_PER_TOKEN, Price, Tokens

__all__ = ["ScriptedModel"]

PICTURE_TOKENS = 64

Scripted = str | ToolCall | list[ToolCall] | Reply | BaseException


class ScriptedModel(Model):
    """Replies from a script: one text for ever, a sequence in order, or a function of the request.

    Text is counted at four bytes a token and cut at the request's output cap. A `ToolCall`, or a
    list of them, asks for tools. A `Reply` is returned as it is, and an exception is raised.
    `requests` lists what the model was sent. Pictures are in a message's `attachments`, at 64
    tokens each, and so is each page of a PDF if it `reads_pdfs`.
    """

    def __init__(
        self,
        script: str | Iterable[Scripted] | Callable[[Request], Scripted | Awaitable[Scripted]],
        *,
        name: str = "scripted",
        latency: float = 0.0,
        price: Price | None = None,
        sees_images: bool = True,
        reads_pdfs: bool = False,
    ) -> None:
        self.sees_images, self.reads_pdfs = sees_images, reads_pdfs
        self.name = name
        self.pricing = price
        self.requests: list[Request] = []
        self._latency = latency
        self._script = script if isinstance(script, str) or callable(script) else iter(script)

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        scripted = await self._next(request)
        await asyncio.sleep(self._latency)
        if isinstance(scripted, BaseException):
            raise scripted
        if isinstance(scripted, Reply):
            return scripted
        read = sum(_count(message.content) for message in request.messages)
        pages = (len(it.sizes) for message in request.messages for it in message.attachments)
        read += PICTURE_TOKENS * sum(pages)
        if not isinstance(scripted, str):
            calls = tuple(scripted) if isinstance(scripted, list) else (scripted,)
            return Reply("", Tokens(read, len(calls)), tool_calls=calls)
        if request.max_tokens and _count(scripted) > request.max_tokens:
            kept = scripted.encode()[: request.max_tokens * BYTES_PER_TOKEN]
            return Reply(kept.decode(errors="ignore"), Tokens(read, request.max_tokens), "length")
        return Reply(scripted, Tokens(read, _count(scripted)))

    async def _next(self, request: Request) -> Scripted:
        if isinstance(self._script, str):
            return self._script
        if callable(self._script):
            scripted = self._script(request)
            return await scripted if inspect.isawaitable(scripted) else scripted
        try:
            return next(self._script)
        except StopIteration:
            raise UsageError(
                f"The script of {self.name} has no reply for request {len(self.requests)}."
            ) from None


def _count(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)
