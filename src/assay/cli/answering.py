"""Run a recipe and print its outcome, for `assay solve` and `assay runs resume` alike."""

import time
from contextlib import suppress

from assay.cli.progress import ProgressDisplay
from assay.cli.terminal import show, show_json, tell
from assay.core.describe import describe_usage, one_line, printable
from assay.core.errors import AssayError, StoreError
from assay.core.keys import masked, masked_data
from assay.core.task import Outcome
from assay.core.usage import Limits
from assay.kernel.run import Decision
from assay.recipes.config import Config
from assay.recipes.recipe import Recipe
from assay.runtime.bridge import run_sync
from assay.runtime.launch import Launch, new_run_id, run_options
from assay.solving.editing import ACCEPTED, stored_changes
from assay.solving.files import files_to_resume
from assay.solving.problem import Problem
from assay.store.database import open_database

DIFF_CHARS, QUOTE_CHARS = 50_000, 400
_HELD_BACK = (
    "The workspace is as it was. To see the changes: assay runs diff {0}. "
    "To take them: assay runs apply {0}"
)
_WHY = {
    "budget": " (the budget ended the strategy early, and this is the best so far)",
    "provider_error": " (the provider failed)",
    "unsure": " (the policy is unsure, and this is only its best guess)",
    "changed": " (its function does not ask as it did in tuning)",
    "no_answer": " (no reply gave an answer that could be read)",
    "judge_failed": " (the judge failed)",
    "synthesis_failed": " (the synthesis failed)",
}


def answer(
    recipe: Recipe,
    limits: Limits,
    config: Config,
    *,
    resume: str | None = None,
    in_doubt: Decision = "stop",
    as_json: bool,
    verbose: bool,
) -> int:
    """Returns the exit code."""
    started = time.monotonic()
    outcome = run_recipe(recipe, limits, config, ProgressDisplay(verbose), resume, in_doubt)
    report(outcome, time.monotonic() - started, as_json)
    held_back = outcome.details.get("diff") and not outcome.details.get("applied")
    return 0 if outcome.status in ACCEPTED and not held_back else 1


def run_recipe(
    recipe: Recipe,
    limits: Limits,
    config: Config,
    progress: ProgressDisplay,
    resume: str | None = None,
    in_doubt: Decision = "stop",
) -> Outcome:
    settings = recipe.settings(config)
    files = files_to_resume(config.store, resume, recipe.file_paths) if resume else None
    problem = Problem.of(recipe.question, recipe.solve_options(config, files), settings)
    launch = Launch(
        settings=settings,
        limits=limits,
        options=run_options(recipe.workspace, in_doubt, progress)
        | {"tell": tell, "shows_text": progress.shows_text},
        run_id=resume or new_run_id(),
        resume=bool(resume),
        recipe=masked_data(recipe.model_dump(mode="json")),
    )
    try:
        with progress:
            return run_sync(lambda: problem.run(launch))
    except (KeyboardInterrupt, AssayError) as error:
        if progress.run_id and recipe.tools:
            _tell_of_unfinished(settings.store, progress.run_id)
        if progress.run_id and isinstance(error, KeyboardInterrupt):
            tell(f"Interrupted. To go on: assay runs resume {progress.run_id}")
        raise


def _tell_of_unfinished(store: str, run_id: str) -> None:
    with suppress(StoreError), open_database(store) as database:
        if stored_changes(database, run_id):
            tell(_HELD_BACK.format(run_id))


def report(outcome: Outcome, seconds: float, as_json: bool = False) -> None:
    if as_json:
        show_json(outcome.to_dict())
    else:
        show(outcome.answer)
        if printable(outcome.answer) != outcome.answer.replace("\r\n", "\n"):
            tell("warning: control characters were dropped from the answer; --json has it exactly.")
    if diff := outcome.details.get("diff"):
        if not as_json:
            tell(masked(diff)[:DIFF_CHARS].removesuffix("\n"))
            if len(diff) > DIFF_CHARS:
                tell(f"[The diff is cut here. For all of it: assay runs diff {outcome.run_id}]")
        applied = outcome.details.get("applied")
        tell(
            "These changes are in the workspace." if applied else _HELD_BACK.format(outcome.run_id)
        )
    for each in outcome.sources:
        quote = f': "{one_line(each.quote, QUOTE_CHARS)}"' if each.quote else ""
        tell(f"{'Source' if each.quote else 'Recalled'}: {one_line(each.place)}{quote}")
    if outcome.status == "abstained" and (unsupported := outcome.details.get("unsupported")):
        tell(one_line(unsupported["why"]))
    status = outcome.status + _WHY.get(outcome.stop_reason, "")
    if outcome.confidence is not None:
        status += f", confidence {outcome.confidence:.2f}"
        status += "" if outcome.calibrated else f" (by {outcome.confidence_source}, uncalibrated)"
    if unsure := sorted((share, path) for path, share in outcome.fields.items() if share < 1):
        listed = ", ".join(f"{path} {share:.2f}" for share, path in unsure[:10])
        tell(f"Fields that the samples disagree on: {listed}")
    tell(f"{status}: {describe_usage(outcome.usage)}, {seconds:.1f} s, run {outcome.run_id}")
