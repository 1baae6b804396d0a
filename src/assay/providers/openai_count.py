"""Count a request's input at the free endpoints of OpenAI, vLLM and llama.cpp's server."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import aiohttp

from assay.core.generation import merged
from assay.core.model import MESSAGE_TOKENS, TEMPLATE_TOKENS, TOOLS_TOKENS, Request
from assay.providers import framing
from assay.providers.dialect import Dialect, Wire
from assay.providers.faults import ServerFault
from assay.providers.http import Poster
from assay.providers.strict_schema import json_modes

_SECONDS = 30
_COUNTED = ("model", "input", "instructions", "tools", "tool_choice", "text", "reasoning")
_OPENAI_NAME = re.compile(r"(ft:)?(gpt-\d|o\d)")


class InputCounter:
    """Asks the server that the request would go to, and remembers which counters it lacks."""

    def __init__(self, poster: Poster, dialect: Dialect, host: str) -> None:
        self._poster, self._dialect, self._host = poster, dialect, host

    def counts_attachments(self, model: str) -> bool:
        """Other servers than OpenAI's may count only the marker that stands for a picture."""
        return self._host == "api.openai.com" or bool(_OPENAI_NAME.match(model))

    async def bound(self, request: Request) -> int | None:
        with suppress(TimeoutError, aiohttp.ClientError, ServerFault):
            async with asyncio.timeout(_SECONDS):
                return await self._bound(request)
        return None

    async def _bound(self, request: Request) -> int | None:
        if self._dialect.wire(request) == "responses":
            return await self._as_response(request)
        body = self._body(request, "chat")
        at_openai = self._host == "api.openai.com" or _OPENAI_NAME.match(body["model"])
        count = None if at_openai else await self._tokenized(body)
        count = count or await self._as_response(request)
        # None of these counters frames the messages and tools quite as Chat Completions does.
        framed = TEMPLATE_TOKENS + MESSAGE_TOKENS * len(request.messages)
        return count and count + count // 50 + framed + (TOOLS_TOKENS if request.tools else 0)

    async def _as_response(self, request: Request) -> int | None:
        body = {k: v for k, v in self._body(request, "responses").items() if k in _COUNTED}
        counted = await self._ask("/responses/input_tokens", body, {"input_tokens"}, outer=False)
        return _count(counted.get("input_tokens"))

    async def _tokenized(self, body: dict[str, Any]) -> int | None:
        """vLLM applies the template itself. llama.cpp finds no text, and so gives no tokens."""
        counted = await self._ask("/tokenize", body, {"count", "tokens"})
        if counted.get("tokens") != []:
            return _count(counted.get("count"))
        if prompt := (await self._ask("/apply-template", body, {"prompt"})).get("prompt"):
            text = {"model": body["model"], "content": prompt, "add_special": True}
            tokens = (await self._ask("/tokenize", text, {"tokens"})).get("tokens")
            return _count(len(tokens)) if isinstance(tokens, list) else None
        return None

    def _body(self, request: Request, wire: Wire) -> dict[str, Any]:
        mode = json_modes(request.schema)[self._dialect.json_step(request)]
        return merged(self._dialect.body(request, wire, mode, False), request.extra_body or {})

    async def _ask(
        self, path: str, body: dict[str, Any], fields: set[str], outer: bool = True
    ) -> dict[str, Any]:
        """The response, which is empty unless it has one of these fields."""
        if path in self._dialect.no_counters:
            return {}
        async with self._poster.send(self._poster.url(path, outer), body) as response:
            data = await framing.whole(response)
        if response.status == 200 and fields & data.keys():
            return data
        if response.status < 400 or response.status in (401, 403, 404, 405, 501):
            self._dialect.no_counters.add(path)
        return {}


def _count(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None
