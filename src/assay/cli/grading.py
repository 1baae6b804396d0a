"""What `assay compare` and `assay tune` share: graded questions, and a job that can be rerun."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from assay.cli.asking import plan
from assay.cli.jobs import OVER_BUDGET, JobProgress, OnlyAnEstimate, resumed_by_rerunning, source_of
from assay.cli.terminal import show, show_json, tell
from assay.core.describe import count, describe_usage
from assay.core.errors import UsageError
from assay.core.functions import FUNCTION, function_in
from assay.core.usage import Limits
from assay.data.sources import Source
from assay.evaluation.compare import Plan
from assay.evaluation.comparison import Comparison
from assay.evaluation.graders import GraderChoice
from assay.jobs.estimate import Estimate
from assay.jobs.job import job_id
from assay.recipes.config import Config, load_config
from assay.recipes.recipe import Recipe
from assay.runtime.bridge import run_sync
from assay.runtime.launch import run_options
from assay.store.database import open_database
from assay.store.runs import RunHeader, RunRecord, find_run
from assay.tuning.result import Tuning
from assay.tuning.tuner import Tuner

_NOT_ASKED = {"strategy": "auto", "confidence": False, "memory": "off"}
_RECIPE = (
    *("models", "kind", "tests", "checks", "schemas", "whole_reply", "check_timeout", "tools"),
    *("mcp", "workspace", "criteria", "judge", "entailment", "namespace", "max_tokens", "seed"),
    *("calls", "tokens", "usd"),
)


@dataclass(frozen=True)
class Graded:
    """`asked` are the flags that are not the recipe's."""

    data: str
    asked: dict[str, Any]
    config: Config
    recipe: Recipe
    limits: Limits
    source: Source
    grader: GraderChoice

    @classmethod
    def of(cls, data: str, flags: dict[str, Any]) -> Self:
        config = load_config()
        timed = flags["check_timeout"] is not None or "sandbox" in config.model_fields_set
        asked = {name: flags.pop(name) for name in list(flags) if name not in _RECIPE}
        recipe, limits = plan("-", flags | _NOT_ASKED, config)
        if report := asked["report"]:
            if report.suffix.lower() not in (".html", ".htm"):
                raise UsageError(f"The report is HTML, so {report} should end in .html.")
            require_writable(report)
        source = source_of(data, asked, recipe.sandbox if timed else None, graded=True)
        found = FUNCTION.fullmatch(asked["grader"])
        grader = function_in(found[1], found[2]) if found else asked["grader"]
        return cls(data, asked, config, recipe, limits, source, grader)

    def run(self, work: Plan | Tuner, signature: list[Any], **more: Any) -> Any:
        """The work's result, or None if only an estimate was asked for. `more` is `run_job`'s."""
        asked, store = self.asked, self.config.store
        place = str(Path(self.data).absolute()) if os.path.exists(self.data) else self.data
        run_id, resume = job_id(store, [work.meta["name"], place, *signature], asked["fresh"])
        earlier = None
        if asked["resume"] or resume:
            earlier = _earlier(store, asked["resume"] or run_id, work.meta["name"])
            run_id, resume = earlier.id, True

        def announce(estimate: Estimate) -> None:
            if asked["estimate"]:
                show_json(asdict(estimate)) if asked["as_json"] else show(f"About {estimate}")
                raise OnlyAnEstimate
            tell(f"Estimate, from the start: {estimate}")
            if estimate.exceeds(self.limits):
                tell(OVER_BUDGET)
            kept = ", with the answers that it has (--fresh starts again)" if resume else ""
            tell(f"{'Going on with run' if resume else 'Run'} {run_id}{kept}")

        header = RunHeader(id=run_id, meta=work.meta, limits=self.limits)
        settings = self.recipe.settings(self.config)
        options = run_options(self.recipe.workspace, asked["in_doubt"], None) | more
        try:
            with resumed_by_rerunning(), JobProgress() as bar:
                start: Callable[..., Any] = partial(work.run, header, settings, options)
                result = run_sync(lambda: start(resume=resume, on_estimate=announce, progress=bar))
        except OnlyAnEstimate:
            return None
        spent = describe_usage(result.usage)
        if earlier and result.run_id:
            new = count(result.usage.calls - earlier.usage.calls, "new call")
            spent = f"{new}; since the run began, {spent}"
        tell(f"Spent: {spent}")
        return result

    def present(self, result: Comparison | Tuning) -> None:
        show_json(result.to_dict()) if self.asked["as_json"] else show(str(result))
        if self.asked["report"]:
            result.write_report(self.asked["report"])


def require_writable(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"{path} cannot be written. Is {path.parent} a folder of yours?")


def _earlier(store: str, prefix: str, command: str) -> RunRecord:
    with open_database(store) as database:
        record = find_run(database, prefix)
    if record.meta["name"] != command or record.job:
        raise UsageError(f"Run {record.id} is not one of `assay {command}`.")
    return record
