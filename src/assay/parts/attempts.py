"""What strategies share: make and check one attempt, and conclude from a list of them."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from assay.answers.choose import answer_type
from assay.answers.label import LABELS, LabelAnswer
from assay.answers.record.record import RECORD
from assay.core.errors import CutOff, InvalidOutput, UsageError
from assay.core.fences import extract_code
from assay.core.first_draft import FirstDraft
from assay.core.generation import Generation
from assay.core.loose_json import dumped, on_one_line
from assay.core.model import Model
from assay.core.prompt import Prompt, is_foreign, language_line
from assay.core.task import Attempt, Kind, Outcome, Status, Task, Verdict
from assay.core.tool import Toolset, effect_of
from assay.core.usage import Charge
from assay.kernel.agent import MAX_TURNS, agent
from assay.kernel.context import log
from assay.kernel.conversation import Described
from assay.kernel.scope import Meter, current_scope
from assay.kernel.step import meter as charge_to_meters
from assay.kernel.transcript import logprobs_of
from assay.parts.edits import may_interfere, own_edits, with_edits
from assay.verifiers.base import Verifier
from assay.verifiers.shape import SchemaCheck

MATH = Prompt("format.math", 'Work step by step. End with a line "Answer: <the final answer>".')
LOGIC = Prompt("format.logic", 'Reason step by step. End with a line "Answer: <your conclusion>".')
KNOWLEDGE = Prompt("format.knowledge", 'End with a line "Answer: <the answer in a few words>".')
CODE = Prompt("format.code", "Reply with the complete code in one code block.")
CRITERIA = Prompt("format.criteria", "The answer will be judged on: {criteria}")
RATING = Prompt("format.confidence", 'Then add a line "Confidence: <0 to 100>%".')
RECALLED = Prompt("format.recalled", "{memory}\n\nUse that only where it applies.\n\n{prompt}")
ENDING = Prompt(
    "vote.ending",
    'Explain briefly, then give the answer in a few words on a last line, after "Answer:".',
)
WITH_EXAMPLES = Prompt("format.examples", "{memory}\n\nNow the new case:\n{prompt}", since=2)
TESTS = Prompt(
    "format.tests", "The answer must pass these tests:\n```python\n{tests}\n```", since=2
)
GROUNDED = Prompt(
    "format.grounded",
    'Answer only from the text above. If it does not give the answer, reply "Not stated".',
    since=2,
)
# Any strategy's answers can be asked for with these.
FORMAT_PROMPTS = (
    *(MATH, LOGIC, KNOWLEDGE, CODE, CRITERIA, RATING, RECALLED, ENDING),
    *(WITH_EXAMPLES, TESTS, GROUNDED),
)
# These count only where they are used, so that a policy that was tuned without them stands.
TYPE_PROMPTS = {"labels": LABELS, "schema": RECORD}
NO_LABEL = "The reply gives none of the labels as its answer."

_REPORT = re.compile(
    r"(?im)[*_]*(?:confidence|置信度|信心)[*_ ]*[:：][*_ ]*(\d+(?:\.\d+)?) ?(%|/ ?(\d+))?[*_. ]*$"
)
_FORMATS: dict[Kind, Prompt] = {"math": MATH, "logic": LOGIC, "knowledge": KNOWLEDGE, "code": CODE}


def shape_of(task: Task) -> str | None:
    """What the model is told about the shape of its answer. None: it is free."""
    check = task.verifier
    if (
        task.labels
        or (check and (check.hint or check.output_schema is not None))
        or task.solution_format
    ):
        return "\n\n".join(filter(None, [check.hint if check else "", task.solution_format]))
    return _FORMATS[task.kind].render(task.prompts) if task.kind in _FORMATS else None


def with_format(task: Task, prompt: str) -> str:
    """The prompt, then the shape that the answer should have. Small models heed the end most."""
    if task.labels or task.schema:
        return _preamble(task) + _with_material(task, prompt)
    criteria, shape = _criteria(task), shape_of(task)
    # Our English around a question pulls the reply into English. A bare question is left alone.
    wrapped = prompt != task.question or (is_foreign(task.question) and (criteria or shape))
    language = language_line(task.question) if wrapped and task.kind != "code" else ""
    only_sources = GROUNDED.render(task.prompts) if task.grounded else ""
    return "\n\n".join(
        filter(None, [_with_material(task, prompt), criteria, language, only_sources, shape])
    )


def _criteria(task: Task) -> str | None:
    return task.criteria and CRITERIA.render(task.prompts, criteria=task.criteria)


def _with_material(task: Task, prompt: str) -> str:
    """After what memory recalled, and before any tests that are shown."""
    if memory := task.recalled.text:
        frame = WITH_EXAMPLES if task.recalled.examples else RECALLED
        prompt = frame.render(task.prompts, memory=memory, prompt=prompt)
    if task.show_tests and isinstance(task.verifier, Verifier):
        prompt += f"\n\n{TESTS.render(task.prompts, tests=task.verifier.tests_source.strip())}"
    return prompt


def _preamble(task: Task) -> str:
    """What is the same for every label or record comes first, where a prompt cache can serve it."""
    if not (task.labels or task.schema):
        return ""
    # A model that is shown a record's schema beside its tools tends to fill it in, and call none.
    heading = "" if task.schema and task.tools else answer_type(task).heading(task.prompts)
    return "".join(f"{each}\n\n" for each in (_criteria(task), shape_of(task), heading) if each)


def has_own_check(task: Task) -> bool:
    """Whether more is verified than that a record fits its `schema`."""
    only_its_shape = task.schema and isinstance(task.verifier, SchemaCheck)
    return task.verifier is not None and not only_its_shape


def _schema_for(task: Task) -> Described | dict[str, Any] | None:
    if task.labels:
        return Described(LabelAnswer(task.labels).json_schema)
    if task.schema and not task.tools:
        return Described(task.schema.json_schema)
    return task.verifier.output_schema if task.verifier else None


async def attempt(
    task: Task,
    model: Model,
    prompt: str,
    action: str = "answer",
    temperature: float | None = None,
    max_turns: int = MAX_TURNS,
    rated: bool = False,
) -> Attempt:
    """Get one answer, with the task's tools, and put it to the verifier and the scorer.

    If `rated`, the model is asked for its confidence, which is then taken out of the reply.
    """
    draft = task._draft
    if draft and not draft.is_taken and model is task.models[0] and action in ("answer", "sample"):
        draft.is_taken = True
        return await _drafted(task, draft, action)
    async with own_edits(action):
        return with_edits(await _made(task, model, prompt, action, temperature, max_turns, rated))


async def _drafted(task: Task, draft: FirstDraft, action: str) -> Attempt:
    """The draft as this strategy's own first answer, with its cost."""
    charge_to_meters(current_scope("attempt"), Charge(usage=draft.usage))
    log(f"Starting from the one call's answer: {draft.error or draft.text}")
    if draft.error:
        raise CutOff(draft.error)
    raw = Attempt(model=task.models[0].name, text=draft.text, action=action)
    return replace(await assessed(task, raw), output_tokens=draft.usage.output_tokens or None)


async def _made(
    task: Task,
    model: Model,
    prompt: str,
    action: str,
    temperature: float | None,
    max_turns: int,
    rated: bool,
) -> Attempt:
    schema = _schema_for(task)
    rating = RATING.render(task.prompts) if rated and schema is None else ""
    scope, meter = current_scope("attempt"), Meter(steps=[])
    try:
        preamble = _preamble(task) if task.files else ""
        with scope.nested(meters=(*scope.meters, meter), preamble=preamble):
            value = await agent(
                f"{with_format(task, prompt)}\n{rating}" if rating else with_format(task, prompt),
                model=model,
                label=action,
                schema=schema,
                tools=task.tools,
                max_turns=max_turns,
                instructions=task.instructions,
                files=task.files or None,
                max_attempts=1,
                **{"temperature": temperature, **task.given(Generation)},
            )
        reply = dumped(value) if isinstance(schema, dict) else value
    except InvalidOutput as invalid:
        if schema is None:
            raise
        reply = invalid.text  # the verifier says what is wrong with it
    reply, confidence = self_report(reply) if rating else (reply, None)
    made = await assessed(
        task, Attempt(model=model.name, text=reply, action=action, confidence=confidence)
    )
    last = [each.output for each in meter.steps or () if each.kind == "model"][-1]
    tokens = meter.usage.output_tokens or None
    return replace(made, output_tokens=tokens, logprobs=logprobs_of(last))


def self_report(reply: str) -> tuple[str, float | None]:
    """The reply without its last statement of confidence, and that from 0 to 1."""
    if not (reports := list(_REPORT.finditer(reply))):
        return reply, None
    last = reports[-1]
    value = float(last[1])
    scale = (
        100
        if last[2] == "%"
        else float(last[3] or (1 if value <= 1 else 10 if value <= 10 else 100))
    )
    rest = (reply[: last.start()] + reply[last.end() :]).strip()
    return rest or reply, value / scale if 0 <= value <= scale and scale else None


async def assessed(task: Task, raw: Attempt) -> Attempt:
    """The attempt with its answer taken out of the reply, and what the checks make of that."""
    reader = task.verifier or task.scorer
    if task.labels:
        reading = LabelAnswer(task.labels).read(raw.text)
        raw = replace(raw, text=reading.text)
        if reading.found != "value":
            return replace(raw, verdict=Verdict(False, NO_LABEL))
    if reader is None:
        return replace(
            raw, text=extract_code(raw.text) if task.kind == "code" else raw.text.strip()
        )
    text = reader.extract(raw.text)
    if task.schema and answer_type(task).read(text).found == "value":
        text = on_one_line(text)
    made = replace(
        raw, text=text, verdict=await task.verifier.verify(text) if task.verifier else None
    )
    if task.scorer:
        scored = await task.scorer.verify(text)
        return replace(made, score=scored.score, critique=scored.feedback)
    return made


def faults_of(each: Attempt) -> str:
    """All that has been said against an answer."""
    if each.verdict is None or each.verdict:
        return each.critique.strip()
    return f"It failed the check. {each.verdict.feedback}\n{each.critique}".strip()


def rank(each: Attempt) -> tuple[bool, float, float]:
    """The verifier comes first, and a scorer or the judge after it."""
    nearness = 1.0 if each.verdict is None or each.verdict else each.verdict.score or 0.0
    return bool(each.verdict), nearness, -math.inf if each.score is None else each.score


def best_of(answers: list[Attempt]) -> Attempt:
    """An earlier answer stands until a later one ranks higher."""
    return max(answers, key=rank)


def best_checked(final: Attempt | None, answers: list[Attempt]) -> Attempt | None:
    """A strategy's final answer, unless the verifier prefers an earlier one."""
    return final if final and rank(final)[:2] >= rank(best_of(answers))[:2] else None


def conclude(
    task: Task, history: list[Attempt], stop_reason: str | None = None, best: Attempt | None = None
) -> Outcome:
    best = best or best_of(history)
    status: Status = (
        "answered" if best.verdict is None else "verified" if best.verdict else "failed"
    )
    reasons = {"answered": "answered", "verified": "passed", "failed": "max_attempts"}
    return Outcome(
        answer=best.text,
        short_answer=answer_type(task).read(best.text).short,
        status=status,
        stop_reason=stop_reason or reasons[status],
        history=history,
        sources=list(best.sources),
    )


async def outcome_of(task: Task, result: object) -> Outcome:
    """What a strategy returned, with its `value`. Bare text is put to the task's checks."""
    if isinstance(result, str):
        raw = Attempt(model=task.models[0].name, text=result)
        result = conclude(task, [with_edits(await assessed(task, raw))])
    if not isinstance(result, Outcome):
        raise UsageError(f"A strategy returns an Outcome or text, not {type(result).__name__}.")
    answers = answer_type(task)
    if (task.labels or task.schema) and answers.read(result.answer).found != "value":
        declines = result.status == "abstained" and not result.answer
        return replace(result, value=None, status="abstained" if declines else "failed")
    value = answers.value_of(result.answer)
    return result if value is None else replace(result, value=value)


def only_reading(
    tools: tuple[Callable[..., Any] | Toolset, ...],
) -> tuple[Callable[..., Any] | Toolset, ...]:
    return tuple(each for each in tools if callable(each) and effect_of(each) == "read")


def warn_of_side_effects(task: Task) -> None:
    if may_interfere(task.tools):
        current_scope("A strategy").run.warn_once(
            "This strategy makes several answers at once, and each may call tools that are not "
            'marked @tool(effect="read").'
        )
