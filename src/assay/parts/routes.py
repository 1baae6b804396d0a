"""A second route to a number: the model writes a calculation, blind, and Assay works it out.

It goes wrong in other ways than a worked answer does, so agreement between the two means more than
agreement between two samples, and it takes fewer tokens.
"""

import re
import sys
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Literal

from assay.answers.base import Reading, Same
from assay.confidence.clusters import Comparer
from assay.core.calculator import NotArithmetic, calculate, written
from assay.core.describe import one_line
from assay.core.errors import UsageError
from assay.core.fences import extract_python
from assay.core.generation import Generation
from assay.core.keys import masked
from assay.core.model import Model
from assay.core.prompt import Prompt
from assay.core.task import Attempt, Task
from assay.kernel.agent import agent
from assay.kernel.scope import current_scope
from assay.kernel.step import journaled
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import assessed
from assay.verifiers.asserts import SANDBOX
from assay.verifiers.files import Project
from assay.verifiers.sandbox import is_isolated, run_confined

# A "calculation" is worked out by Assay's calculator. A "program" is run, in the sandbox.
Route = Literal["calculation", "program"]

CALCULATION = Prompt(
    "route.calculation",
    """{question}

Solve this with a short Python program: one line for each step, with a well-named variable, and no \
functions or loops. Print only the final answer. Reply with the code alone.""",
    since=2,
)
PROGRAM = Prompt(
    "route.program",
    """{question}

Solve this with a short Python program, with a well-named variable for each step. Print only the \
final answer. Reply with the code alone.""",
    since=2,
)
ROUTE_PROMPTS = (CALCULATION, PROGRAM)
RESULT_CHARS = 200
UNROUNDED_PLACES = 6

_NUMBER = re.compile(r"[$€£¥]?(?P<number>-?\d[\d,]{0,40}(?:\.(?P<places>\d{1,40}))?)\D*")


class RoundingComparer(Comparer):
    """A worked answer is often rounded, where a calculation gives every decimal place."""

    async def same(self, first: Reading, second: Reading) -> Same:
        numbers = [_NUMBER.fullmatch(each.short or "") for each in (first, second)]
        if numbers[0] and numbers[1]:
            short, long = sorted((numbers[0], numbers[1]), key=lambda it: len(it["places"] or ""))
            gap = abs(_amount(short) - _amount(long))
            places = len(short["places"] or "") or UNROUNDED_PLACES  # 8 is no rounding of 8.33
            if len(long["places"] or "") >= UNROUNDED_PLACES and 2 * gap * 10**places <= 1:
                return True
        return await super().same(first, second)


def _amount(found: re.Match[str]) -> Fraction:
    return Fraction(found["number"].replace(",", ""))


def require_short_answer(task: Task) -> None:
    if task.labels or task.schema or task.key or task.kind == "code":
        raise UsageError("A second route gives a short answer, so not a label, a record or code.")


async def by_second_route(
    attempts: AttemptLog,
    route: Route,
    model: Model,
    round: int | None = None,
    prompt: Prompt | None = None,
) -> Attempt | None:
    """The code and its result, as an answer. If there is no result, the history says why."""
    task = attempts.task
    question = "\n\n".join([*(each.text for each in task.recalled.passages), task.question])
    asking = agent(
        attempts.render(
            prompt or (PROGRAM if route == "program" else CALCULATION), question=question
        ),
        model=model,
        label=route,
        instructions=task.instructions,
        **task.given(Generation),
    )
    if (reply := await attempts.trying(asking, model, "route", label=route, round=round)) is None:
        return None
    code = extract_python(reply).strip()
    result, fault = await _run(code) if route == "program" else _calculated(code)
    made = Attempt(model=model.name, text=reply, action="route", label=route, round=round)
    if fault:
        attempts.history.append(replace(made, error=f"The {route} has no result: {fault}."))
        return None
    text = f"```python\n{code}\n```\nAnswer: {result}"
    return attempts.with_answer(await assessed(task, replace(made, text=text)))


def warn_unless_isolated() -> None:
    if not is_isolated(SANDBOX):
        current_scope("A program").run.warn_once(
            "Without bubblewrap, the model's programs can write to your files and use the network."
        )


def _calculated(code: str) -> tuple[str, str]:
    """Its result, or else why it has none."""
    if not re.search(r"[-+*/=(]", code.lstrip("-")):
        return "", "it calculates nothing"
    try:
        return written(calculate(code)), ""
    except NotArithmetic as why:
        return "", str(why)


async def _run(code: str) -> tuple[str, str]:
    """The last line that it prints, or else why there is none."""

    async def run() -> dict[str, str]:
        with tempfile.TemporaryDirectory() as empty:
            source, project = code.encode(errors="replace"), Project(Path(empty))
            ended = await run_confined(SANDBOX, [sys.executable, "-"], project, stdin=source)
        last = one_line(masked(ended.output).strip().rpartition("\n")[2], RESULT_CHARS)
        if ended.stopped or ended.code or not last:
            said = f"it failed with {last}" if last else "it printed nothing"
            return {"result": "", "fault": f"it {ended.stopped}" if ended.stopped else said}
        return {"result": last, "fault": ""}

    warn_unless_isolated()
    found = await journaled(current_scope("A program"), "program", {"code": code}, run)
    return found["result"], found["fault"]
