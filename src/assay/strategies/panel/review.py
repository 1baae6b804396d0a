"""One round of review: experts give their views, and the insight agent merges them.

Each is asked for typed fields. A reply that does not parse is kept as plain text.
"""

from typing import Any, Literal

from pydantic import BaseModel, Field

from assay.core.describe import as_lines
from assay.core.errors import InvalidOutput
from assay.core.expert import Expert
from assay.core.generation import Generation
from assay.core.model import Model
from assay.core.prompt import Prompt, headed, language_line
from assay.core.task import Attempt
from assay.kernel.agent import agent
from assay.kernel.scope import Meter, current_scope
from assay.kernel.step import build_on_failures
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import faults_of
from assay.parts.options import model_named
from assay.strategies.panel.view import View

EXPERT = Prompt(
    "panel.expert",
    """Question: {question}

{material}

You are the {name} on a panel that reviews the student's answer. Look for {looks_for}. Do not \
copy the text above: say what you think of it, in one short sentence for each point.""",
)
INSIGHT = Prompt(
    "panel.insight",
    """Question: {question}

{material}

Merge the reviews, briefly and in your own words. Note where they conflict, and where they \
complement each other. As feedback, tell the student in two or three sentences what to change. \
Rate the answer's quality from 0 to 1, say whether it is correct, and choose to accept it, refine \
it, or escalate it to a stronger student.""",
)

_FIELDS = {
    "text": {"type": "string"},
    "list": {"type": "array", "items": {"type": "string"}, "maxItems": 2},
    "score": {"type": "number", "minimum": 0, "maximum": 1},
}


# The experts' reviews, merged. A docstring here would be sent to the model.
class Insight(BaseModel):
    conflicts: list[str] = Field(max_length=2)
    complementary: list[str] = Field(max_length=2)
    feedback: str
    quality: float | None = Field(ge=0, le=1)
    correctness: Literal["correct", "partial", "incorrect", "uncertain"]
    action: Literal["accept", "refine", "escalate"]

    @classmethod
    def unparsed(cls, text: str) -> "Insight":
        return cls(
            conflicts=[],
            complementary=[],
            feedback=text,
            quality=None,
            correctness="uncertain",
            action="refine",
        )

    @classmethod
    def of_evidence(cls, against: list[View], escalate: bool) -> "Insight":
        """It takes no call to say that the evidence disagrees."""
        is_certain = any(each.basis == "sums" for each in against)
        return cls(
            conflicts=[],
            complementary=[],
            feedback="\n".join(each.text for each in against),
            quality=None,
            correctness="incorrect" if is_certain else "uncertain",
            action="escalate" if escalate else "refine",
        )

    def under(self, against: list[View]) -> "Insight":
        """No opinion can accept an answer that evidence is against. The evidence comes first."""
        if not against:
            return self
        firm = Insight.of_evidence(against, escalate=self.action == "escalate")
        agrees = self.action != "accept" and self.correctness != "correct"
        return self.model_copy(
            update={
                "feedback": f"{firm.feedback}\n{self.feedback * agrees}".strip(),
                "correctness": self.correctness if agrees else firm.correctness,
                "action": firm.action,
            }
        )


async def convene(
    attempts: AttemptLog, experts: list[Expert], answer: Attempt, model: Model, evidence: list[View]
) -> tuple[list[View], Insight | None]:
    """The experts' opinions, failed ones too, and their insight. They are shown the `evidence`."""
    views: list[View] = []

    def heard() -> list[View]:
        return [each for each in views if not each.error]

    async def ask(branch: AttemptLog, expert: Expert) -> View:
        others = [*evidence, *(heard() if expert.listens else [])]
        view = await view_of(branch, expert, answer, model, others)
        return view or View(expert.name, "", error=str(branch.failure))

    for listens in (False, True):
        speaking = [each for each in experts if each.listens == listens]
        views = views + [view for view in await attempts.each(ask, speaking) if view]
    if not heard():
        return views, None
    prompt = attempts.render(INSIGHT, material=_material(answer, [*evidence, *heard()]))
    schema = Insight.model_json_schema()
    if not (merged := await _typed(attempts, prompt, schema, model, "insight", answer.round)):
        return [*views, View("insight agent", "", error=str(attempts.failure))], None
    if not merged.fields:
        return views, Insight.unparsed(merged.text)
    feedback = _without_echoes(merged.fields["feedback"], prompt)
    return views, Insight(**merged.fields | {"feedback": feedback})


async def view_of(
    attempts: AttemptLog, expert: Expert, answer: Attempt, model: Model, others: list[View]
) -> View | None:
    about = {"name": expert.name.replace("-", " "), "looks_for": expert.looks_for}
    prompt = attempts.render(EXPERT, material=_material(answer, others), **about)
    fields = {name: _FIELDS[kind] for name, kind in expert.returns.items()}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    chosen = model_named(expert.model or model)
    return await _typed(attempts, prompt, schema, chosen, expert.name, answer.round, "expert")


async def _typed(
    attempts: AttemptLog,
    prompt: str,
    schema: dict[str, Any],
    model: Model,
    name: str,
    round: int | None,
    action: str = "insight",
) -> View | None:
    task, scope, meter = attempts.task, current_scope("panel"), Meter()

    async def ask() -> tuple[dict[str, Any], str]:
        try:
            fields = await agent(
                f"{prompt}\n{language_line(task.question)}",
                schema=schema | {"additionalProperties": False},
                model=model,
                label=name,
                max_attempts=1,
                **task.given(Generation),
            )
        except InvalidOutput as error:
            build_on_failures(current_scope("panel"))  # it has served, so a resume must keep it
            return {}, error.text.strip()
        # A small model copies from its prompt, and the next reader would copy that in turn.
        own = {key: _without_echoes(value, prompt) for key, value in fields.items()}
        return fields, as_lines(own) or "Nothing to add."

    with scope.nested(meters=(*scope.meters, meter)):
        said = await attempts.trying(ask(), model, action, label=name, round=round)
    if said is None:
        return None
    fields, text = said
    attempts.history.append(
        Attempt(model=model.name, text=text, action=action, label=name, round=round)
    )
    return View(name, text, fields, meter.usage.input_tokens + meter.usage.output_tokens)


def _without_echoes(value: Any, prompt: str) -> Any:
    if isinstance(value, list):
        return [each for each in dict.fromkeys(value) if _without_echoes(each, prompt)]
    is_long = isinstance(value, str) and len(value) > 40
    return "" if is_long and " ".join(value.split()) in " ".join(prompt.split()) else value


def _material(answer: Attempt, views: list[View]) -> str:
    parts = [headed("The student's answer", answer.text), faults_of(answer)]
    for each in views:
        sort = (
            "The review by" if each.basis == "opinion" else "Evidence, which outranks opinion, from"
        )
        parts.append(headed(f"{sort} the {each.expert}", each.text))
    return "\n\n".join(filter(None, parts))
