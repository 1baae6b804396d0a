"""One question put to one strategy, as a member of a job."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, model_serializer

from assay.core import errors
from assay.core.keys import masked, masked_data
from assay.core.model import Request
from assay.core.task import Attempt, Outcome
from assay.core.usage import Usage
from assay.jobs.job import Job
from assay.kernel.replay import Replay
from assay.kernel.scope import Meter, current_scope
from assay.kernel.step import build_on_failures
from assay.parts.attempts import shape_of
from assay.solving.options import SolveOptions
from assay.solving.problem import Problem
from assay.store.database import Database
from assay.store.runs import SAMPLED, run_outputs
from assay.store.steps import Step
from assay.workspaces.changes import Changes
from assay.workspaces.diff import diff_of

CUT_SHORT = "The provider failed before the strategy was done. Run it again to go on."


class Trial(BaseModel):
    """One question's result. With a `failure`, there is no answer.

    One that is not `final` is tried again on a resume.
    `cut_off` counts replies. `seconds` leaves out the time spent waiting for a turn.
    """

    version: Literal[1] = 1
    outcome: Outcome
    failure: Literal["cut_off", "error"] | None = None
    error: str | None = None
    cut_off: int = 0
    left_out: list[str] = []  # of the task, from all that a user's function asked
    seconds: float = 0.0
    final: bool = True
    outage: bool = False  # the provider failed, so it is unknown what the answer would have been
    edits: str | None = None  # which of the `versions` of the workspace is the answer's
    versions: dict[str, Any] = {}  # the changes of each attempt, by their digests
    _key: str = ""  # of its step, if it has one and `Method.answer` returned it

    @model_serializer(mode="wrap")
    def _without_unset(self, dump: Callable[["Trial"], dict[str, Any]]) -> dict[str, Any]:
        return {
            name: it for name, it in dump(self).items() if it or name not in ("edits", "versions")
        }

    def changes(self, attempt: Attempt | None = None) -> Changes:
        """What tools did to the workspace, for the answer or for one of its attempts."""
        edits = attempt.edits if attempt else self.edits
        return Changes.of(self.versions[edits]) if edits in self.versions and edits else Changes()

    @property
    def was_cut_short(self) -> bool:
        """Whether an outage left only the best answer so far."""
        return self.outcome.stop_reason == "provider_error" and self.outcome.status != "verified"

    def without_a_guess(self) -> "Trial":
        """As an error, if it was cut short."""
        lost = {"failure": "error", "error": CUT_SHORT, "outage": True}
        return self.model_copy(update=lost) if self.was_cut_short else self


def stands(options: SolveOptions) -> bool:
    """Whether a finished trial can be reused whole. If not, only its unchanged requests are."""
    return options.strategy.self_contained and not getattr(options.memory, "frozen", False)


async def try_out(job: Job, problem: Problem, key: Any, identity: Any) -> Trial | None:
    """Trials with one `key` share their paid steps. `identity` tells them apart.

    None if the job was halted before there was an answer.
    """

    async def script() -> Trial | None:
        scope = current_scope("A trial")
        slot = scope.run.replay.claim(scope.path, "trial", identity)
        if slot.result and stands(problem.options):
            return Trial.model_validate(slot.result.output)
        if job.halted and not slot.result:
            return None
        trial = await _made(job, problem)
        if not trial.final:
            return trial
        build_on_failures(scope)
        step, output = slot.result, masked_data(trial.model_dump(mode="json"))
        if step is None or _gist(step.output) != _gist(output):
            strategy = problem.options.strategy
            tags = {"label": strategy.text or strategy.name}
            step = scope.run.journal.add(slot, "done", tags, output=output)
        return Trial.model_validate(step.output)  # as a resume will see it

    def summary(trial: Trial | None) -> dict[str, Any] | None:
        if trial is None:
            return None
        outcome, only_samples = trial.outcome, problem.options.strategy.spec._only_samples
        error = trial.error or (only_samples and trial.was_cut_short)
        return {
            "status": "error" if error else SAMPLED if only_samples else outcome.status,
            "error": trial.error,
            "answer": masked(outcome.short_answer or outcome.answer)[:200],
        }

    return await job.member(key, problem.question, script, False, problem, summary)


def _gist(output: dict[str, Any]) -> tuple[Outcome, str | None]:
    trial = Trial.model_validate(output)
    return trial.outcome, trial.edits


def trial_key(identity: Any) -> str:
    """The key of its step, which tells it from the other trials of its run."""
    return Replay([], finished=False).claim("", "trial", identity).key


def stored_trial(database: Database, run_id: str, identity: Any) -> Trial | None:
    """The latest that `try_out` finished. It only reads."""
    outputs = run_outputs(database, run_id, "trial", trial_key(identity))
    return Trial.model_validate(outputs[-1]) if outputs else None


def failed_trial(run_id: str, usage: Usage, error: str) -> Trial:
    outcome = _no_answer(run_id, usage)
    return Trial(outcome=outcome, failure="error", error=error, final=False, outage=True)


def _no_answer(run_id: str, usage: Usage) -> Outcome:
    return Outcome(answer="", status="failed", stop_reason="error", usage=usage, run_id=run_id)


async def _made(job: Job, problem: Problem) -> Trial:
    scope, steps, started = current_scope("A trial"), list[Step](), time.monotonic()
    meter, failure = Meter(steps=steps, requests=[]), None
    await job.workspace.open(problem.options)
    try:
        with scope.nested(meters=(meter,)), job.workspace.copy() as copy:
            copy.awaits_strategy = True
            outcome = await problem.answer(await problem.task(scope.run))
    except (errors.BudgetExhausted, errors.ProviderError, errors.StoreError, errors.UsageError):
        raise
    except Exception as error:  # a user's strategy can fail in any way
        failure, outcome = error, _no_answer(scope.run.header.id, meter.usage)
        outcome = replace(outcome, details={"diff": diff_of(copy.changes)} if copy.changes else {})
    if outcome.stop_reason == "budget":
        job.halt(errors.BudgetExhausted("The budget has run out."))
    replies = [each.output for each in steps if each.kind == "model"]
    trial = Trial(
        outcome=replace(outcome, value=outcome.plain_value()),
        left_out=_left_out(problem, meter.requests or []),
        cut_off=sum(each.get("finish") == "length" for each in replies),
        seconds=_busy(steps) if replies else time.monotonic() - started,
        edits=copy.changes.digest,
        versions={
            str(it.digest): it.as_data() for it in (*copy.versions.values(), copy.changes) if it
        },
        final=outcome.stop_reason not in ("budget", "provider_error"),
    )
    if failure:
        trial.failure = "cut_off" if isinstance(failure, errors.CutOff) else "error"
        kind = "" if isinstance(failure, errors.AssayError) else f"{type(failure).__name__}: "
        trial.error = masked(f"{kind}{failure}")
        trial.final = isinstance(failure, errors.ITS_OWN_DOING)
        trial.outage = not trial.final and isinstance(failure, errors.RequestError)
    return trial


def _left_out(problem: Problem, requests: list[Request]) -> list[str]:
    if problem.options.strategy.built_in or not requests:
        return []
    task, sent = problem.draft, [it.content for each in requests for it in each.messages]
    terms = {"the instructions": task.instructions, "the answer's format": shape_of(task)}
    return [name for name, text in terms.items() if text and not any(text in it for it in sent)]


def _busy(steps: Iterable[Step]) -> float:
    """For how long at least one of the steps was running."""
    total = reached = 0.0
    for start, end in sorted((s.started_at, s.finished_at or s.started_at) for s in steps):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total
