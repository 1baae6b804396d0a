"""One set of options, put to many questions."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from assay.answers.base import READER_VERSION
from assay.core.attached import files_of
from assay.core.digest import digest_of
from assay.core.errors import BadFile
from assay.core.first_draft import FirstDraft
from assay.core.keys import masked
from assay.data.question import Question, as_asked, own_text
from assay.data.sources import refuse
from assay.jobs.job import Job
from assay.jobs.trial import Trial, failed_trial, trial_key, try_out
from assay.kernel.files import sending_to
from assay.kernel.run import Run
from assay.parts.attempts import TYPE_PROMPTS
from assay.runtime.connections import addresses
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions, described
from assay.solving.problem import Problem
from assay.store.runs import charge_of
from assay.strategies.registry import prompts_of
from assay.verifiers import Judge, all_of

_DRAFT = TypeAdapter(FirstDraft)


class Method:
    """Options for every question of a job.

    A question's kind and criteria beat them, and its verifier, tools and files join theirs.
    With `toolless`, there are no tools from either.
    """

    def __init__(self, options: SolveOptions, settings: Settings, toolless: bool = False) -> None:
        self.options, self.toolless = options.with_memory(settings), toolless
        self._settings = settings
        # Too much here costs only time, because a trial that is made again reuses its requests.
        self._identity = digest_of(
            described(self.options.given()),
            {name: each.text for name, each in prompts_of(options.strategy).items()},
            [READER_VERSION, *(it.text for n, it in TYPE_PROMPTS.items() if getattr(options, n))],
            described(options.schema and options.schema.rules),
            [toolless, settings.unusual(), settings.extra_bodies, addresses(settings)],
        )

    def problem(self, question: Question, first_draft: Any = None, **changes: Any) -> Problem:
        """`changes` are to the options. They and a `first_draft` are JSON data, for workers."""
        shared = self.options
        checks = [each for each in (shared.verifier, question.verifier) if each is not None]
        options = shared.changed(
            prompt=None,  # the data has worded its questions
            kind=question.kind or shared.kind,
            criteria=question.criteria or shared.criteria,
            verifier=all_of(*checks) if len(checks) > 1 else next(iter(checks), None),
            tools=() if self.toolless else (*shared.tools, *question.tools),
            **changes,
        )
        files, own = files_of(question.files), own_text(question)
        draft = first_draft and _DRAFT.validate_python(first_draft)
        return Problem(question.question, options, self._settings, (), files, own, draft)

    def lack(self, question: Question) -> str | None:
        """Why the strategy cannot take this question, or why one of its files cannot be read."""
        try:
            return self.options.strategy.lack(self.problem(question).draft)
        except BadFile as error:
            return str(error)

    async def refuse_bad_files(
        self, run: Run, questions: Iterable[Question], judge: Judge | None = None
    ) -> None:
        """Raises if a file cannot be read, or a model or the grading `judge` cannot see it."""
        problems = []
        for each in (it for it in questions if it.files or self.options.files):
            try:
                problem = self.problem(each)
                await problem.require_sight(run, task := problem.cast(run), task.files)
                if judge:
                    await sending_to(run.options.resolve_model(judge.model), task.files)
            except BadFile as error:
                problems.append(f"{each.where}: {error}")
        refuse(problems)

    def identity(self, run: Run, question: Question, **changes: Any) -> str:
        """It differs if anything does that could change the answer, but for the journal's steps."""
        task = self.problem(question, **changes).cast(run)
        asked = described(
            replace(as_asked(question), answer=None, hidden_check=None, id=None, where="")
        )
        del (
            asked["_row"],
            asked["files"],
        )  # of files it is the content that counts, if there are any
        asked |= {"files": [each.identity for each in task.files]} if task.files else {}
        asked |= {"passages": task._own.passages} if task.grounded else {}
        return digest_of(self._identity, described([asked, changes, task.models, task.judge]))

    async def answer(self, job: Job, key: Any, question: Question, **changes: Any) -> Trial | None:
        """A file that cannot be read or seen fails this question alone."""
        try:
            # Once, so that what is sent is what the identity covers.
            own: Any = await asyncio.to_thread(files_of, question.files) if question.files else ()
            question = replace(question, files=own)
            identity = self.identity(job.run, question, **changes)
            trial: Trial | None = await (
                job.dispatch(self, key, identity, question, changes)
                if job.dispatch
                else try_out(job, self.problem(question, **changes), key, identity)
            )
        except BadFile as error:
            return await failed_on_file(job, key, error)
        if trial and trial.final:
            trial._key = trial_key(identity)
        return trial


async def failed_on_file(job: Job, key: Any, error: BadFile) -> Trial:
    spent = await job.database.ask(charge_of, job.database, member := job.member_id(key))
    return failed_trial(member, spent.usage, masked(str(error)))
