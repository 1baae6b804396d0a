"""`solve`'s arguments without a question, so that they can be put to many."""

from collections.abc import Mapping
from typing import Any, Protocol

from assay.core.digest import digest_of
from assay.core.model import Model
from assay.core.tool import listed_tools
from assay.data.question import Question
from assay.jobs.job import Job
from assay.jobs.trial import Trial, try_out
from assay.kernel.run import Run
from assay.learning.remembering import open_memory
from assay.policy.cascade import Cascade
from assay.runtime.settings import Settings
from assay.solving.solve import Problem
from assay.strategies.registry import find_strategy, name_of
from assay.verifiers import all_of
from assay.verifiers.fingerprint import fingerprint


class Crew(Protocol):
    async def answer(
        self, method: "Method", key: Any, identity: str, question: Question, changes: dict[str, Any]
    ) -> Trial | None:
        """As `try_out`, on another machine."""


class Method:
    """A question's kind and criteria beat the method's, and its verifier and tools join them.

    With `toolless`, there are no tools from either.
    """

    def __init__(
        self, arguments: Mapping[str, Any], settings: Settings, toolless: bool = False
    ) -> None:
        self.given, spec = arguments, arguments["strategy"]
        self.strategy = find_strategy(spec)
        self.family = name_of(self.strategy)
        self._memory = open_memory(arguments.get("memory"), self.family, settings)
        self._settings = settings
        self._arguments = {**arguments, "strategy": self.strategy}
        self._tools, self.toolless = listed_tools(arguments.get("tools")), toolless
        options = repr(getattr(spec, "keywords", None))
        written = spec if isinstance(spec, str) else [fingerprint(spec), options]
        self._identity = digest_of(written, [fingerprint(each) for each in self._tools])

    def problem(self, question: Question, **changes: Any) -> Problem:
        shared = self._arguments
        checks = [each for each in (shared.get("verifier"), question.verifier) if each is not None]
        own: dict[str, Any] = {
            "kind": question.kind or shared.get("kind", "general"),
            "criteria": question.criteria or shared.get("criteria"),
            "verifier": all_of(*checks) if len(checks) > 1 else next(iter(checks), None),
            "tools": () if self.toolless else (*self._tools, *question.tools),
        }
        problem = Problem.of(question.question, **(shared | own | changes))
        return problem.with_memory(self._memory, self._settings)

    def lack(self, question: Question) -> str | None:
        """What the strategy needs, and would not have for this question."""
        shared = self._arguments
        if self.family == "repair" and not (shared.get("verifier") or question.verifier):
            return "repair needs a check: --tests, --check, --schema, or a tests column"
        if self.family == "agentic" and not (self._tools or question.tools):
            return "agentic needs tools: --tool or --mcp"
        if isinstance(self.strategy, Cascade):
            misfit = self.strategy.misfit(self.problem(question).draft)
            return str(misfit).rstrip(".") if misfit else None
        return None

    async def answer(self, job: Job, key: Any, question: Question, **changes: Any) -> Trial | None:
        problem = self.problem(question, **changes)
        identity = digest_of(self._identity, _described(problem, job.run))
        if job.crew:
            return await job.crew.answer(self, key, identity, question, changes)
        return await try_out(job, problem, key, identity, question.question)


def _described(problem: Problem, run: Run) -> list[Any]:
    """What else could change the answer."""
    task, memory = problem.draft, problem.memory
    return [
        [run.options.resolve_model(each).name for each in problem.roster],
        task.judge.name if isinstance(task.judge, Model) else task.judge,
        [getattr(each, "identity", None) for each in (task.verifier, task.scorer)],
        [task.kind, task.criteria, task.instructions, task.solution_format, task.max_tokens],
        [dict(task.prompts), task.entailment, [each.name for each in task.experts]],
        [problem.seed, problem.samples, memory and [memory.namespace, memory.frozen]],
    ]
