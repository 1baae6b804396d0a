"""The kinds of option that strategies share, and the models that options name."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from assay.core.model import Model
from assay.core.task import Task
from assay.kernel.scope import current_scope
from assay.verifiers.judge import Judge


def _listed(value: Any) -> Any:
    """In a strategy's name, a list is written `a|b|c`, also with a Chinese keyboard's bar."""
    return re.split("[|\uff5c]", value) if isinstance(value, str) else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
ModelName = Text | Model
Listed = BeforeValidator(_listed)
Count = Annotated[int, Field(ge=1, le=1000)]
Score = Annotated[float, Field(ge=0, le=10)]
Temperature = Annotated[float, Field(ge=0, le=2)]


def model_named(name: str | Model | None) -> Model:
    """Strategies call this first, so that a missing key or price is met before any spending."""
    run = current_scope("A strategy").run
    model = run.options.resolve_model(name)
    run.ledger.check_priced(model)
    return model


def in_turn(task: Task, number: int) -> Model:
    return task.models[number % len(task.models)]


def judge_for(task: Task, model: str | Model | None = None, structured: bool = True) -> Judge:
    return Judge(
        model=model_named(model or task.judge or task.models[0]),
        criteria=task.criteria,
        structured=structured,
        max_tokens=task.max_tokens,
        prompts=task.prompts,
    )
