"""The steps on a run's page: which are shown, how each stands, and where it lies in time."""

import time
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

from starlette.requests import Request

from assay.core.describe import describe_output
from assay.core.errors import UsageError
from assay.server.viewer.pages import number_in
from assay.server.viewer.tree import Node, has_unmarked_forks, tree_of
from assay.store.database import Database
from assay.store.in_flight import is_under_way
from assay.store.step_lists import step_index, steps_containing, steps_numbered
from assay.store.step_tags import start_of
from assay.store.steps import Step, is_batched

STEPS_A_PAGE = 500
LATEST = "latest"  # as `from`, it follows the end of a run


@dataclass(frozen=True)
class Timeline:
    """The steps of one `start` of a run that is now running in `epoch`, or with None is not."""

    start: int
    nodes: list[Node]
    began: float
    ended: float
    epoch: int | None

    @classmethod
    def of(cls, start: int, steps: list[Step], epoch: int | None, flat: bool) -> "Timeline":
        nodes = [Node("step", step=each) for each in steps] if flat else tree_of(steps)
        ends = [_end_of(each, epoch) for each in steps]
        return cls(start, nodes, min(each.started_at for each in steps), max(ends), epoch)

    def span(self, node: Node) -> tuple[float, float]:
        """When it began, from the start of the timeline, and how long it has taken."""
        steps = list(node.steps())
        began = min(each.started_at for each in steps)
        ended = min(max(_end_of(each, self.epoch) for each in steps), self.ended)
        return began - self.began, ended - began


def standing(step: Step, epoch: int | None) -> tuple[str, str]:
    """As `describe_output`, but it tells apart the steps that have no output."""
    if is_under_way(step, epoch):
        return "running", ""
    if step.output is not None or step.kind not in ("model", "tool"):
        return describe_output(step.kind, step.output)
    if is_batched(step):
        return "uncollected", ""
    if step.kind == "tool" and step.status == "started":
        return "interrupted", ""
    return "lost" if step.charge.usage.lost_calls else "cancelled", ""


def steps_part(
    request: Request, database: Database, run_id: str, epoch: int | None
) -> dict[str, Any]:
    """The values of `tree.html`."""
    index, only = step_index(database, run_id, epoch), request.query_params.get("steps", "")
    lists = {"": index.every, "running": index.running, "failed": index.failed}
    if only not in lists:
        raise UsageError("In the address, steps should be running or failed.")
    if search := request.query_params.get("find", "").strip():
        found = steps_containing(database, run_id, search)
        lists[only] = [each for each in lists[only] if each in found]
    numbers, follows = lists[only], request.query_params.get("from") == LATEST
    place = 0 if follows else bisect_left(numbers, number_in(request, "from") or 0)
    if follows or place >= len(numbers):
        place = max(len(numbers) - STEPS_A_PAGE, 0)
    steps = steps_numbered(database, run_id, numbers[place : place + STEPS_A_PAGE])
    # A job's notes of its workspace have no tags, and go with the step before them.
    starts = accumulate((start_of(each.tags) for each in steps), max)
    by_start = groupby(steps, lambda _: next(starts))
    later, is_flat = place + STEPS_A_PAGE, bool(only or search)
    return {
        "step_index": index,
        "failed_steps": set(index.failed),
        "step_filter": only,
        "step_search": search,
        "is_flat": is_flat,
        "step_count": len(numbers),
        "steps_before": place,
        "steps_shown": [each.seq for each in steps],
        "earlier_steps": numbers[max(place - STEPS_A_PAGE, 0)] if place else None,
        "later_steps": numbers[later] if later < len(numbers) else None,
        "timelines": [Timeline.of(n, list(own), epoch, is_flat) for n, own in by_start],
        "unmarked_forks": not is_flat and has_unmarked_forks(steps),
        "standing": standing,
    }


def _end_of(step: Step, epoch: int | None) -> float:
    if is_under_way(step, epoch):
        return max(time.time(), step.started_at)
    return step.finished_at or step.started_at
