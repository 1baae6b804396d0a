"""The conditions that a policy is tuned under, which its file pins."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from assay.answers.base import READER_VERSION
from assay.core.errors import UsageError
from assay.core.key import Key
from assay.core.model import Model
from assay.core.task import Task
from assay.data.question import Question
from assay.learning.memory import Memory
from assay.parts.attempts import TYPE_PROMPTS
from assay.policy.cascade import needs_of
from assay.policy.document import Document, MemorySnapshot, Setup, digest_of_export
from assay.policy.files import file_pins
from assay.policy.opening import usual_openings
from assay.policy.policy import Policy
from assay.policy.samples import TEMPERATURE
from assay.solving.options import described
from assay.solving.own_code import portable_files
from assay.solving.pins import (
    digests_of,
    digests_of_check,
    pinned_by_value,
    server_of,
)
from assay.strategies.registry import known_prompts, prompts_of
from assay.tuning.candidates import Stages
from assay.tuning.collect import Collector, Contender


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
    additions: Iterable[str],
    stages: Stages,
    promise: dict[str, Any],
) -> Policy:
    running = {each.strategy for each in stages}
    named = [each for each in collector.named if each.name in running]
    setup = _setup(collector, tasks, stages, named)
    setup = setup.model_copy(update={"additions": tuple(sorted(additions))})
    document = Document(stages=stages, setup=setup)
    models = [
        each for each in (*collector.all_models, collector.options.judge) if isinstance(each, Model)
    ]
    own = [each for each in models if each._origin is None]
    classifier = collector.classifier if setup.classifier else None
    export = collector.export if setup.memory else ""
    policy = Policy(document.sealed(**promise), "the policy", export, own, classifier)
    policy._parts |= {each.name: each.strategy for each in named}
    policy._types |= {
        name: it
        for name, it in collector.options.given().items()
        if name in ("labels", "schema", "key")
    }
    return policy


def _setup(
    collector: Collector, tasks: Sequence[Task], stages: Stages, named: list[Contender]
) -> Setup:
    asked = {name for each in stages for name in each.models}
    models, export = [each for each in collector.all_models if each.name in asked], collector.export
    options = replace(collector.options, models=tuple(models))
    settings, parts = collector.settings, {each.name: each.strategy for each in named}
    kinds, known = sorted({each.kind for each in tasks}), known_prompts(everyone=False)
    used = [
        *("vote.ending" if each == "general" else f"format.{each}" for each in kinds),
        *["format.criteria"] * any(each.criteria for each in tasks),
        *["format.recalled", "format.examples"] * bool(export),
        *["format.tests"] * options.show_tests,
        *["format.grounded", "grounded.check"] * options.grounded,
        *(prompt.name for name, prompt in TYPE_PROMPTS.items() if getattr(options, name)),
    ]
    prompts = {name: known[name] for name in used}
    prompts |= {name: it for each in parts.values() for name, it in prompts_of(each).items()}
    providers = {each.name.partition(":")[0] for each in models if each._origin}
    values: dict[str, Any] = {
        "tuned_with": [each.name for each in collector.all_models],
        "kinds": kinds,
        "reader": READER_VERSION,
        "revision": tasks[0]._revision,
        "temperature": TEMPERATURE if options.temperature is None else options.temperature,
        "first_temperature": collector.first_temperature,
        "needs": needs_of(tasks[0]),
        "prompts": {name: options.prompts.get(name, it.text) for name, it in prompts.items()},
        "servers": {each: server_of(each, settings) for each in sorted(providers - {"local"})},
        "digests": digests_of(options, parts, settings),
        "files": portable_files(collector.files.digests(), parts),
        "openings": {it.name: usual for it in named if (usual := usual_openings(it.openings))},
        **file_pins(options.files, tasks),
    }
    if options.verifier is not None:
        values["check"], values["check_prompt"] = digests_of_check(options.verifier)
    if collector.classifier and stages[0].is_classifier:
        values["classifier"] = {"digest": collector.classifier.digest}
    if isinstance(memory := options.memory, Memory):
        snapshot = MemorySnapshot(digest=digest_of_export(export), embedder=memory._embedder_name)
        values["memory"] = snapshot.model_dump()
    by_value = pinned_by_value(runs_strategy=bool(parts))
    pins = {name: described(it) for name, it in options.given().items() if name in by_value}
    if isinstance(options.key, Key) and options.key.file:
        pins["key"] = options.key.given
    # A whole strategy can call other models than those of its stage.
    pins |= settings.of_provider(None if parts or "local" in providers else "a server")
    return Setup.with_pins(pins, **values)
