"""`tune`: from labelled questions, the cheapest policy that keeps a promise."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from assay.core.errors import UsageError
from assay.core.expert import Expert
from assay.core.log import logger
from assay.core.model import Model
from assay.core.task import Kind
from assay.core.tool import Tools, listed_tools
from assay.core.usage import Price, limits_of
from assay.data.sources import Data, Source
from assay.evaluation.graders import GraderChoice
from assay.jobs.estimate import Estimate
from assay.kernel.context import in_workflow
from assay.kernel.events import Listener
from assay.kernel.run import InDoubt
from assay.learning.memory import Memory
from assay.learning.remembering import Mode
from assay.providers.endpoint import Endpoint
from assay.runtime.bridge import sync_twin
from assay.runtime.launch import Folder, new_run_id, run_options
from assay.runtime.models import Roster
from assay.runtime.settings import Settings
from assay.store.runs import RunHeader
from assay.tuning.goal import CONFIDENCE_LEVEL, Goal
from assay.tuning.result import Tuning
from assay.tuning.tuner import Tuner


async def tune(
    data: Data,
    *,
    models: Roster = None,
    max_error: float | None = None,
    min_accuracy: float | None = None,
    mean_tokens: float | None = None,
    mean_usd: float | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
    samples: int | None = None,
    strategies: Iterable[str] = (),
    grader: GraderChoice = "auto",
    kind: Kind = "general",
    limit: int | None = None,
    memory: Memory | Mode | bool | None = None,
    verifier: Callable[[str], Any] | None = None,
    scorer: Callable[[str], Any] | None = None,
    tools: Tools | None = None,
    seed: int | None = None,
    instructions: str = "",
    solution_format: str = "",
    criteria: str | None = None,
    judge: str | Model | None = None,
    entailment: str = "auto",
    prompts: Mapping[str, str] | None = None,
    experts: Iterable[Expert] = (),
    max_tokens: int | None = None,
    budget_calls: int | None = None,
    budget_tokens: int | None = None,
    budget_usd: float | None = None,
    prices: Mapping[str, Price] | None = None,
    endpoints: Mapping[str, Endpoint] | None = None,
    workspace: Folder = None,
    resume_run_id: str | None = None,
    in_doubt: InDoubt = "stop",
    on_estimate: Callable[[Estimate], object] | None = None,
    on_event: Listener | None = None,
) -> Tuning:
    """Find how to answer such questions: which models, when to stop, escalate or abstain.

        found = await tune("labelled.csv", models=[cheap, dear], max_error=0.05)
        if found.certified:
            found.policy.save("policy.toml")

    The goal is the most answers with at most `max_error` of them wrong (0.05 if none is given), or
    the lowest cost with `min_accuracy`. `mean_tokens` and `mean_usd` limit a question's mean cost;
    alone, they ask for the best accuracy at that cost.

    It draws `samples` answers from each model, and also tries the named `strategies`. With
    `resume_run_id`, another goal costs no more calls. The rest is as in `compare`.
    """
    if in_workflow():
        raise UsageError("tune() is a run of its own, so it cannot start inside a workflow.")
    tuner = Tuner(
        source=Source(data, limit=limit),
        goal=Goal(
            max_error=max_error,
            min_accuracy=min_accuracy,
            mean_tokens=mean_tokens,
            mean_usd=mean_usd,
            confidence_level=confidence_level,
        ),
        samples=samples,
        strategies=strategies,
        grader=grader,
        arguments={
            "models": models,
            "kind": kind,
            "memory": memory,
            "verifier": verifier,
            "scorer": scorer,
            "tools": listed_tools(tools),
            "seed": seed,
            "instructions": instructions,
            "solution_format": solution_format,
            "criteria": criteria,
            "judge": judge,
            "entailment": entailment,
            "prompts": prompts,
            "experts": tuple(experts) if isinstance(experts, Iterable) else experts,
            "max_tokens": max_tokens,
        },
    )
    limits = limits_of(calls=budget_calls, tokens=budget_tokens, usd=budget_usd)
    return await tuner.run(
        RunHeader(id=resume_run_id or new_run_id(), meta=tuner.meta, limits=limits),
        Settings().with_environment().with_arguments(prices, endpoints),
        run_options(workspace, in_doubt, on_event),
        resume=bool(resume_run_id),
        on_estimate=on_estimate or (lambda estimate: logger.info("Estimate: %s", estimate)),
    )


tune_sync = sync_twin(tune)
