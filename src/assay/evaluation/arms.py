"""The arms of a comparison, and which is set against which."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Literal

from assay.core.errors import UsageError
from assay.core.model import Model
from assay.core.task import Strategy
from assay.policy.cascade import Cascade
from assay.runtime.models import Roster, roster_of
from assay.strategies.registry import find_strategy, name_of

MAX_ARMS = 20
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
    """An arm as it is run. Entrants with one `pool` share the samples that they both draw."""

    name: str
    strategy: str | Strategy
    models: tuple[Model, ...]
    role: Role
    pool: str

    @property
    def family(self) -> str:
        return name_of(find_strategy(self.strategy))

    @property
    def options(self) -> dict[str, Any]:
        return dict(getattr(find_strategy(self.strategy), "keywords", {}))

    def is_one_call(self, model: Model) -> bool:
        return self.family == "single" and self.models[0] is model


@dataclass(frozen=True)
class Pairing:
    """`matched`: the baseline is plain sampling at the arm's cost."""

    arm: RunningArm
    baseline: RunningArm
    matched: bool = False


def arms_of(
    strategies: Iterable[str | Strategy | Arm], models: Roster, extra: Iterable[Arm] = ()
) -> list[Arm]:
    """Each with its name and its models."""
    alone = isinstance(strategies, str | Arm) or not isinstance(strategies, Iterable)
    listed: list[Any] = [strategies, *extra] if alone else [*strategies, *extra]
    if not 1 <= len(listed) <= MAX_ARMS:
        raise UsageError(f"Give from 1 to {MAX_ARMS} strategies to compare.")
    arms: list[Arm] = []
    for each in listed:
        arm = each if isinstance(each, Arm) else Arm(each)
        name = arm.name or (arm.strategy if isinstance(arm.strategy, str) else _named(arm.strategy))
        if isinstance(arm.strategy, str):
            spec, *own = re.split(r"@(?=[\w.-]+:)", arm.strategy, maxsplit=1)
            arm = replace(arm, strategy=spec, models=own[0].split("|") if own else arm.models)
        find_strategy(arm.strategy)
        if any(name == other.name for other in arms):
            raise UsageError(
                f"Two arms are called {name!r}. To ask each question twice, use --repeats; in "
                "Python, Arm(strategy, name=...) sets a name."
            )
        own_models: Any = roster_of(models if arm.models is None else arm.models)
        arms.append(replace(arm, name=name, models=own_models))
    return arms


def _named(strategy: Strategy) -> str:
    options = getattr(strategy, "keywords", {})
    written = ",".join(
        f"{key}={value}" for key, value in options.items() if isinstance(value, str | int | float)
    )
    return ":".join(filter(None, [name_of(strategy), written]))


def line_up(
    arms: Sequence[Arm], resolve: Callable[[Any], Model], baselines: bool, all_pairs: bool
) -> tuple[list[RunningArm], list[Pairing]]:
    """With `baselines`, one call and each model alone are added. Matched ones come later."""
    given = []
    for asked in arms:
        name, models = str(asked.name), tuple(map(resolve, roster_of(asked.models)))
        given.append(RunningArm(name, asked.strategy, models, "given", name))
    ordered = combinations(given, 2) if all_pairs else ((given[0], each) for each in given[1:])
    entrants, pairings = list(given), [Pairing(arm, baseline) for baseline, arm in ordered]

    def against(
        arm: RunningArm, name: str, strategy: str | Strategy, model: Model, role: Role
    ) -> None:
        new = RunningArm(name, strategy, (model,), role, name)
        same = (
            each
            for each in entrants
            if (each.strategy, each.models) == (strategy, (model,))
            or (new.family == "single" and each.is_one_call(model))
        )
        if (baseline := next(same, new)) is new:
            entrants.append(new)
        paired = any({each.arm, each.baseline} == {arm, baseline} for each in pairings)
        if arm is not baseline and not paired:
            pairings.append(Pairing(arm, baseline))

    for arm in given if baselines else ():
        lead, roster = arm.models[0], dict.fromkeys(arm.models)
        several = isinstance(arm.strategy, Cascade) and len(roster) > 1
        which = "" if lead is given[0].models[0] and not several else f", {lead.name}"
        against(arm, f"one call{which}", "single", lead, "single")
        for model in roster if len(roster) > 1 else ():
            if isinstance(arm.strategy, Cascade):
                against(arm, f"one call, {model.name}", "single", model, "single")
            else:
                against(arm, f"{arm.name}, {model.name} alone", arm.strategy, model, "alone")
    return entrants, pairings
