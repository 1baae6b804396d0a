"""The panel's working memory for one task, and the steps of a round that read and change it."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from typing import Any

from assay.core.expert import Expert
from assay.core.model import Model
from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt
from assay.kernel.context import log
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import faults_of
from assay.parts.loop import afresh
from assay.strategies.panel.review import Insight, convene
from assay.strategies.panel.stopping import StopRules
from assay.strategies.panel.support import Standing, StudentTurn, Weighing
from assay.strategies.panel.view import View

REVISE = Prompt(
    "panel.revise",
    """{material}

The advice may be mistaken, so check it. Keep what was right, and give only your new answer, in \
full, to this question: {question}""",
)
REREAD = Prompt(
    "panel.reread",
    """{question}

This question is easy to misread. Go through it one sentence at a time: quote the sentence, say \
exactly what it means, and work out what follows from it. Then check that you answer what is \
asked.""",
    since=2,
)


class WorkingMemory:
    """The panel's state for one task. `rounds` is the record of each round so far, as data.

    `choose` picks the experts who give opinions in a round. Where a second route is in use, they
    speak only if the user `wants_opinions`.
    """

    def __init__(
        self,
        attempts: AttemptLog,
        rules: StopRules,
        weighing: Weighing,
        choose: Callable[[int], Awaitable[list[Expert]]],
        wants_opinions: bool,
    ) -> None:
        self.rounds: list[dict[str, Any]] = []
        self.standing: Standing | None = None
        self._attempts, self._rules, self._weighing = attempts, rules, weighing
        self._choose, self._wants_opinions = choose, wants_opinions
        self._model, self._prompt = attempts.task.models[0], ""
        self._latest: Attempt | None = None
        self._evidence: list[View] = []
        self._opinions: list[View] = []
        self._insight: Insight | None = None
        self._reviewed = self._blind_tries = 0
        self._is_blind = True
        self._faulted = False  # whether reviewers found the standing answer wrong

    async def answer(
        self, prompt: str, model: Model, action: str, temperature: float | None
    ) -> Attempt | None:
        self._model, self._prompt, number = model, prompt, len(self.rounds) + 1
        action = "restart" if self._is_blind and self.rounds else action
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
            "advisers": {each.expert: each.tokens for each in self._opinions},
            **dict.fromkeys(("confidence", "entropy", "allowed", "decision", "insight", "stands")),
            "views": [],
        }
        self.rounds.append(record)
        self._evidence = evidence = list[View]()
        turn = StudentTurn(
            latest, self._prompt, self._model, self._is_blind, self._faulted, evidence
        )
        try:
            self.standing = now = await self._weighing.weigh(turn, before)
        finally:
            record["views"] = list(map(asdict, evidence))
        self._faulted &= before is not None and now.answer is before.answer
        reason = self._rules.reason(now, before, [each["answer"] for each in self.rounds])
        record |= {"confidence": now.latest_confidence, "stands": now.latest_stands}
        record |= {"entropy": now.entropy, "allowed": self._rules.allowed(now)}
        record["decision"] = reason or "continue"
        for each in evidence:
            log(str(each))
        log(self._rules.in_words(reason, now, len(self.rounds)))
        return reason

    async def review(self, shown: list[Attempt]) -> str | None:
        """The next prompt, or None to stop. With nothing `shown`, the student starts afresh."""
        latest, attempts, now = self._latest, self._attempts, self.standing
        if latest is None or now is None:
            return attempts.task.question
        evidence = [each for each in self._evidence if each.finding]
        has_opinions = self._wants_opinions or now.source != "evidence" or now.finding == "agrees"
        if self._reviewed < len(self.rounds):  # or the last revision failed, and the advice holds
            await self._hear(latest, evidence, has_opinions)
        insight = self._insight
        if insight and now.answer is latest:
            self._faulted = insight.correctness in ("incorrect", "partial")
        accepted = insight and insight.action == "accept" and latest.verdict is None
        if accepted and len(self.rounds) >= self._rules.parameters.min_rounds:
            self._accept(latest, now)
            return None
        can_mend = has_opinions or any(each.basis == "sums" for each in evidence)
        self._is_blind = now.source == "evidence" and not (shown and can_mend)
        if self._is_blind:
            self._blind_tries += 1
            first = self._blind_tries == 1
            return attempts.render(REREAD) if first else afresh(attempts, self._blind_tries - 1)
        advice = (insight and insight.feedback) or "\n".join(each.text for each in self._opinions)
        parts = [headed("Your earlier answer", latest.text) if shown else "", faults_of(latest)]
        parts.append(headed("The advice of a panel that reviewed it", advice or "None was given."))
        return attempts.render(REVISE, material="\n\n".join(filter(None, parts)))

    def record_the_end(self) -> None:
        """If the provider ended the work, the last round names the member that it failed."""
        views = self.rounds[-1]["views"] if self.rounds else []
        known = {each["error"] for each in views}
        for each in self._attempts.history:
            is_a_members = each.action in ("expert", "insight", "route")
            if (
                each.error
                and is_a_members
                and each.round == len(self.rounds)
                and each.error not in known
            ):
                views.append(asdict(View(each.label or each.action, "", error=each.error)))

    def escalates(self) -> bool:
        """Whether the next model takes over. Each `escalate` is used once."""
        asked = self._insight is not None and self._insight.action == "escalate"
        if asked and self._has_next_model and self.rounds[-1]["decision"] != "escalate":
            self.rounds[-1]["decision"] = "escalate"
            log(f"Round {len(self.rounds)}: escalating to the next model.")
            return True
        return False

    @property
    def _has_next_model(self) -> bool:
        return self._model is not self._attempts.task.models[-1]

    async def _hear(self, latest: Attempt, evidence: list[View], has_opinions: bool) -> None:
        record, against = self.rounds[-1], [it for it in evidence if it.finding == "disagrees"]
        views, insight = list[View](), None
        if has_opinions:
            experts = await self._choose(len(self.rounds))
            views, insight = await convene(self._attempts, experts, latest, self._model, evidence)
        self._opinions = [each for each in views if not each.error]
        if insight:
            self._insight = insight.under(against)
        else:
            self._insight = Insight.of_evidence(against, self._has_next_model) if against else None
        for each in (it for it in views if it.error):
            log(str(each))
        record["views"] += map(asdict, views)
        record["insight"] = self._insight and self._insight.model_dump()
        self._reviewed = len(self.rounds) if self._opinions or not has_opinions else self._reviewed

    def _accept(self, latest: Attempt, now: Standing) -> None:
        """The reviewers' word outranks the student's own report, but not samples or evidence."""
        record, number = self.rounds[-1], len(self.rounds)
        if now.source == "self" and now.answer is not latest:
            now = replace(now, answer=latest, confidence=now.latest_confidence, latest_stands=True)
        self.standing, record["stands"] = now, now.latest_stands
        if now.latest_stands and now.finding != "disagrees":
            record["decision"] = "accepted"
            log(f"Round {number}: stopping, because the panel accepts the answer.")
        else:
            record["decision"] = "overruled"
            log(f"Round {number}: stopping. The panel accepts it, but samples or evidence do not.")
