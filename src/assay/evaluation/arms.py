"""The arms of a comparison, and which is set against which."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Literal

from assay.core.errors import UsageError
from assay.core.model import Model
from assay.core.task import Strategy
from assay.parts.spec import ChosenStrategy
from assay.policy.classifier import NoModel
from assay.runtime.models import Roster, roster_of
from assay.strategies.registry import STRATEGIES, find_strategy

MAX_ARMS = 20
SINGLE = ChosenStrategy(STRATEGIES.built_in["single"], "single", text="single", built_in=True)
Role = Literal["given", "single", "alone", "matched"]


@dataclass(frozen=True)
class Arm:
    """A strategy with a `name` or `models` of its own.

    As text, that is `STRATEGY@provider:model`, with `|` between several models.
    """

    strategy: str | Strategy
    name: str | None = field(default=None, kw_only=True)
    models: Roster = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class RunningArm:
    """An arm as it is run. Those with one `pool` share the samples that they both draw.

    `prompt` is the place of its template among the data's, and `wording` its name among rivals.
    """

    name: str
    strategy: ChosenStrategy
    models: tuple[Model, ...]
    role: Role
    pool: str
    prompt: int = 0
    wording: str = ""

    def is_one_call(self, model: Model, prompt: int) -> bool:
        return self.strategy == SINGLE and self.models[0] is model and self.prompt == prompt

    def beside(
        self, name: str, strategy: ChosenStrategy, models: tuple[Model, ...], role: Role, pool: str
    ) -> "RunningArm":
        """A baseline that is asked in the same words."""
        return RunningArm(name, strategy, models, role, pool, self.prompt, self.wording)

    @property
    def in_words(self) -> str:
        """What a baseline's name needs, to tell it from those of other prompts."""
        return f", {self.wording}" if self.wording else ""


@dataclass(frozen=True)
class Pairing:
    """An arm and its baseline. If `matched`, that is plain sampling at the arm's cost."""

    arm: RunningArm
    baseline: RunningArm
    matched: bool = False


def arms_of(
    strategies: Iterable[str | Strategy | Arm], models: Roster, extra: Iterable[Arm] = ()
) -> list[Arm]:
    """Each with its name, its strategy checked, and its `models` unless it has its own."""
    alone = isinstance(strategies, str | Arm) or not isinstance(strategies, Iterable)
    listed: list[Any] = [strategies, *extra] if alone else [*strategies, *extra]
    if len(listed) > MAX_ARMS:
        raise UsageError(f"Give at most {MAX_ARMS} strategies to compare.")
    arms: list[Arm] = []
    for each in listed:
        arm = each if isinstance(each, Arm) else Arm(each)
        if isinstance(arm.strategy, str):
            text, *own = re.split(r"@(?=[\w.-]+:)", arm.strategy, maxsplit=1)
            cast = own[0].split("|") if own else arm.models
            arm = Arm(text, name=arm.name or arm.strategy, models=cast)
        chosen = find_strategy(arm.strategy)
        name = arm.name or _label(chosen)
        if not arm.name and not chosen.built_in and name in listed:
            name += " (own)"
        if any(name == other.name for other in arms):
            raise UsageError(
                f"Two arms are called {name!r}. To ask each question twice, use --repeats; in "
                "Python, Arm(strategy, name=...) sets a name."
            )
        roster = roster_of(models if arm.models is None else arm.models)
        arms.append(Arm(chosen, name=name, models=roster or None))
    return arms


def _label(strategy: ChosenStrategy) -> str:
    options = strategy.options or getattr(strategy.spec.run, "keywords", {})
    written = ",".join(
        f"{key}={value}" for key, value in options.items() if isinstance(value, str | int | float)
    )
    return ":".join(filter(None, [strategy.name, written]))


def with_prompts(
    arms: Sequence[Arm], prompts: Sequence[str], resolve: Callable[[Any], Model]
) -> list[RunningArm]:
    """Each arm with each of the rival `prompts`, which are their names."""
    if len(arms) * len(prompts) > MAX_ARMS:
        raise UsageError(f"Each strategy is run with each prompt, up to {MAX_ARMS} arms in all.")
    running = []
    for asked in arms:
        models = tuple(map(resolve, roster_of(asked.models) or [None]))
        for at, wording in enumerate(prompts if len(prompts) > 1 else [""]):
            name = f"{asked.name}, {wording}" if len(arms) > 1 else wording
            name = name if wording else str(asked.name)
            chosen = find_strategy(asked.strategy)
            running.append(RunningArm(name, chosen, models, "given", name, at, wording))
    return running


def line_up(
    given: Sequence[RunningArm], baselines: bool, all_pairs: bool, same_draft: bool = False
) -> tuple[list[RunningArm], list[Pairing]]:
    """With `baselines`, one call and each model alone are added. Matched ones come later.

    With `same_draft`, one call is added anyway, since it makes the draft.
    """
    ordered = combinations(given, 2) if all_pairs else ((given[0], each) for each in given[1:])
    running, pairings = list(given), [Pairing(arm, baseline) for baseline, arm in ordered]

    def against(
        arm: RunningArm, name: str, strategy: ChosenStrategy, model: Model, role: Role
    ) -> None:
        name += arm.in_words if role == "single" else ""
        new = arm.beside(name, strategy, (model,), role, name)
        same = (
            each
            for each in running
            if (each.strategy, each.models, each.prompt) == (strategy, (model,), arm.prompt)
            or (strategy == SINGLE and each.is_one_call(model, arm.prompt))
        )
        if (baseline := next(same, new)) is new:
            running.append(new)
        paired = any({each.arm, each.baseline} == {arm, baseline} for each in pairings)
        if arm is not baseline and not paired:
            pairings.append(Pairing(arm, baseline))

    for arm in given if baselines or same_draft else ():
        lead, roster = arm.models[0], dict.fromkeys(arm.models)
        if isinstance(lead, NoModel):
            continue
        several = arm.strategy.escalates and len(roster) > 1
        which = "" if lead is given[0].models[0] and not several else f", {lead.name}"
        against(arm, f"one call{which}", SINGLE, lead, "single")
        for model in roster if baselines and len(roster) > 1 else ():
            if arm.strategy.escalates:
                against(arm, f"one call, {model.name}", SINGLE, model, "single")
            else:
                against(arm, f"{arm.name}, {model.name} alone", arm.strategy, model, "alone")
    return running, pairings
