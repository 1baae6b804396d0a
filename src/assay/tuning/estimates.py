"""What a tuning should cost, and how many samples its budget allows."""

from dataclasses import replace

from assay.core.task import Task
from assay.core.usage import Limits
from assay.jobs.estimate import Estimate, Workload, size_of
from assay.tuning.collect import Collector
from assay.tuning.procedure import Procedure

_USUAL = 3  # samples of each model, for a question of the test


def estimate_of(procedure: Procedure, task: Task) -> Estimate:
    """At the low end, the test needs one call for each question, or with a classifier none."""
    least = 0 if procedure.embedder else 1
    low = _with_test_of(
        _with_samples(procedure, 1) if procedure.one_may_do else procedure, task, least
    )
    high = _with_test_of(procedure, task, None)
    return Estimate(
        (low.calls[0], high.calls[1]),
        (low.tokens[0], high.tokens[1]),
        low.usd and high.usd and (low.usd[0], high.usd[1]),
    )


def affordable(procedure: Procedure, task: Task, limits: Limits) -> Procedure:
    """With fewer samples, if a usual tuning would be over the budget. Questions matter more."""
    while (samples := procedure.rivals[0].samples) > 1 and procedure.rivals[0].models:
        if not _with_test_of(procedure, task, _USUAL * len(procedure.rivals[0].models)).exceeds(
            limits
        ):
            break
        procedure = _with_samples(procedure, samples - 1)
    return procedure


def _with_samples(procedure: Procedure, samples: int) -> Procedure:
    return replace(procedure, rivals=[replace(each, samples=samples) for each in procedure.rivals])


def _with_test_of(procedure: Procedure, task: Task, calls: int | None) -> Estimate:
    """If the test takes so many calls for each question, or with None, all that it could."""
    parts, first = procedure.parts, procedure.rivals[0]
    is_lazy = calls is not None and parts.to_choose and not procedure.draws_all
    whole = len(parts.to_choose) + len(parts.to_test) * (not is_lazy)
    found = Estimate()
    for collector in [*procedure.rivals] * procedure.wordings:
        load = _load(collector, whole, task)
        found += _samples(load, collector, task, collector.samples)
        for each in collector.named:
            found += load.answered_by(each.strategy, replace(task, models=each.models))
    if is_lazy and calls and first.models:
        calls = min(calls, first.samples * len(first.models)) * (1 + task.grounded)
        found += _load(first, len(parts.to_test), task).calls((calls, calls), first.models, (0, 0))
    if first.matched:
        asked, calls = len({*parts.to_train, *parts.to_choose, *parts.to_test}), 1 + task.grounded
        found += _load(first, asked, task).calls((calls, calls), [first.matched], (0, 0))
    return found


def _load(collector: Collector, questions: int, task: Task) -> Workload:
    options, every = collector.options, collector.questions.values()
    size = sum(size_of(each, options.files) for each in every) * questions // len(every)
    return Workload(questions, size, task.max_tokens, options.provider_batch).about(task)


def _samples(load: Workload, collector: Collector, task: Task, samples: int) -> Estimate:
    calls = samples * (1 + task.grounded)
    return sum((load.calls((calls, calls), [it], (0, 0)) for it in collector.models), Estimate())
