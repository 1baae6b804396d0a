"""Models at OpenAI, Azure, OpenRouter, Ollama or any compatible server."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

import aiohttp

from assay.core.batch_api import BatchApi, BatchingModel
from assay.core.errors import ModelError, RequestError
from assay.core.generation import merged
from assay.core.model import Reply, Request
from assay.core.reply_size import ReplyMeter
from assay.core.stream import ReplyStream
from assay.providers import chat_wire, framing, ollama_wire, responses_wire
from assay.providers.dialect import Wire
from assay.providers.faults import ServerFault
from assay.providers.openai_batch import OpenAIBatchApi
from assay.providers.openai_count import InputCounter
from assay.providers.reasoning import AnswerStream
from assay.providers.remote import loop_size, prefix_size, worth_streaming
from assay.providers.stream_readers import ChatReader, ResponsesReader, StreamReader
from assay.providers.strict_schema import JsonMode, json_modes
from assay.providers.wire_model import WireModel

_WIRES: dict[Wire, tuple[str, type[StreamReader]]] = {
    "chat": (chat_wire.PATH, ChatReader),
    "responses": (responses_wire.PATH, ResponsesReader),
    "ollama": (ollama_wire.PATH, ollama_wire.OllamaReader),
}
_CLOSING_SECONDS = 0.5
# OpenRouter lets Claude think for a share of the cap, which at this one is about Claude's own.
_CAP_FOR_CLAUDE = 20_480
# Otherwise OpenRouter may pass on only what a paid OCR service reads in a PDF.
_NATIVE_PDFS = [{"id": "file-parser", "pdf": {"engine": "native"}}]


class OpenAIModel(WireModel, BatchingModel):
    """A model that speaks Chat Completions, the Responses API or Ollama's own format."""

    async def complete(self, request: Request) -> Reply:
        return await self._stream(request, ReplyStream())

    async def _stream(self, request: Request, stream: ReplyStream) -> Reply:
        """Send the request, in another form each time that its form is refused."""
        request = await self._sendable(request)
        dialect, modes = self.dialect, json_modes(request.schema)
        step = dialect.json_step(request)
        bound = await self.input_bound(request) if request.max_tokens else 0
        refused: list[tuple[Wire, dict[str, Any]]] = []
        error: Exception = RequestError("")
        no_native = False
        while True:
            wire = "chat" if no_native else dialect.wire(request)
            streamed = dialect.streamed(request, worth_streaming(request, stream))
            body = self._body(request, wire, modes[step], streamed, bound)
            if (wire, body) in refused:
                raise error
            try:
                reply = await self._post(request, wire, body, stream)
                break
            except ServerFault as fault:
                error = self._error(fault)
                refused.append((wire, body))
                if fault.cannot_see:
                    raise error from None
                if wire == "ollama" and _no_such_path(fault):
                    no_native = True
                elif wire == "responses" and dialect.wire(request) == "chat" and not fault.lost:
                    continue
                elif not dialect.learn(fault, request, body, bound):
                    plain = fault.status in (400, 422) and type(error) is RequestError
                    if not plain or fault.lost or modes[step] is None:
                        raise error from None
                    step += 1
        # These two were guesses, so they are kept only once they have worked.
        dialect.native = dialect.native and not no_native
        dialect.note_json_step(request, step)
        return reply

    async def _count_input(self, request: Request) -> int | None:
        if self._vendor != "openai":
            return None
        counter = InputCounter(self.poster, self.dialect, self._host)
        if not (attachments := request.attachments):
            return await counter.bound(request)
        if counter.counts_attachments(self._connection.model):
            with suppress(ModelError):  # sending the request reports it
                return await counter.bound(await self._sendable(request))
            return None
        texts = tuple(replace(each, attachments=()) for each in request.messages)
        count = await counter.bound(replace(request, messages=texts))
        return count and count + sum(map(self._attachment_bound, attachments))

    def _least_cap(self, request: Request) -> int:
        is_claude = self._connection.api == "openrouter" and "claude" in self._connection.model
        return _CAP_FOR_CLAUDE if is_claude and request.reasoning not in (None, "off") else 0

    def _batch_api(self) -> BatchApi | None:
        if self._vendor != "openai":
            return None
        return OpenAIBatchApi(self)

    def _body(
        self, request: Request, wire: Wire, json_mode: JsonMode, streamed: bool, prompt_bound: int
    ) -> dict[str, Any]:
        body = self.dialect.body(request, wire, json_mode, streamed, prompt_bound)
        if self._connection.api == "openrouter":
            self._mark_for_caching(request, body)
            if any(each.is_pdf for each in request.attachments):
                body["plugins"] = _NATIVE_PDFS
        return body

    def _mark_for_caching(self, request: Request, body: dict[str, Any]) -> None:
        """Through OpenRouter, Anthropic's and Google's models cache only up to a marked message."""
        messages = body["messages"]
        marked = []
        if messages[0]["role"] == "system" and self._worth_caching(prefix_size(request)):
            marked.append(messages[0])
        if self._worth_caching(loop_size(request)) and messages[-1]["content"]:
            marked.append(messages[-1])
        for message in marked:
            parts = message["content"]
            *earlier, last = parts if isinstance(parts, list) else [{"type": "text", "text": parts}]
            message["content"] = [*earlier, last | {"cache_control": {"type": "ephemeral"}}]

    async def _post(
        self, request: Request, wire: Wire, body: dict[str, Any], stream: ReplyStream
    ) -> Reply:
        path, reader_type = _WIRES[wire]
        if extra := request.extra_body:
            body = ollama_wire.with_extra(body, extra) if wire == "ollama" else merged(body, extra)
        dated = wire == "responses" and "/deployments/" in self.poster.url(path).path  # Azure's
        url = self.poster.url(path, outer=dated or wire == "ollama")
        answer = AnswerStream(stream, self.dialect.may_open_reasoning(request))
        reader = reader_type(answer, ReplyMeter(bool(request.logprobs)))
        async with self.response(url, body) as response:
            await _read(response, reader, answer, bool(body.get("stream")))
        data = reader.body()
        if reader.streamed and (data or reader.ended) and not (data and data.get("error")):
            self.dialect.note_stream(whole=bool(data and data.get("usage")))
        if data is None:
            raise ServerFault(200, "the response ended without a whole reply", lost=True)
        try:
            reply = self.read(request, wire, response.headers, data)
        except ServerFault as fault:
            raise replace(fault, lost=fault.lost or reader.begun) from None
        answer.finish(reply.text)
        return reply


def _no_such_path(fault: ServerFault) -> bool:
    """Whether a gateway may be passing on only /v1. Ollama's own 404 names the model."""
    return fault.status in (403, 404, 405, 501) and "model" not in fault.message.lower()


async def _read(
    response: aiohttp.ClientResponse, reader: StreamReader, stream: ReplyStream, is_stream: bool
) -> None:
    documents = framing.Documents()
    async with aclosing(framing.packets(response, stream, reader.meter, is_stream)) as packets:
        async for packet in packets:
            for document in documents.feed(packet):
                reader.in_events = documents.are_events
                reader.add(document)
                if reader.ended:
                    return await _drain(response)
    return None


async def _drain(response: aiohttp.ClientResponse) -> None:
    """A connection can be used again only once its response has been read to the end."""
    if not response.content.is_eof():
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                while await response.content.readany():
                    pass
