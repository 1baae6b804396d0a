"""One question with its options: checked, made into a task, and answered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from assay.answers.choose import require_one_type
from assay.confidence.probability import with_probability
from assay.core.arguments import require_text
from assay.core.attached import AttachedFile, joined, within_limits
from assay.core.batch_api import require_batch_api
from assay.core.errors import UsageError
from assay.core.file_message import files_in
from assay.core.first_draft import FirstDraft
from assay.core.generation import Generation
from assay.core.keys import masked
from assay.core.model import Message, distinct
from assay.core.own_text import OwnText
from assay.core.task import Outcome, Task, TaskOptions
from assay.data.prompts import question_about_files
from assay.kernel.run import Run
from assay.kernel.scope import Meter, current_scope
from assay.learning.memory import Memory
from assay.learning.remembering import file_case, learn_from, with_recall, with_records
from assay.parts.grounding import UNSUPPORTED, grounded
from assay.parts.poll import with_confidence
from assay.policy.cascade import PolicyStrategy
from assay.runtime.launch import Launch
from assay.runtime.settings import Settings
from assay.solving.editing import answer_with_edits
from assay.solving.files import files_meta, require_sight
from assay.solving.options import SolveOptions
from assay.solving.wording import worded
from assay.verifiers import Verifier, all_of, function
from assay.verifiers.function import scorer as as_scorer
from assay.verifiers.shape import SchemaCheck


@dataclass(frozen=True)
class Problem:
    """A question, with `options` whose memory is open. `turns` came before it.

    In a job, the files of the `options` are shared, and `own_files` follow them.
    """

    question: str
    options: SolveOptions
    settings: Settings
    turns: tuple[Message, ...] = ()
    own_files: tuple[AttachedFile, ...] = ()
    own_text: OwnText | None = None
    first_draft: FirstDraft | None = None

    @classmethod
    def of(
        cls,
        question: Any,
        options: SolveOptions,
        settings: Settings,
        turns: tuple[Message, ...] = (),
    ) -> "Problem":
        """From the question as a user gave it, and options as they were given."""
        text, own = worded(question, options.prompt)
        text = question_about_files(options) if options.files and text == "" else text
        options = replace(options, prompt=None).with_memory(settings)
        return cls(text, options, settings, turns, own_text=own)

    def __post_init__(self) -> None:
        assert self.options.prompt is None, "the template would be left out"
        require_text("The question", self.question)
        require_one_type(self.options)

    @cached_property
    def draft(self) -> Task:
        """The task, but for its models."""
        options = self.options
        # A worked answer may quote code, and a format that asks for a fence expects to see it.
        extract = options.kind in ("general", "code") and "```" not in options.solution_format
        check, scorer = options.verifier, options.scorer
        check = None if check is None else function(check, extract=extract)
        if options.schema:
            shape = SchemaCheck(options.schema)
            check = all_of(shape, check) if check else shape
        elif options.labels and check and check.output_schema is not None:
            raise UsageError("An answer is a label or a record, so give labels or a schema.")
        if options.show_tests and not (check and check.tests_source):
            raise UsageError("show_tests needs a file of tests (--tests), or a tests column.")
        kind = check.kind if check and check.kind and options.kind == "general" else options.kind
        files = within_limits([*options.files, *self.own_files])
        return Task(
            **replace(options, kind=kind, files=files).given(TaskOptions),
            question=self.question,
            models=(),
            verifier=check,
            scorer=None if scorer is None else as_scorer(scorer, extract=extract),
            prompts=options.prompts,
            _row=self.own_text,
        )

    @property
    def meta(self) -> dict[str, Any]:
        description = masked(self.question)[:200]
        meta = {"name": "solve", "strategy": self.options.strategy.name, "description": description}
        return meta | files_meta(self.options.files)

    @property
    def limits(self) -> dict[str, Any]:
        """For a run of its own. The limit on agents is for runaway loops, which built-ins lack."""
        return {"max_agents": math.inf} if self.options.strategy.self_contained else {}

    def cast(self, run: Run) -> Task:
        """The task, with its models and its judge."""
        models = tuple(map(run.options.resolve_model, self.options.models or [None]))
        judge = self.options.judge or run.options.choose_judge(self.options.lead)
        chosen = self.options.strategy
        pinned = chosen.document.setup.revision if isinstance(chosen, PolicyStrategy) else None
        return replace(self.draft, models=models, judge=judge, _revision=pinned or run.revision)

    async def task(self, run: Run) -> Task:
        """The task, once everything that can be refused before a model call has been."""
        if isinstance(check := self.draft.verifier, Verifier):
            await check.prepare()
            if self.draft.tools and check.folder not in (None, run.options.workspace):
                run.warn_once(
                    f"Tools work in {run.options.workspace}, but the check runs in a copy of "
                    f"{check.folder}. Make sure that it tests the files that they change."
                )
        task = self.cast(run)
        for model in task.models:
            run.ledger.check_priced(model)
        if distinct(task.models) < len(task.models):
            run.warn_once(
                f"The roster {', '.join(each.name for each in task.models)} names the same model "
                "more than once. A model adds less to its own answers than another would."
            )
        if (
            task.grounded
            and not isinstance(self.options.memory, Memory)
            and not (task.files or task._own.passages)
        ):
            run.warn_once(
                "A grounded answer needs sources, and there are none. Turn memory on, give files, "
                "or name a table's column of passages with --column context=NAME."
            )
        if why := self.options.strategy.lack(task):
            raise UsageError(why)
        await self.require_sight(run, task, self.options.files)  # its own can fail only one row
        return task

    async def require_sight(self, run: Run, task: Task, files: Sequence[AttachedFile]) -> None:
        shown, options = [*files_in(self.turns), *files], self.options
        await require_sight(run, options.strategy, task, shown, bool(options.confidence))

    async def answer(self, task: Task) -> Outcome:
        """Run the strategy in the current run."""
        options, scope, meter = self.options, current_scope("solve"), Meter()
        strategy, memory, run = options.strategy, options.memory, scope.run
        if options.provider_batch and not run.options.provider_batch:
            raise UsageError("provider_batch is for a whole run, so not for a part of a workflow.")
        if run.agents_started + (least := strategy.calls(task)[0]) > run.options.max_agents:
            raise UsageError(
                f"{strategy.name} needs {least:,} agent() calls, which would take this run past "
                f"{run.options.max_agents:,}. If that is intended, raise Workflow(max_agents=...)."
            )
        first = self.first_draft and replace(self.first_draft)  # this answer's own, to take
        task = replace(task, files=joined(scope.files, task.files), _draft=first)
        await self.require_sight(run, task, task.files)
        with scope.nested(
            files=task.files,
            seed=scope.seed if options.seed is None else options.seed,
            turns=self.turns or scope.turns,
            generation=Generation(**options.given(Generation)),
            meters=(*scope.meters, meter),
        ) as inner:
            try:
                if isinstance(memory, Memory):
                    task = await with_recall(inner, memory, task, options.examples)
                elif memory == "auto":
                    task = await with_records(self.settings, task)
                is_own = strategy.spec._grounds_itself
                outcome = await (self._rated(task) if is_own else grounded(task, self._rated))
                case = file_case(inner, task, strategy, outcome)
                if isinstance(memory, Memory):
                    await learn_from(inner, memory, task, case, outcome)
            finally:
                inner.forget_labels()  # a strategy's "critique" is not the workflow's
        return replace(outcome, usage=meter.usage, run_id=run.header.id)

    async def _rated(self, task: Task) -> Outcome:
        """The strategy's outcome, with a confidence if one was asked for, and its sources."""
        samples = self.options.confidence
        outcome = await answer_with_edits(task, self.options.strategy, self.settings.store)
        if samples and outcome.confidence is None and outcome.stop_reason not in UNSUPPORTED:
            outcome = await with_confidence(task, outcome, samples)
        if outcome.confidence is None and not isinstance(self.options.strategy, PolicyStrategy):
            outcome = with_probability(task, outcome)
        if task.grounded or outcome.sources:
            return outcome
        return replace(outcome, sources=list(task.recalled.passages))

    async def run(self, launch: Launch) -> Outcome:
        """Answer in a run of its own."""
        options = self.limits | {"provider_batch": self.options.provider_batch}
        async with launch.prepared(self.meta, self.options.lead, **options) as run:
            task = await self.task(run)
            if self.options.provider_batch:
                require_batch_api(task.models)

            async def script() -> Outcome:
                return replace(await self.answer(task), usage=run.usage)

            return await launch.execute(run, script)
