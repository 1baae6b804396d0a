"""Comparisons' results in the store, so that a run or a tag can be a later one's baseline.

A result is kept as a member of its run: one for the latest, and one for each of the run's tags.
"""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from assay.core.arguments import require_text
from assay.core.describe import one_line
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.data.sources import Source
from assay.evaluation.baseline_file import StoredComparison, read_baseline, stored_comparison
from assay.evaluation.figures import ComparisonFigures
from assay.evaluation.preferences import shows_scores
from assay.evaluation.runner import ComparisonRules
from assay.jobs.job import Job
from assay.kernel.run import Run
from assay.reporting.summary import ArmScore, TaggedScores
from assay.runtime.launch import Launch
from assay.store.database import Database, open_database
from assay.store.runs import find_run, has_run, meta_of
from assay.store.tags import tagged_run, with_tag

MAX_TAG_CHARS = 200
_ROWS_KEPT = 16
_SHORTEST_ID = 4  # so that a mistyped tag is not taken for the start of some run's id

BaselineChoice = str | os.PathLike[str] | ComparisonFigures


def require_tag(tag: str, baseline: BaselineChoice | None) -> None:
    require_text("The tag", tag)
    if one_line(tag) != tag or len(tag) > MAX_TAG_CHARS or _is_a_file_name(tag):
        raise UsageError(
            f"A tag is one line of up to {MAX_TAG_CHARS} characters, with single spaces between "
            "its words, and does not end in .json."
        )
    if tag == baseline:
        raise UsageError(
            f"With the tag {tag!r}, this result would replace its own baseline, and a failed gate "
            "would pass on a second try. Give it another tag."
        )


def keep_tags(run: Run, launch: Launch, tag: str | None) -> None:
    """Before the run is opened, which replaces its meta."""
    before = None
    if launch.resume:
        with open_database(launch.settings.store) as database:
            before = meta_of(database, run.header.id)
    run.header.meta.update(with_tag(before or {}, tag))


async def keep_result(job: Job, found: ComparisonFigures, as_latest: bool) -> None:
    # As text, which can hold whatever a model wrote.
    text = json.dumps(stored_comparison(found, "The result").model_dump(), separators=(",", ":"))

    async def script() -> dict[str, Any]:
        return {"status": "finished", "error": None, "comparison": text}

    for tag in [*[None] * as_latest, *filter(None, [found.tag])]:
        about = f"The result, tagged {tag}" if tag else "The latest result"
        await job.member(_key(tag), about, script, free=True, summary=dict)


def tagged_scores(
    found: ComparisonFigures, rules: ComparisonRules, source: Source
) -> TaggedScores | None:
    """Its part of a history, if it has a tag."""
    if found.tag is None:
        return None
    rows = sorted([it.key, it.gold or "", it.hidden_tests or ""] for it in found.questions)
    judging: list[Any] = []
    if judge := rules.grader.judge or rules.referee:
        own = sorted({each.criteria or "" for each in rules.questions.values()})
        prompts = {name: it for name, it in judge.prompts.items() if name.startswith("judge.")}
        judging = [found.judge, judge.criteria, own, prompts]
    scored = shows_scores(found)
    return TaggedScores(
        tag=found.tag,
        file=source.title if isinstance(source.data, str | os.PathLike) else None,
        some_rows=[key for key, *_ in rows[:_ROWS_KEPT]],
        questions=digest_of(rows),
        grading=digest_of(found.grader, found.grading, judging),
        arms=[
            ArmScore(
                name=each.name,
                models=each.models,
                n=each.n,
                errors=each.errors,
                score=each.score if scored and each.n else None,
                interval=each.interval,
            )
            for each in found.arms
            if each.role == "given"
        ],
    )


def find_baseline(given: BaselineChoice, store: str) -> tuple[StoredComparison, str, bool]:
    """The comparison, what to call it, and whether it is its run's latest result in the store.

    A text is a file if there is one, or else a tag, or else the start of a run's id.
    """
    if isinstance(given, ComparisonFigures):
        return stored_comparison(given, "The baseline"), f"run {given.run_id}", False
    if not isinstance(given, str | os.PathLike):
        raise UsageError(
            f"baseline is a file, a run, a tag or a Comparison, not {given!r:.60}. To leave out "
            "the automatic arms, pass baselines=False."
        )
    require_text("The baseline", name := os.fspath(given))
    path = Path(os.path.expanduser(name))
    is_there = os.path.exists(path) and not os.path.isdir(path)
    if is_there or _is_a_file_name(name) or not isinstance(given, str):
        return read_baseline(path), name, False
    with open_database(store) as database:
        result_of = partial(_stored_result, database)
        if run_id := tagged_run(database, name):
            return result_of(run_id, name), f"the tag {name}", False
        run_id = _comparison_run(database, name)
        return result_of(run_id, None), f"run {run_id}", True


def _comparison_run(database: Database, name: str) -> str:
    try:
        record = find_run(database, name if len(name) >= _SHORTEST_ID else "")
    except UsageError:
        raise UsageError(
            f"The baseline {name!r} is no file, and no tag or single run in {database.name}. "
            "See `assay runs list`."
        ) from None
    if record.meta["name"] != "compare" or record.job:
        raise UsageError(f"Run {record.id} is not a comparison, so it cannot be a baseline.")
    return record.id


def _stored_result(database: Database, run_id: str, tag: str | None) -> StoredComparison:
    member = digest_of(run_id, _key(tag))[:24]  # as `Job.member_id` has it
    result = find_run(database, member).result if has_run(database, member) else None
    if not result:
        raise UsageError(
            f"Run {run_id} has no stored result: it did not finish, or an earlier release ran it. "
            "Run its command again, which reuses its answers."
        )
    return stored_comparison(json.loads(result["comparison"]), f"The result of run {run_id}")


def _key(tag: str | None) -> list[str | None]:
    return ["result", tag]


def _is_a_file_name(text: str) -> bool:
    return text.lower().endswith(".json")
