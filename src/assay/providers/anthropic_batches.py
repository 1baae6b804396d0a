"""Anthropic's Message Batches API."""

import json
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from assay.core.batch_api import BatchApi, BatchGone, BatchItem, BatchState, BatchTooLarge
from assay.core.errors import ProviderError, TransientError
from assay.core.model import Message, Reply, Request
from assay.core.stream import ReplyStream
from assay.providers.exchange import Exchange, lines_of
from assay.providers.faults import ServerFault, first, read_fault
from assay.providers.native import UNSENT, NativeModel
from assay.providers.native_refusals import NAMES_SCHEMA, refusal_in, schema_refusal

# How far the clock that dates batches may be from the one that dates responses, or else from ours.
CLOCK_MARGIN, BLIND_CLOCK_MARGIN = 600, 86400
_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}
_NO_REPLY = {"content": [], "stop_reason": "end_turn", "usage": {"input_tokens": 0}}
_ANY_REQUEST = Request((Message("user", "?"),), max_tokens=1)
_ALL_SETTINGS = Request((), max_tokens=128_000, temperature=1, top_p=1, reasoning="off")
_OF_A_BATCH = ("anthropic-beta", "anthropic-version")  # headers that an item cannot have alone
_JSON = {"content-type": "application/json"}


class MessageBatches(BatchApi):
    """Items and results take the path of an ordinary request, with a stand-in for the server."""

    most_items, most_bytes = 100_000, 256_000_000

    def __init__(self, model: NativeModel, headers: dict[str, str]) -> None:
        self._model, self._headers = model, headers
        self._url = f"{model._url}/v1/messages/batches"

    async def item(self, request: Request) -> BatchItem:
        sent = []

        def keep(posted: httpx2.Request) -> httpx2.Response:
            sent.append(posted)
            return httpx2.Response(200, json=_NO_REPLY)

        await self._model._stream(request, ReplyStream(), keep)
        body = json.loads(sent[-1].content)
        body.pop("stream", None)
        shared = {k: v for k, v in sent[-1].headers.items() if k in _OF_A_BATCH}
        return BatchItem(body, json.dumps(shared, sort_keys=True))

    async def submit(self, token: str, items: Mapping[str, BatchItem]) -> str:
        requests = [{"custom_id": name, "params": item.body} for name, item in items.items()]
        headers = json.loads(next(iter(items.values())).group or "{}")
        async with self._call("POST", self._url, headers, json={"requests": requests}) as response:
            return str(json.loads(await response.aread())["id"])

    async def find(self, token: str, size: int, since: float) -> list[str]:
        found: list[str] = []
        query: dict[str, Any] = {"limit": 100}
        while True:
            async with self._call("GET", self._url, params=query) as response:
                page, oldest = json.loads(await response.aread()), since - BLIND_CLOCK_MARGIN
                with suppress(KeyError, ValueError):
                    skew = parsedate_to_datetime(response.headers["date"]).timestamp() - time.time()
                    oldest = since + min(skew, 0) - CLOCK_MARGIN
                for batch in page["data"]:  # the newest come first
                    if datetime.fromisoformat(batch["created_at"]).timestamp() < oldest:
                        return found
                    if sum(batch["request_counts"].values()) == size:
                        found.append(batch["id"])
                if not page.get("has_more"):
                    return found
                query["after_id"] = page["data"][-1]["id"]

    async def state(self, batch: str) -> BatchState:
        return (await self._look_up(batch))[0]

    async def results(self, batch: str) -> AsyncIterator[tuple[str, Any]]:
        _, url = await self._look_up(batch)
        if not url.startswith(f"{self._model._url}/"):  # a proxy passes on Anthropic's own address
            url = f"{self._url}/{batch}/results"
        async with self._call("GET", url) as response:
            async for line in lines_of(response):
                if line.strip():
                    entry = json.loads(line)
                    yield entry["custom_id"], entry["result"]

    async def reply(self, result: Any, request: Request | None) -> Reply:
        model, kind = self._model, first(result).get("type")
        if kind == "succeeded":
            status, body = 200, result.get("message")
        elif kind == "errored":
            error = first(first(result.get("error")).get("error") or result.get("error"))
            status, body = _STATUS.get(error.get("type", ""), 500), {"error": error}
        else:
            raise TransientError(f"{model.name} did not run a request of its batch ({kind}).")
        response = httpx2.Response(status, content=json.dumps(body), headers=_JSON)
        try:
            reply = await model._send(
                Exchange(_ANY_REQUEST, ReplyStream(), False, lambda posted: response)
            )
        except ServerFault as fault:
            if fault.status == 400 and self._learns_from(fault.message, request):
                raise TransientError(str(model._error(fault))) from None
            raise model._error(fault) from None
        if request:
            model._sight.check_reply(request, reply)
        return reply

    def _learns_from(self, message: str, request: Request | None) -> bool:
        """Whether the request would be sent in another form after this error."""
        if request is None:  # it may be, if the error names something
            return bool(NAMES_SCHEMA.search(message) or refusal_in(message, _ALL_SETTINGS))
        asked = self._model._as_taken(request)
        refusal = schema_refusal(asked) if NAMES_SCHEMA.search(message) else {}
        self._model._remember(refusal := refusal or refusal_in(message, asked))
        return bool(refusal)

    async def _look_up(self, batch: str) -> tuple[BatchState, str]:
        async with self._call("GET", f"{self._url}/{batch}") as response:
            found = json.loads(await response.aread())
            if found.get("archived_at"):
                raise BatchGone
            done = sum(n for k, n in found.get("request_counts", {}).items() if k != "processing")
            state = BatchState(found["processing_status"] == "ended", done)
            return state, found.get("results_url") or ""

    @asynccontextmanager
    async def _call(
        self, method: str, url: str, headers: dict[str, str] | None = None, **options: Any
    ) -> AsyncIterator[httpx2.Response]:
        """A successful response. A body that cannot be read in the block is a passing fault."""
        model, creates = self._model, method == "POST"
        try:
            headers = self._headers | (headers or {})
            async with model._http.stream(method, url, headers=headers, **options) as response:
                model._answered = True
                if response.is_success:
                    yield response
                    return
                body: Any = (await response.aread()).decode(errors="replace")
        except httpx2.RequestError as error:
            unsent = isinstance(error, UNSENT)
            raise model._unreachable(error) if unsent else model._broken() from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise model._error(ServerFault(200, "the reply cannot be read", lost=True)) from None
        with suppress(ValueError):
            body = json.loads(body)
        fault = read_fault(response.status_code, response.headers, body)
        if fault.status == 413:
            raise BatchTooLarge
        if fault.status == 404 and url != self._url:
            raise BatchGone
        fault.lost = creates and fault.status >= 500 and fault.status != 529
        failure = model._error(fault)
        raise failure if isinstance(failure, TransientError) else ProviderError(str(failure))
