"""OpenAI's batch API: a file of requests goes up, and files of results and errors come down."""

import asyncio
import io
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import aiohttp
from yarl import URL

from assay.core import errors
from assay.core.batch_api import (
    BatchApi,
    BatchGone,
    BatchItem,
    BatchRefused,
    BatchState,
    BatchTooLarge,
)
from assay.core.generation import merged
from assay.core.model import Reply, Request
from assay.providers import chat_wire, framing, responses_wire
from assay.providers.faults import ServerFault, first, objects, read_fault
from assay.providers.http import encoded
from assay.providers.remote import CONNECT_SECONDS
from assay.providers.strict_schema import json_modes
from assay.providers.wire_model import WireModel

_TOKEN = "assay_token"
_ENDED = ("completed", "failed", "expired", "cancelled")
_NOT_RUN = ("batch_expired", "batch_cancelled")
_FILES = ("output_file_id", "error_file_id")
_CLOCK_SECONDS = 86_400  # how far the provider's clock may be from ours


class OpenAIBatchApi(BatchApi):
    """The batches of one model. A batch holds requests for one of the two formats."""

    most_items = 50_000
    most_bytes = 200_000_000

    def __init__(self, model: WireModel) -> None:
        self._model, self._dialect, self._poster = model, model.dialect, model.poster
        # By a request's id: the request, its last body and that body's step among the JSON modes.
        self._sent: dict[int, tuple[Request, dict[str, Any], int]] = {}

    async def item(self, request: Request) -> BatchItem:
        body = await self._body(request)
        self._sent[id(request)] = request, body, self._dialect.json_step(request)
        path = responses_wire.PATH if "input" in body else chat_wire.PATH
        return BatchItem(merged(body, request.extra_body or {}), f"/v1{path}")

    async def submit(self, token: str, items: Mapping[str, BatchItem]) -> str:
        form = aiohttp.FormData({"purpose": "batch"})
        content = await asyncio.to_thread(_input_file, items)
        form.add_field("file", content, filename=f"{token}.jsonl", content_type="application/jsonl")
        try:
            file = (await self._ask(self._poster.url("/files"), form)).get("id")
        except errors.TransientError as error:
            error.lost = False  # a file alone runs nothing
            raise
        if not file:
            raise self._unsupported("it gave the uploaded file no id")
        asked = {
            "input_file_id": file,
            "endpoint": next(iter(items.values())).group,
            "completion_window": "24h",
            "metadata": {_TOKEN: token},
        }
        if batch := (await self._ask(self._poster.url("/batches"), asked)).get("id"):
            return str(batch)
        raise errors.TransientError(f"{self._model.name} gave a new batch no id.", lost=True)

    async def find(self, token: str, size: int, since: float) -> list[str]:
        url = self._poster.url("/batches").update_query(limit=100)
        found: list[str] = []
        while True:
            page = await self._ask(url)
            if not isinstance(page.get("data"), list):
                raise errors.TransientError(f"{self._model.name} gave no list of its batches.")
            listed = objects(page["data"])  # the newest first
            found += [it["id"] for it in listed if first(it.get("metadata")).get(_TOKEN) == token]
            if not listed or not page.get("has_more") or listed[-1]["id"] == url.query.get("after"):
                return list(dict.fromkeys(found))
            if (listed[-1].get("created_at") or since) < since - _CLOCK_SECONDS:
                return found
            url = url.update_query(after=listed[-1]["id"])

    async def state(self, batch: str) -> BatchState:
        shown = await self._batch(batch)
        if shown["status"] == "failed" and not any(map(shown.get, _FILES)):
            cause = first(first(shown.get("errors")).get("data")) or "it gave no reason"
            fault = read_fault(400, {}, cause)
            kind = BatchTooLarge if "token_limit_exceeded" in fault.codes else BatchRefused
            raise kind(f"The batch {batch} was refused. {self._model._error(fault)}")
        counts = first(shown.get("request_counts"))
        done = (counts.get("completed") or 0) + (counts.get("failed") or 0)
        return BatchState(shown["status"] in _ENDED, done)

    async def results(self, batch: str) -> AsyncIterator[tuple[str, Any]]:
        shown = await self._batch(batch)
        for file in filter(None, map(shown.get, _FILES)):
            url, lines = self._poster.url(f"/files/{file}/content"), framing.Lines()
            async with self._response(url, None, batch) as response:
                packet = b"start"
                while packet:
                    packet = await response.content.readany()
                    for line in filter(bytes.strip, lines.feed(packet)):
                        if not (result := framing.parsed(line)):
                            raise ServerFault(200, "a line of the results is not JSON")
                        yield str(result.get("custom_id")), result

    async def reply(self, result: Any, request: Request | None) -> Reply:
        response, failure = first(result.get("response")), first(result.get("error"))
        if failure.get("code") in _NOT_RUN:
            raise errors.TransientError(
                f"{self._model.name} did not run the request ({failure['code']})."
            )
        status, data = response.get("status_code") or 200, first(response.get("body"))
        try:
            if failure or status != 200:
                raise read_fault(status, {}, data or failure)
            return self._model.read(request, "responses" if "output" in data else "chat", {}, data)
        except ServerFault as fault:
            error = self._model._error(fault)
            if await self._in_another_form(fault, error, request):
                raise errors.TransientError(str(error)) from None
            raise error from None

    async def _body(self, request: Request) -> dict[str, Any]:
        dialect, request = self._dialect, await self._model._sendable(request)
        dialect.foresee(request)
        mode = json_modes(request.schema)[dialect.json_step(request)]
        bound = await self._model.input_bound(request)
        return dialect.body(request, dialect.wire(request), mode, False, bound)

    async def _in_another_form(
        self, fault: ServerFault, error: errors.ModelError, request: Request | None
    ) -> bool:
        """Whether an item is worth sending again, once the dialect has learned from its fault."""
        plain = type(error) is errors.RequestError and not fault.lost
        if id(request) not in self._sent:
            return plain and bool(fault.param)
        request, body, step = self._sent[id(request)]
        if not self._dialect.learn(fault, request, body, await self._model.input_bound(request)):
            of_format = fault.param.startswith(("response_format", "text.format"))
            if not (plain and of_format and json_modes(request.schema)[step]):
                return False
            self._dialect.note_json_step(request, step + 1)
        return await self._body(request) != body

    async def _batch(self, batch: str) -> dict[str, Any]:
        shown = await self._ask(self._poster.url(f"/batches/{batch}"), batch=batch)
        if not shown.get("status"):
            raise errors.TransientError(f"{self._model.name} gave no status for {batch}.")
        return shown

    async def _ask(self, url: URL, body: Any = None, batch: str = "") -> dict[str, Any]:
        async with self._response(url, body, batch) as response:
            return await framing.whole(response)

    @asynccontextmanager
    async def _response(
        self, url: URL, body: Any, batch: str
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A response with status 200. For a `batch`, a 404 means that it is gone."""
        silence = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=self._model.timeout)
        try:
            async with self._model.response(url, body, timeout=silence) as response:
                yield response
        except ServerFault as fault:
            if batch and fault.status in (404, 410):
                raise BatchGone(f"{self._model.name} no longer has the batch {batch}.") from None
            if fault.status in (404, 405, 501):
                raise self._unsupported(f"HTTP {fault.status}") from None
            # A server that fails while it makes a batch may have made it.
            raise self._refusal(
                replace(fault, lost=fault.status >= 500 and body is not None)
            ) from None

    def _refusal(self, fault: ServerFault) -> Exception:
        error = self._model._error(fault)
        if fault.status == 413 or "token_limit_exceeded" in fault.codes:
            return BatchTooLarge(str(error))
        if isinstance(error, errors.TransientError | errors.ProviderError):
            return error
        return errors.ProviderError(f"A batch was refused. {error}")

    def _unsupported(self, sign: str) -> errors.ProviderError:
        return errors.ProviderError(
            f"The server of {self._model.name} has no batch API at /files and /batches ({sign}). "
            "Run without batching."
        )


def _input_file(items: Mapping[str, BatchItem]) -> io.BytesIO:
    file = io.BytesIO()
    for name, item in items.items():
        line = {"custom_id": name, "method": "POST", "url": item.group, "body": item.body}
        file.write(encoded(line) + b"\n")
    file.seek(0)
    return file
