"""The wording of the first request that a user's function makes, apart from its question.

A function can take its prompt from places that no digest of its code or its files covers. Whatever
the place, a change there shows in what it asks.
"""

from collections import Counter

from assay.core.digest import digest_of
from assay.core.task import Outcome, Task
from assay.kernel.scope import Meter, current_scope
from assay.parts.attempts import outcome_of
from assay.parts.spec import ChosenStrategy

LEAST_TIMES = 3  # a wording that is rarer than this depends on its question


async def run_noting_opening(strategy: ChosenStrategy, task: Task) -> tuple[Outcome, str]:
    """The strategy's outcome, and a digest of that wording."""
    scope, meter = current_scope("A policy"), Meter(requests=[])
    with scope.nested(meters=(*scope.meters, meter)):
        result = await strategy(task)
    texts = [each.content for request in (meter.requests or [])[:1] for each in request.messages]
    tests = getattr(task.verifier, "tests_source", "") if task.show_tests else ""
    for varying in filter(None, (task.recalled.text, task.question, task.criteria, tests)):
        texts = [each.replace(varying.strip(), "") for each in texts]
    return await outcome_of(task, result), digest_of([each.split() for each in texts])[:12]


def usual_openings(seen: Counter[str]) -> list[str]:
    """Empty if the wording varies too much to tell a new one by."""
    return sorted(seen) if min(seen.values(), default=0) >= LEAST_TIMES else []
