"""Which samples of one question the policies that are to be tested would draw."""

from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

from assay.policy.asking import draws_of
from assay.policy.document import Stage
from assay.tuning.candidates import Stages
from assay.tuning.pool import Pool
from assay.tuning.replay import Replayer


def wanted(pool: Pool, drawn: Counter[str], policies: Iterable[Stages]) -> Counter[str]:
    """How many samples each model must have given before these policies can go on.

    The pool has one question, and no vote for what is not `drawn`. A named strategy counts under
    the name of its stage. Once all the policies have ended, it is the same as `drawn`.
    """
    replayer, found = Replayer(pool), Counter(drawn)
    for stages in policies:
        for stage in stages:
            if more := _next_draws(replayer, drawn, stage):
                found |= more
            if more or replayer.result(stage).agreement[0] >= stage.answer_at:
                break
    return found


def _next_draws(replayer: Replayer, drawn: Counter[str], stage: Stage) -> Counter[str]:
    """The fewest that could end the stage."""
    if stage.strategy:
        return Counter() if drawn[str(stage)] else Counter([str(stage)])
    draws = draws_of(stage)
    known = len([*takewhile(lambda each: each[1] < drawn[each[0]], draws)])
    if stage.is_classifier or replayer.result(stage).drawn[0] <= known:
        return Counter()
    lead = 0
    if known:
        so_far = replayer.result(stage.model_copy(update={"samples": known, "signal": "agreement"}))
        lead = round(max(so_far.agreement[0], 0) * so_far.drawn[0])
    return Counter(name for name, _ in draws[: known + max((stage.lead or 1) - lead, 1)])
