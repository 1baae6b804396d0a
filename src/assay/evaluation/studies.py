"""Ready-made comparisons. Each tests a claim that is often made, and seldom measured."""

from dataclasses import dataclass, replace

from assay.core.task import Outcome, Task
from assay.evaluation.arms import Arm
from assay.parts.spec import ChosenStrategy, StrategySpec
from assay.strategies.ensemble import SPEC, ensemble
from assay.verifiers.function import scorer


@dataclass(frozen=True)
class Study:
    """A ready-made comparison. `models` is how many it needs."""

    asks: str
    data: str
    arms: tuple[str | Arm, ...]
    all_pairs: bool = False
    models: int = 1


def _constant(answer: str) -> float:
    return 0.5


async def _unguided(task: Task) -> Outcome:
    """The same search, whose scorer says the same of every answer."""
    reader = task.verifier
    shape = task.solution_format or (reader.hint if reader else "")
    blind = replace(task, verifier=None, scorer=scorer(_constant), solution_format=shape)
    return await ensemble(blind)


UNGUIDED = ChosenStrategy(
    StrategySpec(_unguided, prompts=SPEC.prompts),
    "_unguided",
    text="ensemble, constant scorer",
    built_in=True,
)
STUDIES = {
    "roster": Study(
        "Does reflection by a mixed roster beat each model alone, and a single call?",
        "design",
        ("single", "reflection"),
        models=2,
    ),
    "modes": Study(
        "Which of the quality modes writes the best decisions?",
        "design",
        ("single", "reflection", "adversarial", "dialectic"),
        all_pairs=True,
    ),
    "repair": Study(
        "Does a test's feedback beat sampling until the test passes?",
        "mbpp",
        ("single", "best-of", "repair"),
        all_pairs=True,
    ),
    "tools": Study(
        "Do tools help, where only a tool has the facts?", "hidden-rule", ("single", "agentic")
    ),
    "tree": Study(
        "Does a tree search beat a single call at the Game of 24?",
        "game24-hard",
        ("single", "tree"),
    ),
    "scorer": Study(
        "Does the ensemble gain from its scorer, or only from its calls?",
        "mbpp",
        (Arm(UNGUIDED, name=UNGUIDED.text), "ensemble"),
    ),
}
