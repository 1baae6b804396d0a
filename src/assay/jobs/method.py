"""One set of options, put to many questions."""

from dataclasses import replace
from typing import Any

from assay.answers.base import READER_VERSION
from assay.core.digest import digest_of
from assay.data.question import Question
from assay.jobs.job import Job
from assay.jobs.trial import Trial, try_out
from assay.kernel.run import Run
from assay.parts.attempts import TYPE_PROMPTS
from assay.runtime.connections import addresses
from assay.runtime.settings import Settings
from assay.solving.options import SolveOptions, described
from assay.solving.problem import Problem
from assay.strategies.registry import prompts_of
from assay.verifiers import all_of


class Method:
    """Options for every question of a job.

    A question's kind and criteria beat them, and its verifier and tools join theirs. With
    `toolless`, there are no tools from either.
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

    def problem(self, question: Question, **changes: Any) -> Problem:
        shared = self.options
        checks = [each for each in (shared.verifier, question.verifier) if each is not None]
        options = shared.changed(
            kind=question.kind or shared.kind,
            criteria=question.criteria or shared.criteria,
            verifier=all_of(*checks) if len(checks) > 1 else next(iter(checks), None),
            tools=() if self.toolless else (*shared.tools, *question.tools),
            **changes,
        )
        return Problem(question.question, options, self._settings)

    def lack(self, question: Question) -> str | None:
        """Why the strategy cannot take this question."""
        return self.options.strategy.lack(self.problem(question).draft)

    def identity(self, run: Run, question: Question, **changes: Any) -> str:
        """It differs if anything does that could change the answer, but for the journal's steps."""
        task = self.problem(question, **changes).cast(run)
        asked = replace(question, answer=None, hidden_check=None, id=None, where="")
        return digest_of(self._identity, described([asked, changes, task.models, task.judge]))

    async def answer(self, job: Job, key: Any, question: Question, **changes: Any) -> Trial | None:
        identity = self.identity(job.run, question, **changes)
        trial: Trial | None = await (
            job.dispatch(self, key, identity, question, changes)
            if job.dispatch
            else try_out(job, self.problem(question, **changes), key, identity)
        )
        return trial
