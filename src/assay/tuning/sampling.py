"""The strategy that draws a tuning's samples."""

from typing import Any

from assay.core.errors import ITS_OWN_DOING
from assay.core.task import Outcome, Task
from assay.kernel.call import lacks_logprobs
from assay.kernel.scope import Meter, current_scope
from assay.parts.attempt_log import AttemptLog
from assay.parts.spec import ChosenStrategy, StrategySpec
from assay.policy.samples import TEMPERATURE, log_for, sample


async def sampling(task: Task, *, samples: int, first: float, rated: bool) -> Outcome:
    """Its history is its samples, failed ones too, with the usage and the probability of each.

    `first` is the temperature of the first.
    """
    attempts, passing = log_for(task), []
    chances = [0.0] * samples
    current_scope("sampling").run.keep_quiet_about(lacks_logprobs(task.models[0]))  # it is reported

    async def metered(branch: AttemptLog, number: int) -> dict[str, Any]:
        scope, meter = current_scope("sampling"), Meter()
        with scope.nested(meters=(*scope.meters, meter)):
            _, found = await sample(branch, task.models[0], TEMPERATURE if number else first, rated)
        chances[number] = found.whole if found else 0
        if branch.failure and not isinstance(branch.failure, ITS_OWN_DOING):
            passing.append(number)
        return dict(meter.usage)

    usages = await attempts.each(metered, range(samples))
    reason = "provider_error" if passing else "answered"  # a resume asks for those again
    return Outcome(
        answer="",
        history=attempts.history,
        details={"usages": usages, "chances": chances, "lost": len(passing)},
        stop_reason=reason,
    )


_SPEC = StrategySpec(sampling, _grounds_itself=True, _only_samples=True)


def sampler(samples: int, first: float | None, rated: bool) -> ChosenStrategy:
    options = {"samples": samples, "first": TEMPERATURE if first is None else first, "rated": rated}
    return ChosenStrategy(_SPEC, "sampling", options, built_in=True)
