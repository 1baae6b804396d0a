"""An outcome as a caller gets it: cut at its stop strings, summed up, with log-probabilities."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from assay.core.logprobs import Logprobs, of_answer
from assay.core.task import Outcome, Task
from assay.server.faults import HttpError


@dataclass(frozen=True)
class ServedAnswer:
    """An outcome, and the log-probabilities of its answer if the caller asked for them."""

    outcome: Outcome
    logprobs: list[dict[str, Any]] | None = None


class ReplyWriter(Protocol):
    """Writes one reply in a format: `whole`, or as a stream's events."""

    def whole(self, answer: ServedAnswer) -> dict[str, Any]: ...

    def opening(self) -> Iterator[str]: ...

    def piece(self, text: str, logprobs: list[dict[str, Any]] | None = None) -> str: ...

    def closing(self, answer: ServedAnswer) -> Iterator[str]: ...

    def failure(self, error: HttpError) -> Iterator[str]: ...


def server_event(data: Any, name: str = "") -> str:
    return f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n"


def summary_of(outcome: Outcome) -> dict[str, Any]:
    names = ("status", "short_answer", "confidence", "calibrated", "stop_reason", "run_id")
    spent = {"calls": outcome.usage.calls, "cost_usd": outcome.usage.cost_usd}
    typed = {"value": outcome.plain_value(), "fields": outcome.fields}
    typed |= {"sources": list(map(asdict, outcome.sources)), "answered_by": outcome.answered_by}
    return {name: getattr(outcome, name) for name in names} | typed | spent


def before_stop(text: str, stops: Iterable[str]) -> str:
    return text[: min((at for each in stops if (at := text.find(each)) >= 0), default=None)]


def stopped(outcome: Outcome, stops: Iterable[str], task: Task) -> Outcome:
    """The outcome up to the first stop string. Nothing known of the whole holds for a part."""
    if (text := before_stop(outcome.answer, stops)) == outcome.answer:
        return outcome
    status, reason = outcome.status, outcome.stop_reason
    # A lone reply lost nothing before its stop string. One of several may not even be an answer.
    if status in ("answered", "verified") or (reason == "cut_off" and outcome.usage.calls <= 1):
        checked = task.verifier or task.labels or outcome.calibrated
        status, reason = "failed" if checked else "answered", "stop_string"
    return Outcome(
        answer=text,
        status=status,
        stop_reason=reason if reason in ("cut_off", "refused") else "stop_string",
        usage=outcome.usage,
        run_id=outcome.run_id,
    )


def listed_logprobs(
    replies: Iterable[Logprobs], answer: str, length: int, alternatives: int
) -> list[dict[str, Any]]:
    """Those of the answer's first `length` characters, from the reply that the answer is."""
    same = (it for it in replies if "".join(each.token for each in it).strip() == answer)
    if (tokens := of_answer(next(same, ()), answer)) is None and length:
        why = "the model gave none, or the answer is not the whole text of one reply"
        raise HttpError(400, "no_logprobs", f"This answer has no logprobs: {why}.", "logprobs")
    listed = []
    for each in tokens or ():
        if length > 0:
            top = [_token(*other) for other in each.alternatives[:alternatives]]
            listed.append(_token(each.token[:length], each.logprob) | {"top_logprobs": top})
        length -= len(each.token)
    return listed


def _token(text: str, logprob: float) -> dict[str, Any]:
    return {"token": text, "logprob": logprob, "bytes": list(text.encode(errors="replace"))}
