"""Turn a mistake and its verified fix into a lesson, and tell when two lessons are one."""

import time

from pydantic import BaseModel

from assay.core.condense import condense
from assay.core.digest import digest_of
from assay.core.errors import BudgetExhausted, ModelError
from assay.core.log import logger
from assay.core.prompt import Prompt, language_line
from assay.core.task import Task
from assay.kernel.agent import agent
from assay.memory import terms
from assay.memory.case import Case, Try
from assay.memory.entries import Example, Lesson
from assay.memory.sameness import spelling

DISTIL = Prompt(
    "memory.distil",
    """Question: {question}

A wrong answer:
{wrong}

{feedback}

The verified right answer:
{right}

Draw a lesson that would help with similar questions. In one short sentence each, give: the topic; \
the pattern of such questions; the type of error; the problem that the wrong answer solved \
instead; the correction to make next time; and an angle to think from.""",
)

MAX_LISTED = 5
SENTENCE_CHARS = 300
QUOTE_CHARS = 600


# The model's account of a mistake. A docstring here would be sent to the model.
class Distilled(BaseModel):
    topic: str
    pattern: str
    error_type: str
    solved_instead: str
    correction: str
    angle: str


async def distil(task: Task, case: Case, wrong: Try, right: str) -> Distilled | None:
    """One call. If it fails, the mistake and its fix are still a lesson as they stand."""
    shown = {"wrong": wrong.text, "feedback": wrong.feedback, "right": right}
    prompt = DISTIL.render(task.prompts, question=case.question, **shown)
    try:
        found: Distilled = await agent(
            f"{prompt}\n{language_line(case.question)}",
            schema=Distilled,
            model=task.models[0],
            label="lesson",
            max_attempts=1,
            max_tokens=task.max_tokens,
        )
    except (ModelError, BudgetExhausted) as error:
        logger.warning("The lesson is kept as a bare example: %s", error)
        return None
    return found


def lesson_from(case: Case, wrong: Try, right: str, distilled: Distilled | None) -> Lesson:
    said = {name: text.strip()[:SENTENCE_CHARS] for name, text in distilled or ()}
    example = Example(
        case=case.key,
        question=case.question,
        wrong=condense(wrong.text, QUOTE_CHARS),
        feedback=condense(wrong.feedback, QUOTE_CHARS),
        right=condense(right, QUOTE_CHARS),
        solved_instead=said.get("solved_instead", ""),
        files=case.files,
        own_text=case.own_text,
    )
    return Lesson(
        id=digest_of(case.key)[:16],
        question_type=case.kind,
        topic=said.get("topic", ""),
        pattern=said.get("pattern", ""),
        error_type=said.get("error_type", ""),
        examples=[example],
        strategies=list(filter(None, [said.get("correction")])),
        angles=list(filter(None, [said.get("angle")])),
    )


def is_same_lesson(old: Lesson, new: Lesson) -> bool:
    """Whether `new`, which has one example, adds to `old`.

    It does if it has the same question, much the same one with the same answer, or the same error
    on the same pattern. No other question's example is pushed out to make room.
    """
    (example,) = new.examples
    if old.question_type != new.question_type:
        return False
    if any(_is_same_question(each, example) for each in old.examples):
        return True
    if len(old.examples) >= MAX_LISTED:
        return False
    if any(
        (each.files, each.right) == (example.files, example.right)
        and _likeness(each.cue, example.cue) >= 0.75
        for each in old.examples
    ):
        return True
    patterns = (f"{each.topic} {each.pattern}" for each in (old, new))
    return _likeness(old.error_type, new.error_type) >= 0.5 and _likeness(*patterns) >= 0.5


def merged(old: Lesson, new: Lesson) -> Lesson:
    """Small edits: what is new is added, and the oldest of each list makes room."""

    def joined(earlier: list[str], later: list[str]) -> list[str]:
        fresh = [each for each in later if all(_likeness(each, known) < 0.75 for known in earlier)]
        return [*earlier, *fresh][-MAX_LISTED:]

    others = [it for it in old.examples if not _is_same_question(it, new.examples[0])]
    named = {n: getattr(old, n) or getattr(new, n) for n in ("topic", "pattern", "error_type")}
    return old.model_copy(
        update={
            **named,
            "examples": [*others, *new.examples],
            "strategies": joined(old.strategies, new.strategies),
            "angles": joined(old.angles, new.angles),
            "updated_at": time.time(),
        }
    )


def _is_same_question(first: Example, second: Example) -> bool:
    """A long template is kept only in part, which may leave out all that differs."""
    own_texts = {spelling(each.own_text) for each in (first, second)} - {""}
    is_same = spelling(first.question) == spelling(second.question) and len(own_texts) < 2
    return is_same and first.files == second.files


def _likeness(first: str, second: str) -> float:
    one, other = terms.subject_words(first), terms.subject_words(second)
    if not one | other:  # such as a bare sum
        return float(bool(first) and terms.canonical(first) == terms.canonical(second))
    return len(one & other) / len(one | other)
