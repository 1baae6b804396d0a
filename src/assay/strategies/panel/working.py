"""The panel's working memory for one task, and the steps of a round that read and change it."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from assay.core.expert import Expert
from assay.core.model import Model
from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt
from assay.kernel.context import log
from assay.memory.knowledge import Parameters
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import faults_of
from assay.strategies.panel.review import Insight, View, convene
from assay.strategies.panel.support import (
    LOW_ENTROPY,
    ByEntropy,
    BySelf,
    ByVerifier,
    Standing,
    Support,
)

REVISE = Prompt(
    "panel.revise",
    """{material}

The advice may be mistaken, so check it. Keep what was right, and give only your new answer, in \
full, to this question: {question}""",
)


class WorkingMemory:
    """The panel's state for one task. `rounds` is the record of each round so far, as data."""

    def __init__(
        self,
        attempts: AttemptLog,
        rules: Parameters,
        error_rate: float,
        source: str,
        samples: int,
        choose: Callable[[int], Awaitable[list[Expert]]],
    ) -> None:
        self.rounds: list[dict[str, Any]] = []
        self.standing: Standing | None = None
        self._attempts, self._rules = attempts, rules
        self._error_rate, self._choose = error_rate, choose
        self._support: Support = (
            ByEntropy(attempts, samples)
            if source == "entropy"
            else ByVerifier()
            if source == "verifier"
            else BySelf()
        )
        self._model = attempts.task.models[0]
        self._latest: Attempt | None = None
        self._views: list[View] = []
        self._insight: Insight | None = None
        self._faulted = False  # whether reviewers found the standing answer wrong

    async def answer(
        self, prompt: str, model: Model, action: str, temperature: float | None
    ) -> Attempt | None:
        self._model = model
        if isinstance(self._support, ByEntropy):
            self._support.prompt, self._support.model = prompt, model
        number = len(self.rounds) + 1
        return await self._attempts.answer(prompt, model, action, temperature, round=number)

    async def assess(self, latest: Attempt) -> str | None:
        """Weigh the student's answer, and give a reason to stop or None."""
        before, self._latest = self.standing, latest
        record: dict[str, Any] = {
            "round": latest.round,
            "model": latest.model,
            "answer": latest.text,
            "passed": None if latest.verdict is None else latest.verdict.passed,
            "feedback": "" if latest.verdict is None else latest.verdict.feedback,
            "advisers": {each.expert: each.tokens for each in self._views},
            **dict.fromkeys(("confidence", "entropy", "allowed", "decision", "insight")),
            "views": [],
        }
        self.rounds.append(record)
        self.standing = now = await self._support.weigh(latest, before, self._faulted)
        self._faulted &= before is not None and now.answer is before.answer
        allowed = self._rules.rounds_allowed(self._error_rate, now.confidence or 0)
        reason = self._reason_to_stop(now, before, allowed)
        record |= {"confidence": now.confidence, "entropy": now.entropy, "allowed": allowed}
        self._decide(reason, now, allowed)
        return reason

    async def review(self, shown: list[Attempt]) -> str | None:
        """The next prompt, or None to stop. With nothing `shown`, the student starts afresh."""
        latest, attempts = self._latest, self._attempts
        if latest is None:
            return attempts.task.question
        record = self.rounds[-1]
        if not record["views"]:  # otherwise the last revision failed, and the advice still holds
            experts = await self._choose(len(self.rounds))
            self._views, self._insight = await convene(attempts, experts, latest, self._model)
            record["views"] = list(map(asdict, self._views))
            record["insight"] = self._insight and self._insight.model_dump()
        insight = self._insight
        if insight and self.standing and self.standing.answer is latest:
            self._faulted = insight.correctness in ("incorrect", "partial")
        accepted = insight and insight.action == "accept" and latest.verdict is None
        if accepted and len(self.rounds) >= self._rules.min_rounds:
            record["decision"] = "accepted"
            log(f"Round {len(self.rounds)}: stopping, because the panel accepts the answer.")
            return None
        advice = (insight and insight.feedback) or "\n".join(each.text for each in self._views)
        parts = [headed("Your earlier answer", latest.text) if shown else "", faults_of(latest)]
        parts.append(headed("The advice of a panel that reviewed it", advice or "None was given."))
        return attempts.render(REVISE, material="\n\n".join(filter(None, parts)))

    def escalates(self) -> bool:
        """Whether the next model takes over. Each `escalate` is used once."""
        asked = self._insight is not None and self._insight.action == "escalate"
        moves = asked and self._model is not self._attempts.task.models[-1]
        if moves and self.rounds[-1]["decision"] != "escalate":
            self.rounds[-1]["decision"] = "escalate"
            log(f"Round {len(self.rounds)}: escalating to the next model.")
            return True
        return False

    def _reason_to_stop(self, now: Standing, before: Standing | None, allowed: int) -> str | None:
        number, verdict = len(self.rounds), now.answer.verdict
        if verdict:
            return "passed"
        if number >= self._rules.min_rounds and verdict is None:
            if (now.confidence or 0) >= self._rules.tau:
                return "confident"
            *earlier_answers, latest = (each["answer"] for each in self.rounds)
            if now.confidence is None and latest in earlier_answers:
                return "unchanged"
            if now.entropy is not None and now.entropy <= LOW_ENTROPY:
                return "low_entropy"
            earlier = before.entropy if before else None
            if now.entropy is not None and earlier is not None and now.entropy >= earlier:
                return "entropy_stalled"
        return "max_rounds" if number >= allowed else None

    def _decide(self, reason: str | None, now: Standing, allowed: int) -> None:
        number, rules = len(self.rounds), self._rules
        self.rounds[-1]["decision"] = reason or "continue"
        rated = (
            "no stated confidence" if now.confidence is None else f"confidence {now.confidence:.2f}"
        )
        rated += "" if now.entropy is None else f", entropy {now.entropy:.2f}"
        if reason:
            why = f"stopping ({reason.replace('_', ' ')})"
        elif now.answer.verdict is not None:
            why = "going on, because the check fails"
        elif number < rules.min_rounds:
            why = f"going on, to at least {rules.min_rounds} rounds"
        elif now.confidence is None:
            why = "going on, because the answer is still changing"
        else:
            why = f"going on, because that is under {rules.tau:g}"
        stands = f"round {now.answer.round}'s answer stands"
        log(f"Round {number} of up to {max(allowed, number)}: {stands}, with {rated}; {why}.")
