"""An answer's text while it is being written, as far as it is sure to be part of the answer."""

import asyncio
import io
from contextlib import suppress

from assay.kernel.events import Event, Retrying, StepFinished, TextWritten
from assay.server.answer import before_stop
from assay.server.faults import HttpError
from assay.solving.problem import Problem


class LiveText:
    """The text between a run, which never waits, and a caller, who takes `more` when it can.

    An answer is its reply, stripped and cut at a stop string. So white space, and what may be the
    start of a stop string, are held until more has come.
    """

    def __init__(self, stops: tuple[str, ...]) -> None:
        self._stops, self._changed = stops, asyncio.Event()
        self._sent = io.StringIO()  # its position is how far the current try has come
        self._is_one_call = self._is_auto = self._ended = False
        self._start_again()

    def follow(self, problem: Problem) -> bool:
        """Whether the answer may be one call's reply, which nothing can change or reject."""
        task, options = problem.draft, problem.options
        checked = task.verifier or task.scorer or task.labels or options.confidence or task.grounded
        if checked or task.tools or task.kind == "code" or options.logprobs:
            return False
        name = options.strategy.name if options.strategy.built_in else None
        self._is_one_call, self._is_auto = name == "single", name == "auto"
        return self._is_one_call or self._is_auto

    def hear(self, event: Event) -> None:
        if self._is_auto and isinstance(event, StepFinished) and event.kind == "choice":
            self._is_one_call = event.output["strategy"] == "single"
        if isinstance(event, Retrying) or (isinstance(event, TextWritten) and not event.offset):
            self._start_again()
        if isinstance(event, TextWritten) and self._is_one_call and not self._try_is_over:
            self._held.append(event.text)
            if not event.text.isspace():
                self._changed.set()

    def end(self) -> None:
        self._ended = True
        self._changed.set()

    async def more(self, seconds: float) -> str:
        """The next text to send. It is empty if the run ends, or the time passes, before any."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self._ended:
                    self._changed.clear()
                    if text := self._unsent(self._settled()):
                        return text
                    await self._changed.wait()
        return ""

    def rest_of(self, answer: str) -> str:
        if not answer.startswith(sent := self._sent.getvalue()):
            why = "The model's reply was retried or withdrawn after part of it had been sent."
            raise HttpError(502, "answer_changed", f"{why} Discard that text, and ask again.")
        return answer[len(sent) :]

    def _start_again(self) -> None:
        self._held: list[str] = []
        self._try_is_over = False
        self._sent.seek(0)

    def _settled(self) -> str:
        """Take from what is held all that more text could not remove from the answer."""
        held = "".join(self._held) if self._sent.tell() else "".join(self._held).lstrip()
        text, stops = held.rstrip(), self._stops
        end = len(before_stop(text, stops))
        near = range(max(len(text) - max(map(len, stops), default=0), 0), end)
        end = next((at for at in near if any(it.startswith(text[at:]) for it in stops)), end)
        self._try_is_over |= text.startswith(stops, end)
        self._held = [] if self._try_is_over else [held[end:]]
        return text[:end]

    def _unsent(self, text: str) -> str:
        """What no earlier try has sent. A try that contradicts one sends nothing more."""
        if not text.startswith(earlier := self._sent.read(len(text))):
            self._held, self._try_is_over = [], True
            return ""
        self._sent.write(new := text[len(earlier) :])
        return new
