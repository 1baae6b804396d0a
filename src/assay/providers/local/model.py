"""The embedded model's async front. Importing, loading and decoding happen on its own thread."""

import asyncio
import atexit
import math
import queue
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from assay.core.errors import ProviderError, UsageError, missing_extra
from assay.core.log import logger
from assay.core.model import Model, Reply, Request, require_user_attachments
from assay.core.stream import ReplyStream
from assay.core.usage import Price, Pricing
from assay.providers.faults import CHOOSE_SIGHTED
from assay.providers.local.pending import EncodedPrompt, PendingRequest
from assay.providers.local.tool_text import ProseStream
from assay.providers.reasoning import AnswerStream

if TYPE_CHECKING:
    from assay.providers.local.weights import ModelKind, Weights


class LocalModel(Model):
    """A model in this process. Its default cap depends on whether a request lets it think."""

    def __init__(self, source: str, pricing: Pricing | None = None, int8: bool = True) -> None:
        if not all(map(find_spec, ("torch", "transformers", "llguidance"))):
            missing = missing_extra(f"local:{source}", "local")
            raise UsageError(f"To use a server, set DEFAULT_MODEL_CONFIG. Otherwise {missing}")
        self._warned = False
        self.name = self._origin = f"local:{source}"
        self.pricing = pricing or Price(0, 0)
        self._source, self._int8 = source, int8

    async def _sees_images(self) -> bool:
        return (await self._kind()).sees

    async def input_bound(self, request: Request) -> int:
        """The exact count. Loading here keeps a download out of timeouts and reservations."""
        return len((await self._prompt(request, ReplyStream())).tokens)

    async def _count_input(self, request: Request) -> int | None:
        return await self.input_bound(request)

    async def _default_cap(self, request: Request) -> int | None:
        return (await self._prompt(request, ReplyStream())).default_cap

    async def complete(self, request: Request) -> Reply:
        return await self._stream(request, ReplyStream())

    async def _stream(self, request: Request, stream: ReplyStream) -> Reply:
        if request.extra_body and not self._warned:
            self._warned = True
            logger.warning("%s has no server to send extra_body to, so it is left out.", self.name)
        job = PendingRequest(request, await self._prompt(request, stream))
        worker = await self._worker_for(request)
        weights, shown = worker.loaded.result(), _Shown(stream)
        answer = AnswerStream(ProseStream(shown) if request.tools else shown, job.prompt.opened)
        progress, read = weights.progress, 0
        worker.jobs.put(job)
        try:
            async for _ in _ticks(job.reply, self._interval(stream)):
                if progress != (progress := weights.progress):  # perhaps on the requests before it
                    stream.write("")
                for piece in job.pieces[read : (read := len(job.pieces))]:
                    answer.write(piece)
        finally:
            job.reply.cancel()
        reply = job.reply.result()
        if reply.text.startswith(start := "".join(shown.pieces)):
            stream.write(reply.text[len(start) :])
        return reply

    async def _prompt(self, request: Request, stream: ReplyStream) -> EncodedPrompt:
        loaded = (await self._worker_for(request)).loaded
        async for _ in _ticks(loaded, self._interval(stream)):
            stream.write("")  # a download that stalls fails by the hub's own timeout
        return await asyncio.to_thread(loaded.result().encode, request)

    async def _kind(self) -> "ModelKind":
        if self._source not in _kinds:
            _kinds[self._source] = await asyncio.to_thread(_read_kind, self._source)
        return _kinds[self._source]

    async def _worker_for(self, request: Request) -> "_Worker":
        """A model that also loads as a text model answers text so, in batches and in 8 bits."""
        if not (attachments := request.attachments):
            return _worker(self._source, self._int8)
        require_user_attachments(request)
        if pdf := next((each for each in attachments if each.is_pdf), None):
            raise ProviderError(
                f"{self.name} cannot be sent {pdf.name} as a PDF. Send its text or its pages."
            )
        if not (kind := await self._kind()).sees:
            raise ProviderError(
                f"{self.name} cannot see pictures, such as {attachments[0].name}. {CHOOSE_SIGHTED}"
            )
        return _worker(self._source, self._int8, kind.text_model)

    def _interval(self, stream: ReplyStream) -> float:
        """The seconds between looks at the decoding thread, which so never waits for the loop."""
        return min(0.03 if stream.watched else 0.5, (self.timeout or math.inf) / 4)


async def _ticks(work: Future[Any], interval: float) -> AsyncIterator[None]:
    """Yields at each interval, and a last time when `work` is done."""
    waiting = asyncio.wrap_future(work)
    waiting.add_done_callback(lambda done: done.cancelled() or done.exception())  # seen in `work`
    try:
        while not waiting.done():
            await asyncio.wait([waiting], timeout=interval)
            yield
    finally:
        waiting.cancel()  # or `work` would call on a loop that has closed meanwhile


class _Shown(ReplyStream):
    """Passes text on to `stream`, and keeps it."""

    def __init__(self, stream: ReplyStream) -> None:
        self._stream = stream
        self.pieces: list[str] = []

    def write(self, text: str) -> None:
        self.pieces.append(text)
        self._stream.write(text)


class _Worker:
    """Holds one model for the life of the process, so all runs share its weights and its batch."""

    def __init__(self, source: str, int8: bool, seeing: bool) -> None:
        self.jobs: queue.SimpleQueue[PendingRequest | None] = queue.SimpleQueue()
        self.loaded: Future[Weights] = Future()
        self.loaded.set_running_or_notify_cancel()  # one caller's cancellation must not end it
        self._build = source, int8, seeing
        self._thread = threading.Thread(target=self._work, name="assay-local", daemon=True)
        self._thread.start()

    def _work(self) -> None:
        try:
            with importing:
                from assay.providers.local.batch import serve
                from assay.providers.local.weights import Weights

            weights = Weights(*self._build)
        except Exception as error:  # the hub, the disk and the libraries each have their own
            with _lock:
                del _workers[self._build]  # so that a later run can try again
            self.loaded.set_exception(_not_loaded(self._build[0], error))
            return
        atexit.register(self._stop)
        self.loaded.set_result(weights)
        serve(weights, self.jobs)

    def _stop(self) -> None:
        # A thread that is still inside torch when the interpreter goes down aborts the process.
        self.jobs.put(None)
        self._thread.join()


_workers: dict[tuple[str, bool, bool], _Worker] = {}
_kinds: dict[str, "ModelKind"] = {}
_lock = threading.Lock()
importing = threading.Lock()  # transformers' lazy modules fail if two threads import them at once


def _worker(source: str, int8: bool, seeing: bool = False) -> _Worker:
    with _lock:
        if (build := (source, int8, seeing)) not in _workers:
            _workers[build] = _Worker(*build)
        return _workers[build]


def _read_kind(source: str) -> "ModelKind":
    try:
        with importing:
            from assay.providers.local.weights import kind_of

        return kind_of(source)
    except Exception as error:  # as in loading
        raise _not_loaded(source, error) from error


def _not_loaded(source: str, error: Exception) -> ProviderError:
    cause = " ".join(str(error).split())[:400] or type(error).__name__
    failure = ProviderError(f"local:{source} cannot be loaded: {cause}")
    failure.__cause__ = error
    return failure
