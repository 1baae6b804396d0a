"""The answer on a run's page: that of a `solve`, or of one of a member's trials."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.requests import Request

from assay.core.errors import UsageError
from assay.core.usage import Usage
from assay.server.viewer.changes import changes
from assay.server.viewer.stop_reasons import stop_reason_in_words
from assay.store.database import Database
from assay.store.runs import RunRecord
from assay.store.step_lists import trial_steps
from assay.store.steps import Step
from assay.strategies.panel.review import Insight
from assay.strategies.panel.view import View


class _Cluster(BaseModel):
    """A group of equal answers, as an outcome's `details` list it."""

    answer: str
    votes: int


class _Uncounted(BaseModel):
    """Samples that had no vote, as an outcome's `details` list them."""

    reason: str
    text: str
    samples: int


class _Round(BaseModel):
    """A panel's round, as an outcome's `details` list it."""

    round: int
    model: str
    answer: str
    passed: bool | None
    feedback: str
    confidence: float | None
    entropy: float | None
    decision: str | None
    views: list[View]
    insight: Insight | None


_CLUSTERS, _ROUNDS = TypeAdapter(list[_Cluster]), TypeAdapter(list[_Round])
_UNCOUNTED = TypeAdapter(list[_Uncounted])


@dataclass(frozen=True)
class ShownTrial:
    """One of a member's trials. `name` has its strategy, if that was stored, and its models."""

    key: str
    name: str
    outcome: dict[str, Any]
    error: str | None

    @classmethod
    def of(cls, step: Step) -> "ShownTrial":
        outcome = step.output["outcome"]
        models = ", ".join(dict.fromkeys(each["model"] for each in outcome["history"]))
        name = " by ".join(filter(None, [step.tags.get("label"), models]))
        return cls(step.key, name, outcome, step.output["error"])

    @property
    def status(self) -> str:
        return "error" if self.error else str(self.outcome["status"])

    @property
    def usage(self) -> Usage:
        return Usage(**self.outcome["usage"])


def outcome_part(request: Request, database: Database, record: RunRecord) -> dict[str, Any]:
    """The values of `outcome.html`, `clusters.html` and `rounds.html`."""
    latest = {each.key: each for each in trial_steps(database, record.id)} if record.job else {}
    trials = list(map(ShownTrial.of, latest.values()))
    if key := request.query_params.get("trial"):
        if key not in latest:
            raise UsageError(f"Run {record.id} has no such trial.")
        trial: ShownTrial | None = ShownTrial.of(latest[key])
    else:
        newest_first = sorted(trials, key=lambda each: -latest[each.key].seq)
        trial = next((each for each in newest_first if _is_the_result(each, record)), None)
    outcome = (None if trial.error else trial.outcome) if trial else record.outcome
    details = outcome["details"] if outcome else {}
    clusters = _shaped(details, "clusters", _CLUSTERS)
    uncounted = _shaped(details, "uncounted", _UNCOUNTED)
    strategy = latest[trial.key].tags.get("label") if trial else None
    is_vote = (strategy or record.meta.get("strategy", "")).partition(":")[0] in ("vote", "auto")
    if outcome and clusters and is_vote and "uncounted" not in details:
        uncounted = _from_history(outcome["history"], sum(each.votes for each in clusters))
    return {
        "trials": trials,
        "trial": trial,
        "outcome": outcome,
        "clusters": clusters,
        "uncounted": uncounted,
        "rounds": _shaped(details, "rounds", _ROUNDS),
        "changes": changes,
        "in_words": stop_reason_in_words,
    }


def _is_the_result(trial: ShownTrial, record: RunRecord) -> bool:
    """A trial that was cut short is not stored, and an earlier one must not pass for it."""
    if record.status != "finished" or not record.result:
        return False
    answer = trial.outcome["short_answer"] or trial.outcome["answer"]
    said = record.result.get("answer", answer)
    return (trial.status, answer[:200]) == (record.result["status"], said[:200])


def _from_history(history: list[dict[str, Any]], votes: int) -> list[_Uncounted]:
    """Earlier releases did not list them. Which replies could not be read is unknown."""
    samples = [each for each in history if each["action"] in ("sample", "route")]
    found = Counter[tuple[str, str]]()
    for each in samples:
        if each["error"]:
            found["error", each["error"]] += 1
        elif each["verdict"] and not each["verdict"]["passed"]:
            found["failed_check", each["text"]] += 1
    found["no_answer", ""] = len(samples) - votes - found.total()
    return [_Uncounted(reason=why, text=text, samples=n) for (why, text), n in (+found).items()]


def _shaped(details: dict[str, Any], name: str, shape: TypeAdapter[Any]) -> Any:
    """A user's own strategy can put anything under that name."""
    try:
        return shape.validate_python(details.get(name))
    except ValidationError:
        return []
