"""The server behind one of OpenAI's formats, as single requests and batches both use it."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import aiohttp
from yarl import URL

from assay.core.errors import TransientError
from assay.core.logprobs import of_answer
from assay.core.model import Reply, Request
from assay.core.usage import Price
from assay.providers import chat_wire, framing, ollama_v1, responses_wire
from assay.providers.dialect import Dialect, Wire
from assay.providers.endpoint import Connection
from assay.providers.faults import ServerFault, first, read_fault
from assay.providers.http import NO_CONNECTION, Poster
from assay.providers.modalities import ask_modalities
from assay.providers.reasoning import was_opened, without_reasoning
from assay.providers.remote import RemoteModel
from assay.providers.replies import stated_cost
from assay.providers.sight import Modalities

URLS = {
    "openai": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://localhost:11434/v1",
}

_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# No tokenizer packs text this tightly, so a count below it means that the server dropped some.
_MOST_BYTES_PER_TOKEN = 8
_LEAST_CONTEXT = 2048
_LLAMA_CPP_ID = re.compile(r"resp_(?=.*[A-Z])[A-Za-z0-9]{32}")

_dialects: dict[tuple[str, str, str], Dialect] = {}


class WireModel(RemoteModel):
    """A model that is reached through our own client: its connection, dialect and replies."""

    def __init__(self, connection: Connection) -> None:
        api, model = connection.api, connection.model
        url, vendor = connection.url or URLS[api], api.removesuffix("-responses")
        super().__init__(connection, url, None if api == "ollama" else vendor)
        if api == "ollama" and not (self._host.endswith("ollama.com") or model.endswith("cloud")):
            self.pricing = connection.pricing or Price(0, 0)
        self._vendor = "azure.ai.openai" if api == "azure" else vendor
        self.dialect = _dialects.setdefault((api, url, model), Dialect(connection, self._host))
        self.poster = Poster(url, _headers(connection))

    async def close(self) -> None:
        await self.poster.close()

    async def _ask_modalities(self) -> Modalities:
        if self._host == "api.openai.com":
            return Modalities()
        try:
            return await ask_modalities(self.poster, self._connection.api, self._connection.model)
        except NO_CONNECTION as error:
            raise self._unreachable(error) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError):
            raise TransientError(
                f"{self._host} did not say whether {self.name} sees pictures. Set sees_images for "
                "its endpoint."
            ) from None
        except ServerFault as fault:
            raise self._error(fault) from None

    @asynccontextmanager
    async def response(
        self, url: URL, body: Any, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A response with status 200. Raises `ServerFault`, or `ModelError` if there is none."""
        try:
            async with self.poster.send(url, body, **options) as response:
                self._answered = True
                if response.headers.get("Server") == "llama.cpp" and url.name == "responses":
                    raise self._leave_responses(lost=False)
                if response.status != 200:
                    raise read_fault(
                        response.status, response.headers, await framing.whole(response)
                    )
                yield response
        except NO_CONNECTION as error:
            raise self._unreachable(error) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            raise self._broken() from None

    def read(
        self, request: Request | None, wire: Wire, headers: Mapping[str, str], data: dict[str, Any]
    ) -> Reply:
        """The reply in a whole body, without its reasoning. Raises `ServerFault`."""
        cap = request.max_tokens if request else None
        if wire == "responses":
            if "incomplete_details" not in data and _LLAMA_CPP_ID.fullmatch(str(data.get("id"))):
                raise self._leave_responses(lost=True)  # a proxy has hidden the server's name
            reply = responses_wire.reply(headers, data, cap)
        else:
            reply = chat_wire.reply(headers, data)
        if ollama_v1.wrote(data):
            self.dialect.warn_once("cut prompts", ollama_v1.ADVICE)
            reply = ollama_v1.checked(self.name, data, reply, cap)
        text, cost, usage = without_reasoning(reply.text), None, first(data.get("usage"))
        if request:
            self._sight.check_reply(request, reply)
            self._check_not_cut(request, reply)
            opens, level = self.dialect.opens_reasoning, request.reasoning
            if reply.finish == "stop" and reply.text:
                opens[level] = opens.get(level) or was_opened(reply.text)
            elif reply.finish == "length" and opens.get(level) and text == reply.text:
                text = ""  # it was still reasoning
            message = first(first(data.get("choices")).get("message"))
            if level == "off" and message.get("reasoning_content"):
                self.dialect.note_unwanted_reasoning()
        if self._connection.api == "openrouter" or "is_byok" in usage:
            cost = stated_cost(usage)
        logprobs = reply.logprobs and of_answer(reply.logprobs, text)
        return replace(reply, text=text, cost_usd=cost, logprobs=logprobs)

    def _leave_responses(self, lost: bool) -> ServerFault:
        self.dialect.avoid_responses()
        return ServerFault(501, "its Responses API hides cut replies", lost=lost)

    def _check_not_cut(self, request: Request, reply: Reply) -> None:
        if reply.tokens is None:
            return
        if sum(len(each.content) for each in request.messages) < _LEAST_CONTEXT:
            return
        sent = sum(len("".join(each.content.split()).encode()) for each in request.messages)
        if reply.tokens.input * _MOST_BYTES_PER_TOKEN < sent:
            self.dialect.warn_once(
                "cut prompts",
                f"read only {reply.tokens.input} tokens of a prompt of {sent} bytes, so its server "
                "may be cutting prompts. Raise its context size; for Ollama, "
                "OLLAMA_CONTEXT_LENGTH or num_ctx.",
            )


def _headers(connection: Connection) -> dict[str, str]:
    key, variable = connection.key, connection.key_variable or ""
    if key and connection.api == "azure" and not variable.endswith("AD_TOKEN"):
        return {"api-key": key}
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if connection.built_in and connection.api.startswith("openai"):
        account = ((name, os.environ.get(each, "").strip()) for name, each in _ACCOUNT.items())
        headers |= {name: value for name, value in account if value}
    return headers
