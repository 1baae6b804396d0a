"""The `reflection` and `adversarial` strategies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from assay.core.errors import UsageError
from assay.core.model import Model, distinct
from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.scope import current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import best_checked
from assay.parts.options import Listed, ModelName, Text, in_turn, model_named
from assay.parts.spec import StrategySpec
from assay.parts.synthesis import SYNTHESIS_PROMPTS, synthesis_prompt

ANGLES = {
    "broad": "a generalist who weighs all the main options",
    "critical": "a sceptic who doubts the obvious answer",
    "practitioner": "a practitioner who has to make it work, on time and within budget",
    "opposing stakeholder": "someone who would bear the cost of the obvious answer, and opposes it",
}

GATHER = Prompt(
    "reflection.gather",
    """{question}

Answer from this point of view: {angle}. Take a clear position and give your reasons, in at most \
150 words.""",
)
FRAME = Prompt(
    "reflection.frame",
    """Question: {question}

{views}

What is the one trade-off or disagreement on which this question turns? Name both sides of it in \
two sentences, and do not settle it.""",
)
CRITIQUE = Prompt(
    "reflection.critique",
    """Question: {question}

{context}

{view}

Criticise that last answer, in at most four sentences: its worst error or omission, and the \
one point or figure in it that is most worth keeping.""",
)
RIVAL = Prompt(
    "adversarial.rival",
    """Question: {question}

Your opponents in a debate said the following.

{material}

Why are your opponents wrong, and what is your own complete answer to the question? Take the \
strongest route that they neglect or reject, in at most 200 words.""",
)


async def reflection(
    task: Task,
    *,
    angles: Annotated[Sequence[Text], Listed, Field(min_length=1, max_length=100)] = tuple(ANGLES),
    angle_models: Annotated[Mapping[str, ModelName] | Sequence[ModelName] | None, Listed] = None,
    frame_model: ModelName | None = None,
    critique_model: ModelName | None = None,
    synthesize_model: ModelName | None = None,
    use_access_lists: bool = False,
    rival: bool = False,
) -> Outcome:
    writers = _writers(task, angles, angle_models)
    framer = model_named(frame_model or task.models[0])
    synthesiser = model_named(synthesize_model or task.models[0])
    cast = [*task.models, *writers]
    critics = [model_named(critique_model or _other(each, cast)) for each in writers]
    opponent = _other(synthesiser, cast)
    if rival and distinct([opponent, synthesiser]) == 1:
        current_scope("reflection").run.warn_once("With one model, the rival is that same model.")
    final = None

    async def gather(branch: AttemptLog, index: int) -> Attempt | None:
        prompt = branch.render(GATHER, angle=ANGLES.get(angles[index], angles[index]))
        return await branch.answer(prompt, writers[index], "gather", label=angles[index])

    async def criticise(branch: AttemptLog, index: int) -> Attempt | None:
        others = [_shown("Another answer", view) for i, view in views.items() if i != index]
        context = "" if use_access_lists else "\n\n".join([*others, *tension])
        prompt = branch.render(
            CRITIQUE, context=context, view=_shown("The answer to criticise", views[index])
        )
        return await branch.note(prompt, critics[index], "critique", label=angles[index])

    with AttemptLog(task) as attempts:
        gathered = await attempts.each(gather, range(len(angles)))
        views = {index: view for index, view in enumerate(gathered) if view}
        if not views:
            return attempts.outcome()
        shown = [_shown("An answer", view) for view in views.values()]
        frame = await attempts.note(
            attempts.render(FRAME, views="\n\n".join(shown)), framer, "frame"
        )
        tension = [_shown("The core tension", frame)] if frame else []
        critiques = [
            _shown("A critique", each) for each in await attempts.each(criticise, views) if each
        ]

        material = [*([] if use_access_lists else shown), *tension, *critiques]
        if rival:
            prompt = attempts.render(RIVAL, material="\n\n".join(material))
            if made := await attempts.answer(prompt, opponent, "rival"):
                material.append(_shown("A rival answer", made))
        final = await attempts.answer(
            synthesis_prompt(attempts, material), synthesiser, "synthesize"
        )
        attempts.stop_reason = "answered" if final else "synthesis_failed"
    used = [*writers, framer, *critics, synthesiser, *([opponent] if rival else [])]
    return attempts.outcome(best_checked(final, attempts.answers), heterogeneous=distinct(used) > 1)


def _writers(
    task: Task,
    angles: Sequence[str],
    chosen: Mapping[str, str | Model] | Sequence[str | Model] | None,
) -> list[Model]:
    if chosen and not isinstance(chosen, Mapping):
        return [model_named(chosen[index % len(chosen)]) for index in range(len(angles))]
    named = chosen if isinstance(chosen, Mapping) else {}
    if unknown := [angle for angle in named if angle not in angles]:
        raise UsageError(f"angle_models names {unknown[0]!r}, which is not among {list(angles)}.")
    return [model_named(named.get(angle, in_turn(task, i))) for i, angle in enumerate(angles)]


def _other(model: Model, cast: list[Model]) -> Model:
    """The next model in the cast that is not this one, if there is any."""
    start = cast.index(model) if model in cast else 0
    return next((m for m in cast[start:] + cast[:start] if distinct([m, model]) > 1), model)


def _shown(heading: str, entry: Attempt) -> str:
    return headed(f"{heading} ({entry.label})" if entry.label else heading, entry.text)


SPEC = StrategySpec(
    reflection,
    does="answer from several angles, frame their tension, critique each, and synthesise.",
    adds="other models' views and criticism, if there is a roster; with one, only other angles.",
    costs="two calls for each angle and two more, so 10.",
    calls=lambda task, angles, rival, **_: (2 * len(angles) + 2 + rival,) * 2,
    prompts=(GATHER, FRAME, CRITIQUE, RIVAL, *SYNTHESIS_PROMPTS),
)
ADVERSARIAL = replace(
    SPEC,
    run=partial(reflection, rival=True),
    does="`reflection`, with a complete rival answer from another model.",
    adds="what `reflection` does, and the best case for the route that it neglected.",
    costs="one call more than `reflection`, so 11.",
)
