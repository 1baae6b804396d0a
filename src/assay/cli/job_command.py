"""Run a batch, a comparison or a tuning from its flags. The same command again resumes it."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from assay.cli.asking import plan
from assay.cli.job_progress import JobProgress
from assay.cli.jobs import require_temporal
from assay.cli.preview import as_text
from assay.cli.progress import ProgressDisplay
from assay.cli.terminal import show, show_json, tell
from assay.core.describe import count, describe_usage
from assay.core.errors import AssayError, UsageError
from assay.core.template import column_name
from assay.core.usage import Usage
from assay.data.prompts import read_prompts
from assay.data.sources import Source
from assay.jobs.estimate import Estimate
from assay.jobs.preview import Preview
from assay.jobs.runner import SCHEMA_IS_NO_CHECK, JobPlan, Staffing, job_id, run_job
from assay.recipes.config import Config
from assay.runtime.bridge import run_sync
from assay.runtime.launch import Launch, run_options
from assay.store.database import open_database
from assay.store.runs import find_run

R = TypeVar("R")

# Arms and stages decide these, and so does a flag of another meaning.
_NOT_SHARED = {
    "strategy": "auto",
    "confidence": False,
    "memory": "off",
    "policy": None,
    "prompt": (),
}


class _OnlyAnEstimate(Exception):
    """Ends a job before its first call."""


class JobCommand:
    """A job's flags, read. One that is `graded` has answers to compare with, and a report."""

    def __init__(self, data: str, flags: dict[str, Any], config: Config, graded: bool) -> None:
        self.data, self.flags, self.config = data, flags, config
        self._asked, self.prompts = flags | {"data": data}, {}
        if graded:  # its prompts are rivals, so they are the job's, and in no recipe
            settings = dict(config.options)
            usual = None if flags.get("policy") else settings.get("prompt")
            self.prompts = read_prompts(flags["prompt"] or usual)
            settings.pop("prompt", None)
            self.config = config = config.model_copy(update={"options": settings})
            self._asked |= _NOT_SHARED
        self.recipe, limits = plan("-", self._asked, config)
        self.options = self.recipe.solve_options(config)
        if report := flags.get("report"):
            if report.suffix.lower() not in (".html", ".htm"):
                raise UsageError(f"The report is HTML, so {report} should end in .html.")
            require_writable(report)
        timed = flags["check_timeout"] is not None or "sandbox" in config.model_fields_set
        sandbox = self.recipe.sandbox if timed or not graded else None
        reading = flags | {"columns": columns_of(flags["columns"])}
        self.source = Source.of(data, reading, graded=graded, sandbox=sandbox)
        written = (flags.get(each) for each in ("out", "report"))
        self.source.without = [Path(each).expanduser().resolve() for each in written if each]
        place = Path(data).absolute() if graded else Path(data).resolve()
        self.place = str(place) if os.path.exists(data) else data
        steps = ProgressDisplay(verbose=True, spinner=False) if flags.get("verbose") else None
        self.launch = Launch(
            settings=self.recipe.settings(config),
            limits=limits,
            options=run_options(self.recipe.workspace, flags["in_doubt"], steps) | {"tell": tell},
        )
        self._spent_before: Usage | None = None
        self._preview = Preview()

    def find_run(self, name: str, *signature: Any) -> None:
        """Go on with the run that `--resume` names, or else the latest with this signature."""
        store, named = self.config.store, self.flags.get("resume")
        run_id, resume = job_id(store, [name, self.place, *signature], self.flags["fresh"])
        if named or resume:
            with open_database(store) as database:
                record = find_run(database, named or run_id)
            if record.meta["name"] != name or record.job:
                raise UsageError(f"Run {record.id} is not one of `assay {name}`.")
            run_id, resume, self._spent_before = record.id, True, record.usage
            if self.recipe.schemas and SCHEMA_IS_NO_CHECK not in record.meta:
                self._take_schema_as_check()
        self.launch = replace(self.launch, run_id=run_id, resume=resume)

    def find_comparison(self, arms: list[str], hosts: dict[str, str]) -> None:
        """A stored comparison is still the same one if a judge is then named to decide answers."""
        unjudged = plan(
            "-", self._asked | {"judge": None}, self.config.model_copy(update={"judge": None})
        )
        prompts = [[each.text for each in self.prompts.values()]] * bool(self.prompts)
        for recipe in (self.recipe, unjudged[0], self.recipe):
            self.find_run("compare", arms, recipe.signature, hosts, *prompts)
            if self.launch.resume or self.flags["fresh"]:
                return

    def _take_schema_as_check(self) -> None:
        """Other prompts would make an older release's run pay for every answer again."""
        if self.options.free_text:
            raise UsageError("This run votes on whole records. For --free-text, add --fresh.")
        tell(
            "This run began with whole-record votes. For votes by field, start again with --fresh."
        )
        self.recipe.schema_is_a_check = True
        self.options = self.recipe.solve_options(self.config)

    def run(self, work: JobPlan[R], strategies: Iterable[str | None] = ()) -> R | None:
        """None if only an estimate was asked for. Workers need the files of the `strategies`."""
        staffing = self._staffing(strategies)
        try:
            with JobProgress(steady=not self.options.provider_batch) as bar:
                hooks = self._announce, bar, staffing, self._show_preview
                return run_sync(lambda: run_job(work, self.launch, *hooks))
        except _OnlyAnEstimate:
            return None
        except KeyboardInterrupt:
            tell("Interrupted. To go on, run the same command again.")
            raise
        except AssayError as error:
            error.run_id = None  # `assay runs resume` is not the way on
            raise

    def tell_spent(self, usage: Usage) -> None:
        spent = describe_usage(usage)
        if self._spent_before and usage.calls:
            new = count(usage.calls - self._spent_before.calls, "new call")
            spent = f"{new}; since the run began, {spent}"
        tell(f"Spent: {spent}")

    def present(self, result: Any) -> None:
        show_json(result.to_dict()) if self.flags["as_json"] else show(str(result))
        if self.flags["report"]:
            result.write_report(self.flags["report"])

    def _show_preview(self, preview: Preview) -> None:
        self._preview = preview
        tell(as_text(preview, whole=self.flags["estimate"]))

    def _announce(self, estimate: Estimate) -> None:
        if self.flags["estimate"]:
            figures = asdict(estimate) | asdict(self._preview)
            show_json(figures) if self.flags["as_json"] else show(f"About {estimate}")
            raise _OnlyAnEstimate
        tell(f"Estimate, from the start: {estimate}")
        if estimate.exceeds(self.launch.limits):
            tell("warning: the budget is below that estimate, so this may stop before the end.")
        going_on = "Going on with run {}, with the answers that it has (--fresh starts again)"
        tell((going_on if self.launch.resume else "Run {}").format(self.launch.run_id))

    def _staffing(self, strategies: Iterable[str | None]) -> Staffing:
        if (address := self.flags.get("temporal")) is None:
            return nullcontext
        if self.options.provider_batch:
            raise UsageError(
                "With --provider-batch the provider does the work, so leave out --temporal."
            )
        require_temporal("--temporal")
        from assay.cluster.dispatch import dispatching
        from assay.recipes.workers import WorkerRecipe

        beside = None if self.recipe.policy else self.flags["policy"]
        setup = WorkerRecipe.of(
            self.recipe,
            self.config,
            strategies,
            data=self.data,
            in_doubt=self.flags["in_doubt"],
            beside=beside and Path(beside).expanduser(),
        )
        return partial(dispatching, address, setup.model_dump(mode="json"))


def require_writable(path: Path) -> None:
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"{path} cannot be written. Is {path.parent} a folder of yours?")


def columns_of(given: Iterable[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for each in given:
        ours, equals, theirs = each.partition("=")
        if not equals:
            raise UsageError(f"--column reads OURS=THEIRS, as in question={each}.")
        name, theirs = column_name(ours), theirs.strip()
        if column_name(columns.setdefault(name, theirs)) != column_name(theirs):
            raise UsageError(
                f"The column {name} is mapped twice, to {columns[name]} and to {theirs}. To ask "
                f"with several columns, write --prompt '{{{columns[name]}}} {{{theirs}}}'."
            )
    return columns
