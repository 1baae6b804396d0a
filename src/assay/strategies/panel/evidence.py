"""Views that rest on evidence: sums, verified examples, a quotation and a counter-example."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from assay.answers.choose import answer_type
from assay.core.describe import one_line
from assay.core.errors import UsageError
from assay.core.fences import extract_python
from assay.core.generation import Generation
from assay.core.prompt import Prompt
from assay.core.task import Attempt, Task
from assay.kernel.agent import agent
from assay.kernel.scope import Meter, current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import assessed
from assay.parts.grounding import declines, passages_of, support_for
from assay.parts.routes import warn_unless_isolated
from assay.strategies.panel.sums import stated_sums
from assay.strategies.panel.support import Standing, StudentTurn, Weighing
from assay.strategies.panel.view import Basis, Finding, View, finding_of
from assay.verifiers import asserts

COUNTER_EXAMPLE = Prompt(
    "panel.counter-example",
    """{question}

A student wrote this:
```python
{answer}
```

Try to show that it is wrong. Write up to three assert statements for edge cases that the question \
covers, with the results that the question calls for. Reply with the asserts alone.""",
    since=2,
)
SUMS_SHOWN = 3


def sums_view(answer: Attempt) -> list[View]:
    """Right sums do not show that the right ones were done, so they are no finding."""
    if not (sums := list(stated_sums(answer.text))):
        return []
    wrong = [str(each) for each in sums if not each.is_right][:SUMS_SHOWN]
    text = " ".join(wrong) or f"The sums that were recomputed ({len(sums)}) are right."
    return [View("logic-analyst", text, basis="sums", finding="disagrees" if wrong else None)]


async def examples_view(task: Task, answer: Attempt) -> list[View]:
    """Another question's answer says something of this one only if answers are labels."""
    examples = [it for it in task.recalled.examples if it.of_this_task and it.alike]
    same = [each for each in examples if each.same]
    if len(same) != 1 and not (task.labels and examples and not same):
        return []
    answers, nearest = answer_type(task), examples[0]
    agrees = await answers.same(answers.read(answer.text), answers.read(nearest.answer))
    case = "This very case" if same else f"The most similar case, {one_line(nearest.text, 300)!r},"
    text = f"{case} has the verified answer: {nearest.answer}"
    return [View("concept-analogist", text, basis="examples", finding=finding_of(agrees))]


async def quotation_view(attempts: AttemptLog, answer: Attempt) -> list[View]:
    task = attempts.task
    if task.kind in ("math", "code") or declines(task, answer.text):
        return []
    if not (passages := await passages_of(task)):
        return []
    scope, meter, before = current_scope("panel"), Meter(), attempts.failure
    with scope.nested(meters=(*scope.meters, meter)):
        support = await support_for(attempts, answer.text, passages, label="authority")
    if attempts.failure is not before:
        return [View("authority", "", basis="quotation", error=str(attempts.failure))]
    quotes = [f'{each.place} says: "{each.quote}"' for each in support.sources or support.denied]
    agrees = bool(support.sources) if quotes else None
    text = " ".join(filter(None, [support.why, *quotes]))
    return [View("authority", text, {}, tokens_of(meter), "quotation", finding_of(agrees))]


def tokens_of(meter: Meter) -> int:
    return meter.usage.input_tokens + meter.usage.output_tokens


class CounterExample:
    """The questioner's asserts, written once and then run on each answer, in the sandbox."""

    def __init__(self, attempts: AttemptLog) -> None:
        self._attempts = attempts
        self._source: str | None = None

    async def view_of(self, turn: StudentTurn) -> list[View]:
        attempts, scope, meter = self._attempts, current_scope("panel"), Meter()
        view = View("questioner", "", basis="counter-example")
        if self._source is None:
            prompt = attempts.render(COUNTER_EXAMPLE, answer=turn.answer.text)
            options = attempts.task.given(Generation)
            asking = agent(prompt, model=turn.model, label="questioner", **options)
            place = {"label": "questioner", "round": turn.answer.round}
            with scope.nested(meters=(*scope.meters, meter)):
                reply = await attempts.trying(asking, turn.model, "expert", **place)
            if reply is None:
                return [replace(view, error=str(attempts.failure))]
            self._source = extract_python(reply)
            said = Attempt(model=turn.model.name, text=reply, action="expert", label="questioner")
            attempts.history.append(replace(said, round=turn.answer.round))
        warn_unless_isolated()
        try:
            verdict = await asserts(self._source).verify(turn.answer.text)
        except UsageError as error:
            self._source = None
            return [replace(view, error=str(error), tokens=tokens_of(meter))]
        text = f"These pass:\n{self._source}" if verdict else f"This fails:\n{verdict.feedback}"
        return [
            replace(view, text=text, tokens=tokens_of(meter), finding=finding_of(bool(verdict)))
        ]


class ByEvidence:
    """Evidence first. An answer that it supports stands, and one that it is against gives way.

    Only where it does not agree is the answer weighed in the `other` way, which may cost samples.
    `experts` names those that take part.
    """

    def __init__(
        self, attempts: AttemptLog, other: Weighing, experts: Collection[str], runs_code: bool
    ) -> None:
        self._attempts, self._other, self._experts = attempts, other, experts
        tries_code = runs_code and attempts.task.kind == "code" and "questioner" in experts
        self._counter_example = CounterExample(attempts) if tries_code else None
        self._others_standing: Standing | None = None
        self._faulted: list[tuple[Attempt, list[View]]] = []
        self._best_unfaulted: Standing | None = None
        self._supported: Standing | None = None

    async def weigh(self, turn: StudentTurn, before: Standing | None) -> Standing:
        await self._gather(turn)
        latest, findings = turn.answer, {it.basis: it.finding for it in turn.evidence if it.finding}
        if supported := await self._supported_answer(latest, findings):
            self._supported = supported
            return supported
        if against := [each for each in turn.evidence if each.finding == "disagrees"]:
            self._faulted.append((latest, against))
        now = self._others_standing = await self._other.weigh(turn, self._others_standing)
        if now.source == "evidence":
            return now
        return await self._under_findings(now, latest, "disagrees" if against else None)

    async def _gather(self, turn: StudentTurn) -> None:
        """What is free comes first, and may make a call needless."""
        attempts, experts, answer, views = self._attempts, self._experts, turn.answer, turn.evidence
        if "logic-analyst" in experts and attempts.task.kind != "code":
            views += sums_view(answer)
        if "concept-analogist" in experts:
            views += await examples_view(attempts.task, answer)
        if any(each.finding for each in views if each.basis == "sums"):
            return
        if "authority" in experts:  # even beside an example, which may be older than the notes
            views += await quotation_view(attempts, answer)
        if self._counter_example and not any(each.finding for each in views):
            views += await self._counter_example.view_of(turn)

    async def _supported_answer(
        self, latest: Attempt, findings: Mapping[Basis, Finding]
    ) -> Standing | None:
        """A quotation outranks an example, and an example of this very question the student."""
        task, said = self._attempts.task, list(findings.values())
        certain = next((each for each in task.recalled.examples if each.same), None)
        if set(said) == {"agrees"} or findings.get("quotation") == "agrees":
            answer, confidence = latest, said.count("agrees") / len(said)
        elif not certain or "examples" not in findings or await passages_of(task):
            return None
        elif findings["examples"] == "agrees":
            answer, confidence = latest, 1.0
        else:
            verified = Attempt(model="memory", text=certain.answer, action="example")
            answer, confidence = self._attempts.with_answer(await assessed(task, verified)), 1.0
        return Standing(
            answer=answer,
            confidence=confidence,
            source="evidence",
            latest_confidence=confidence if answer is latest else 0.0,
            latest_stands=answer is latest,
            finding="agrees",
            settled="confirmed",
        )

    async def _under_findings(
        self, now: Standing, latest: Attempt, own: Finding | None
    ) -> Standing:
        """Evidence against an answer halves the confidence in it."""
        if own:
            now = replace(now, latest_confidence=_halved(now.latest_confidence))
        elif not self._best_unfaulted or (now.latest_confidence or 0) > (
            self._best_unfaulted.latest_confidence or 0
        ):
            self._best_unfaulted = replace(now, answer=latest)
        if better := self._supported:
            own_confidence = now.latest_confidence
            return replace(better, latest_confidence=own_confidence, latest_stands=False)
        if not await self._is_faulted(now.answer):
            return now
        if (better := self._best_unfaulted) and not await self._is_faulted(better.answer):
            stands = better.answer is latest
            return replace(
                now, answer=better.answer, confidence=better.latest_confidence, latest_stands=stands
            )
        return replace(now, confidence=_halved(now.confidence), finding="disagrees")

    async def _is_faulted(self, answer: Attempt) -> bool:
        """A wrong sum counts against one reply, and other evidence against all with its answer."""
        answers = answer_type(self._attempts.task)
        for faulted, against in self._faulted:
            if faulted.text == answer.text:
                return True
            is_of_answer = any(each.basis != "sums" for each in against)
            if is_of_answer and await answers.same(
                answers.read(faulted.text), answers.read(answer.text)
            ):
                return True
        return False


def _halved(confidence: float | None) -> float | None:
    return confidence and confidence / 2
