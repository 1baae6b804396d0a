"""The conditions that a policy is tuned under, which its file pins."""

from collections.abc import Sequence
from typing import Any

from assay.core.errors import UsageError
from assay.core.keys import masked_data
from assay.core.task import Task
from assay.data.question import Question
from assay.learning.memory import Memory
from assay.policy.cascade import needs_of
from assay.policy.document import Document, Setup, Snapshot, digest_of_export
from assay.policy.policy import Policy
from assay.policy.samples import TEMPERATURE
from assay.solving.pins import digest_of_prompts, digests_of_check, server_of
from assay.strategies.registry import all_prompts
from assay.tuning.candidates import Stages
from assay.tuning.collect import Collector


def require_alike(questions: Sequence[Question], tasks: Sequence[Task]) -> None:
    """One policy cannot tell later whether a check or a tool ought to be there."""
    for question, task in zip(questions, tasks, strict=True):
        for each in sorted(set(needs_of(task)) ^ set(needs_of(tasks[0]))):
            raise UsageError(
                f"Only one of {questions[0].where} and {question.where} has {each}. Tune a policy "
                "for each sort of question."
            )


def policy_for(
    collector: Collector,
    tasks: Sequence[Task],
    export: str,
    stages: Stages,
    promise: dict[str, Any],
) -> Policy:
    document = Document(stages=stages, setup=_setup(collector, tasks, export, stages))
    models = [*collector.models, collector.arguments["judge"]]
    own = [each for each in models if each._origin is None]  # a name cannot open these again
    return Policy(document.sealed(**promise), "the policy", export, own)


def _setup(collector: Collector, tasks: Sequence[Task], export: str, stages: Stages) -> Setup:
    arguments, settings = collector.arguments, collector.settings
    task, kinds, memory = tasks[0], sorted({each.kind for each in tasks}), arguments["memory"]
    used = [
        *("vote.ending" if each == "general" else f"format.{each}" for each in kinds),
        *["format.criteria"] * any(each.criteria for each in tasks),
        *["format.recalled"] * bool(export),
    ]
    defaults = all_prompts()
    prompts = {name: task.prompts.get(name, defaults[name].text) for name in used}
    asked = {name for each in stages for name in each.models}
    providers = {
        m.name.partition(":")[0] for m in collector.models if m._origin and m.name in asked
    }
    values: dict[str, Any] = {
        "tuned_with": [each.name for each in collector.models],
        "kinds": kinds,
        "temperature": TEMPERATURE,
        "needs": needs_of(task),
        "instructions": task.instructions,
        "solution_format": task.solution_format,
        "criteria": (arguments["criteria"] or "").strip() or None,
        "max_tokens": task.max_tokens,
        "disable_thinking": settings.disable_thinking,
        "prompts": prompts,
        "servers": {each: server_of(each, settings) for each in sorted(providers - {"local"})},
    }
    if arguments["verifier"] is not None:
        values["check"], values["check_prompt"] = digests_of_check(arguments["verifier"])
    if "local" in providers:
        values["local_int8"] = settings.local_int8
    if any(each.strategy for each in stages):
        values["judge"], values["entailment"] = arguments["judge"].name, task.entailment
        values["prompts"] = {**prompts, **task.prompts}
        values["all_prompts"] = digest_of_prompts(task.prompts)
    if isinstance(memory, Memory):
        snapshot = Snapshot(digest=digest_of_export(export), embedder=memory._embedder_name)
        values["memory"] = snapshot.model_dump()
    return Setup.model_validate(masked_data(values))
