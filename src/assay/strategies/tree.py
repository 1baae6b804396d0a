"""The `tree` strategy.

Every thought states where it leads, so that a search which is cut short still has an answer.
"""

from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from assay.core.prompt import Prompt, headed
from assay.core.task import Attempt, Outcome, Task
from assay.kernel.context import log
from assay.parts.attempt_log import AttemptLog
from assay.parts.attempts import best_checked, best_of, faults_of, rank
from assay.parts.options import Count, ModelName, Score, in_turn, judge_for, model_named
from assay.parts.spec import StrategySpec
from assay.parts.synthesis import SYNTHESIS_PROMPTS, synthesis_prompt
from assay.verifiers.judge import SCORE

PROPOSE = Prompt(
    "tree.propose",
    """{question}

Briefly describe {slant} way to tackle this, and give the answer that it leads to.""",
)
EXTEND = Prompt(
    "tree.extend",
    """{path}

Take the last thought one step further: {move}. Be brief, and give the answer you now reach \
to this question: {question}""",
)
REFINE = Prompt(
    "tree.refine",
    """{thought}

{critique}

Mend what the critique rightly faults. Briefly give only your new reasoning, and its answer to \
this question: {question}""",
)
SLANTS = ("the most direct", "the most careful", "an unusual", "the cheapest")
MOVES = ("work out its details", "test its weakest step", "simplify it", "handle its edge cases")
TEMPERATURE = 0.8
ROOT = "root"


@dataclass(frozen=True)
class Place:
    """Where a thought goes: `id` is its parent's id, a dot, and its number there."""

    id: str
    path: tuple[Attempt, ...]
    turn: int


async def tree(
    task: Task,
    *,
    max_depth: PositiveInt = 2,
    beam_width: Count = 2,
    branches: Count = 3,
    max_gan_rounds: NonNegativeInt = 2,
    score_threshold: Score = 7.0,
    synthesizer_model: ModelName | None = None,
    structured_output: bool = True,
) -> Outcome:
    judge = judge_for(task, structured=structured_output)
    synthesiser = model_named(synthesizer_model or task.models[0])
    kept: set[str | None] = set()
    final = None

    def holds(thought: Attempt) -> bool:
        return thought.score is not None and thought.score >= score_threshold

    async def think(branch: AttemptLog, place: Place) -> tuple[Attempt, ...] | None:
        model, at = in_turn(task, place.turn), {"label": place.id, "round": len(place.path) + 1}
        if not (
            made := await branch.answer(_prompt(branch, place), model, "thought", TEMPERATURE, **at)
        ):
            return None
        best = await branch.graded(made, judge)
        for _ in range(max_gan_rounds):
            if holds(best) or best.score is None:
                break
            shown = {
                "thought": headed("A thought", best.text),
                "critique": headed("A critique of it", faults_of(best)),
            }
            if made := await branch.answer(
                branch.render(REFINE, **shown), model, "refine", TEMPERATURE, **at
            ):
                best = best_of([best, await branch.graded(made, judge)])
        return (*place.path, best)

    with AttemptLog(task) as attempts:
        beam: list[tuple[Attempt, ...]] = [()]
        for depth in range(1, max_depth + 1):
            places = [
                Place(f"{path[-1].label if path else ROOT}.{turn + 1}", path, turn)
                for path in beam
                for turn in range(branches)
            ]
            paths = [
                path for path in await attempts.each(think, places) if path and holds(path[-1])
            ]
            beam = sorted(paths, key=lambda path: rank(path[-1]), reverse=True)[:beam_width]
            kept |= {path[-1].label for path in beam}
            log(f"Depth {depth}: {len(beam)} of {len(places)} thoughts stay in the beam.")
            if not beam:
                break
        if attempts.answers:
            thoughts = _thoughts(attempts)
            material = [
                headed("A thought", thoughts[each].text) for each in _best_path(thoughts)[1:]
            ]
            final = await attempts.answer(
                synthesis_prompt(attempts, material), synthesiser, "synthesize"
            )
            reason = "judge_failed" if attempts.unjudged else "max_depth" if beam else "pruned"
            attempts.stop_reason = reason if final else "synthesis_failed"
    return attempts.outcome(best_checked(final, attempts.answers), **_described(attempts, kept))


def _prompt(attempts: AttemptLog, place: Place) -> str:
    if not place.path:
        return attempts.render(PROPOSE, slant=SLANTS[place.turn % len(SLANTS)])
    path = "\n\n".join(headed("A thought", each.text) for each in place.path)
    return attempts.render(EXTEND, path=path, move=MOVES[place.turn % len(MOVES)])


def _thoughts(attempts: AttemptLog) -> dict[str, Attempt]:
    """The best version of each thought, by id."""
    found: dict[str, Attempt] = {}
    for each in attempts.answers:
        if each.label:
            found[each.label] = best_of([found.get(each.label, each), each])
    return found


def _best_path(thoughts: dict[str, Attempt]) -> list[str]:
    """The ids from the root to the best thought; of equals, the deepest."""
    last = max(thoughts, key=lambda each: (rank(thoughts[each]), each.count(".")), default=ROOT)
    parts = last.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _described(attempts: AttemptLog, kept: set[str | None]) -> dict[str, Any]:
    thoughts = _thoughts(attempts)
    nodes: dict[str, Any] = {
        ROOT: {
            "parent": None,
            "depth": 0,
            "text": attempts.task.question,
            "score": None,
            "kept": True,
        }
    }
    for name, each in thoughts.items():
        about = {"depth": each.round, "text": each.text, "score": each.score, "kept": name in kept}
        nodes[name] = {"parent": name.rpartition(".")[0], **about}
    stats = {
        "thoughts": len(thoughts),
        "pruned": len(thoughts.keys() - kept),
        "refinements": sum(each.action == "refine" for each in attempts.answers),
        "failures": sum(each.error is not None for each in attempts.history),
        "depth": max((name.count(".") for name in thoughts), default=0),
    }
    return {"thought_tree": nodes, "best_path": _best_path(thoughts), "stats": stats}


def _calls(task: Task, **options: Any) -> tuple[int, int]:
    thoughts = options["branches"] * (1 + options["beam_width"] * (options["max_depth"] - 1))
    return 2 * options["branches"] + 1, 2 * thoughts * (1 + options["max_gan_rounds"]) + 1


SPEC = StrategySpec(
    tree,
    does="beam search over thoughts. The judge attacks each, and its writer refines it.",
    adds="several lines of attack, and the judge's choice among them.",
    costs="2 to 6 calls for each thought and one more: typically 19 to 55.",
    calls=_calls,
    prompts=(PROPOSE, EXTEND, REFINE, SCORE, *SYNTHESIS_PROMPTS),
)
