"""Run a comparison from the command's options, and print it."""

import os
import re
import runpy
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from assay.app.bridge import run_sync
from assay.app.estimate import Estimate
from assay.app.job import job_id
from assay.app.launch import run_options
from assay.app.solve import roster_of
from assay.cli.asking import plan
from assay.cli.config import load_config
from assay.cli.jobs import GO_ON, JobProgress, OnlyAnEstimate, resumed_by_rerunning, source_of
from assay.cli.recipe import custom_hosts
from assay.cli.terminal import describe_usage, show, show_json, tell
from assay.core.errors import UsageError
from assay.evaluation.advice import mostly_failed
from assay.evaluation.arms import Arm, arms_of
from assay.evaluation.compare import Plan
from assay.store.database import open_database
from assay.store.runs import RunHeader, find_run

EXIT_STOPPED = 3
_OWN = ("repeats", "margin", "baselines", "all_pairs")
_FUNCTION = re.compile(r"(.+\.py):(\w+)(?:@(.+))?")


def run_comparison(data: str, strategies: Sequence[str | Arm], flags: dict[str, Any]) -> int:
    """Returns the exit code."""
    config = load_config()
    timed = flags["check_timeout"] is not None or "sandbox" in config.model_fields_set
    asked = {name: flags.pop(name) for name in list(flags) if name not in _RECIPE}
    recipe, limits = plan("-", flags | _NOT_ASKED, config)
    report, grader = asked["report"], asked["grader"]
    if report:
        _require_writable(report)
    arms = arms_of(map(_arm, strategies), recipe.models or None)
    chosen = Plan(
        source=source_of(data, asked, recipe.sandbox if timed else None, graded=True),
        strategies=arms,
        arguments=recipe.arguments(config),
        grader=_function(*found.groups()[:2]) if (found := _FUNCTION.fullmatch(grader)) else grader,
        memory=asked["memory"] or {"on": "frozen"}.get(config.memory, config.memory),  # type: ignore[arg-type]
        **{name: asked[name] for name in _OWN},
    )
    # With another limit, budget or grader, it is still the same comparison.
    hosts = custom_hosts([str(m) for each in arms for m in roster_of(each.models) if m], config)
    place = str(Path(data).absolute()) if os.path.exists(data) else data
    how = recipe.model_dump(mode="json", exclude={"prices", "folder", "workspace", "sandbox"})
    signature = ["compare", place, [each.name for each in arms], how, hosts]
    run_id, resume = job_id(config.store, signature, asked["fresh"])
    if asked["resume"]:
        run_id, resume = _earlier(config.store, asked["resume"]), True

    def announce(estimate: Estimate) -> None:
        if asked["estimate"]:
            show_json(asdict(estimate)) if asked["as_json"] else show(f"About {estimate}")
            raise OnlyAnEstimate
        tell(f"Estimate, from the start: {estimate}")
        kept = ", with the answers that it has (--fresh starts again)" if resume else ""
        tell(f"{'Going on with run' if resume else 'Run'} {run_id}{kept}")

    header = RunHeader(id=run_id, meta=chosen.meta, limits=limits)
    settings, options = (
        recipe.settings(config),
        run_options(recipe.workspace, asked["in_doubt"], None),
    )
    try:
        with resumed_by_rerunning(), JobProgress() as bar:
            result = run_sync(
                lambda: chosen.run(
                    header, settings, options, resume=resume, on_estimate=announce, progress=bar
                )
            )
    except OnlyAnEstimate:
        return 0
    grading = f" (grading: {describe_usage(result.grading_usage)})" * bool(
        result.grading_usage.calls
    )
    tell(f"Spent: {describe_usage(result.usage)}{grading}")
    if result.stopped:
        tell(f"error: {result.stopped} {GO_ON}")
    show_json(result.to_dict()) if asked["as_json"] else show(str(result))
    if report:
        result.write_report(report)
    return EXIT_STOPPED if result.stopped else int(any(map(mostly_failed, result.arms)))


_NOT_ASKED = {"strategy": "auto", "confidence": False, "memory": "off"}
_RECIPE = (
    *("models", "kind", "tests", "checks", "schemas", "whole_reply", "check_timeout", "tools"),
    *("mcp", "workspace", "criteria", "judge", "entailment", "namespace", "max_tokens", "seed"),
    *("calls", "tokens", "usd"),
)


def _arm(spec: str | Arm) -> str | Arm:
    if not isinstance(spec, str) or not (found := _FUNCTION.fullmatch(spec)):
        return spec
    return Arm(_function(found[1], found[2]), name=spec, models=found[3] and found[3].split("|"))


def _function(file: str, name: str) -> Callable[..., Any]:
    """The file runs as a script does, with its folder on the path."""
    path = Path(file).expanduser().absolute()
    sys.path.insert(0, str(path.parent))
    try:
        function = runpy.run_path(str(path), run_name=path.stem).get(name)
    except Exception as error:  # it is the user's program
        raise UsageError(f"{file} cannot be loaded: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise UsageError(f"{file} defines no function {name}.")
    return function  # type: ignore[no-any-return]


def _require_writable(report: Path) -> None:
    if report.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is HTML, so {report} should end in .html.")
    if report.is_dir() or not os.access(report.parent, os.W_OK):
        raise UsageError(f"{report} cannot be written. Is {report.parent} a folder of yours?")


def _earlier(store: str, prefix: str) -> str:
    with open_database(store) as database:
        record = find_run(database, prefix)
    if record.meta["name"] != "compare" or record.job:
        raise UsageError(f"Run {record.id} is not a comparison.")
    return record.id
