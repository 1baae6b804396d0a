"""`solve`: answer one question with a strategy, as a run of its own or inside the current one."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from assay.core.arguments import require_integer, require_text
from assay.core.errors import UsageError
from assay.core.expert import Expert
from assay.core.keys import masked
from assay.core.model import Message, Model, distinct
from assay.core.task import KINDS, Attempt, Kind, Outcome, Strategy, Task
from assay.core.tool import Tools, listed_tools
from assay.core.usage import Price, limits_of
from assay.kernel.events import Listener
from assay.kernel.flow import resolved
from assay.kernel.run import InDoubt, Run
from assay.kernel.scope import Meter, active_scope, current_scope
from assay.learning.memory import Memory
from assay.learning.remembering import (
    Mode,
    file_case,
    learn_from,
    open_memory,
    with_recall,
    with_records,
)
from assay.parts.attempts import assessed, conclude
from assay.parts.poll import with_confidence
from assay.policy.cascade import Cascade
from assay.policy.policy import PolicyChoice, policy_of
from assay.providers.endpoint import Endpoint
from assay.runtime.bridge import sync_twin
from assay.runtime.connections import guard_keys
from assay.runtime.launch import Folder, launching, new_run_id, run_options
from assay.runtime.models import Roster, roster_of
from assay.runtime.settings import Settings
from assay.solving.pins import under_policy
from assay.store.runs import RunHeader
from assay.strategies.registry import checked_prompts, find_strategy, name_of
from assay.verifiers import Verifier, function
from assay.verifiers.function import scorer as as_scorer

CONFIDENCE_SAMPLES = 10
MAX_SAMPLES = 100


async def solve(
    question: str,
    *,
    strategy: str | Strategy = "auto",
    kind: Kind = "general",
    verifier: Callable[[str], Any] | None = None,
    tools: Tools | None = None,
    models: Roster = None,
    seed: int | None = None,
    instructions: str = "",
    solution_format: str = "",
    criteria: str | None = None,
    scorer: Callable[[str], Any] | None = None,
    judge: str | Model | None = None,
    confidence: bool | int = False,
    entailment: str = "auto",
    prompts: Mapping[str, str] | None = None,
    memory: Memory | Mode | bool | None = None,
    experts: Iterable[Expert] = (),
    max_tokens: int | None = None,
    policy: PolicyChoice | None = None,
    budget_calls: int | None = None,
    budget_tokens: int | None = None,
    budget_usd: float | None = None,
    prices: Mapping[str, Price] | None = None,
    endpoints: Mapping[str, Endpoint] | None = None,
    workspace: Folder = None,
    resume_run_id: str | None = None,
    in_doubt: InDoubt = "stop",
    on_event: Listener | None = None,
) -> Outcome:
    """Answer a question, and say how far the answer can be trusted and what it cost.

        outcome = await solve("Write slugify(text).", verifier=pytest_file("test_slug.py"))

    `strategy` is a name such as `"repair:max_attempts=8"`, or your own async function of a `Task`.
    `verifier` comes from `assay.verifiers`, or is any callable from the answer to `bool` or
    `(bool, feedback)`. `solution_format` tells the model what shape of answer to give. `tools` are
    functions that it may call, and `instructions` is its system message.

    Answers are written to `criteria`, and the model `judge` scores against them. A `scorer`, from
    the answer to a number, leads `best-of` and `ensemble` instead. `confidence` draws ten more
    samples, or as many as it says, to rate the answer; `entailment` says how their meanings are
    compared. `prompts` replaces prompts by name.

    With `memory` (True, "frozen" or a `Memory`), relevant notes and lessons join the prompt, and a
    verified outcome is learned from. Only the panel has one unasked. `experts` join the panel's.

    A `policy` from `tune`, or its file, decides the strategy, models, prompts and memory.

    Inside a workflow it joins that run, and takes its budget and prices from there. It raises
    `BudgetExhausted` or a `ModelError` only if it has no answer at all.
    """
    arguments: dict[str, Any] = {
        "strategy": strategy,
        "kind": kind,
        "verifier": verifier,
        "tools": tools,
        "models": models,
        "seed": seed,
        "instructions": instructions,
        "solution_format": solution_format,
        "criteria": criteria,
        "scorer": scorer,
        "judge": judge,
        "confidence": confidence,
        "entailment": entailment,
        "prompts": prompts,
        "memory": memory,
        "experts": experts,
        "max_tokens": max_tokens,
    }
    settings = Settings().with_environment().with_arguments(prices, endpoints)
    if policy is not None:
        arguments = under_policy(policy_of(policy), arguments, settings)
    problem = Problem.of(question, **arguments)
    limits = limits_of(calls=budget_calls, tokens=budget_tokens, usd=budget_usd)
    if scope := active_scope():
        if any([limits, prices, endpoints, workspace, resume_run_id, on_event, in_doubt != "stop"]):
            raise UsageError(
                "Inside a workflow, solve() joins that run. Set its budget, prices, endpoints, "
                "workspace, resume_run_id, in_doubt and on_event on the Workflow."
            )
        problem = problem.remembering(settings)
        return await problem.answer(await problem.task(scope.run))
    guard_keys(settings)
    header = RunHeader(id=resume_run_id or new_run_id(), meta=problem.meta, limits=limits)
    options = run_options(workspace, in_doubt, on_event)
    return await problem.run(header, settings, options, resume=bool(resume_run_id))


solve_sync = sync_twin(solve)


@dataclass(frozen=True)
class Problem:
    """`solve`'s arguments, checked."""

    draft: Task
    strategy: Strategy
    verifier: Verifier | None
    roster: tuple[str | Model | None, ...]
    seed: int | None
    samples: int  # for a confidence
    wants_memory: Memory | Mode | bool | None
    turns: tuple[Message, ...] = ()  # before the question
    memory: Memory | None = None
    records: Settings | None = None  # where `auto` finds meta-knowledge, if it has no memory

    @classmethod
    def of(
        cls,
        question: str,
        *,
        strategy: str | Strategy,
        kind: Kind = "general",
        verifier: Callable[[str], Any] | None = None,
        tools: Tools | None = None,
        models: Roster = None,
        seed: int | None = None,
        instructions: str = "",
        solution_format: str = "",
        criteria: str | None = None,
        scorer: Callable[[str], Any] | None = None,
        judge: str | Model | None = None,
        confidence: bool | int = False,
        entailment: str = "auto",
        prompts: Mapping[str, str] | None = None,
        memory: Memory | Mode | bool | None = None,
        experts: Iterable[Expert] = (),
        max_tokens: int | None = None,
    ) -> "Problem":
        require_text("The question", question)
        require_text("solution_format", solution_format, empty=True)
        require_text("instructions", instructions, empty=True)
        if kind not in KINDS:
            raise UsageError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
        if criteria is not None:
            require_text("criteria", criteria, empty=True)
        if not isinstance(confidence, int) or not 0 <= confidence <= MAX_SAMPLES:
            raise UsageError(f"confidence is True, or a number of samples up to {MAX_SAMPLES}.")
        if not re.fullmatch("auto|none|judge|nli(:.+)?", str(entailment)):
            raise UsageError(
                f"entailment is auto, none, judge, nli or nli:MODEL, not {entailment!r}."
            )
        if seed is not None:
            require_integer("seed", seed, least=0)
        if max_tokens is not None:
            require_integer("max_tokens", max_tokens)
        roster = roster_of(models)

        panel = tuple(experts) if isinstance(experts, Iterable) else (experts,)
        if not all(isinstance(each, Expert) for each in panel):
            raise UsageError('experts should look like [Expert("pharmacist", "wrong doses")].')

        # A worked answer may quote code, and a format that asks for a fence expects to see it.
        extract = kind in ("general", "code") and "```" not in solution_format
        check = None if verifier is None else function(verifier, extract=extract)
        draft = Task(
            question=question,
            models=(),
            kind=check.kind if check and check.kind and kind == "general" else kind,
            verifier=check,
            tools=listed_tools(tools),
            instructions=instructions,
            solution_format=solution_format,
            max_tokens=max_tokens,
            criteria=(criteria or "").strip() or None,
            scorer=None if scorer is None else as_scorer(scorer, extract=extract),
            judge=judge,
            entailment=entailment,
            prompts=checked_prompts(prompts),
            experts=panel,
        )
        samples = CONFIDENCE_SAMPLES if confidence == 1 else int(confidence)
        return cls(draft, find_strategy(strategy), check, roster, seed, samples, memory)

    def remembering(self, settings: Settings) -> "Problem":
        memory = open_memory(self.wants_memory, name_of(self.strategy), settings)
        return self.with_memory(memory, settings)

    def with_memory(self, memory: Memory | None, settings: Settings) -> "Problem":
        unasked = (settings.memory if self.wants_memory is None else self.wants_memory) == "auto"
        consults = unasked and name_of(self.strategy) == "auto"
        return replace(self, memory=memory, records=settings if consults else None)

    @property
    def meta(self) -> dict[str, Any]:
        description = masked(self.draft.question)[:200]
        return {"name": "solve", "strategy": name_of(self.strategy), "description": description}

    async def task(self, run: Run) -> Task:
        """The task, once everything that can be refused before a model call has been."""
        if self.verifier:
            await self.verifier.prepare()
            if self.draft.tools and self.verifier.folder not in (None, run.options.workspace):
                run.warn_once(
                    f"Tools work in {run.options.workspace}, but the check runs in a copy of "
                    f"{self.verifier.folder}. Make sure that it tests the files that they change."
                )
        models = tuple(map(run.options.resolve_model, self.roster))
        for model in models:
            run.ledger.check_priced(model)
        if distinct(models) < len(models):
            run.warn_once(
                f"The roster {', '.join(each.name for each in models)} names the same model more "
                "than once. A model adds less to its own answers than another would."
            )
        judge = self.draft.judge or run.options.choose_judge(self.roster[0])
        task = replace(self.draft, models=models, judge=judge)
        if isinstance(self.strategy, Cascade) and (error := self.strategy.misfit(task)):
            raise error
        return task

    async def answer(self, task: Task) -> Outcome:
        """Run the strategy in the current run."""
        scope, meter = current_scope("solve"), Meter()
        seed = scope.seed if self.seed is None else self.seed
        turns = self.turns or scope.turns
        with scope.nested(seed=seed, turns=turns, meters=(*scope.meters, meter)) as inner:
            try:
                if self.memory:
                    task = await with_recall(inner, self.memory, task)
                elif self.records:
                    task = await with_records(self.records, task)
                outcome = await _as_outcome(task, await resolved(self.strategy(task)))
                if self.samples and outcome.confidence is None:
                    outcome = await with_confidence(task, outcome, self.samples)
                case = file_case(inner, task, name_of(self.strategy), outcome)
                if self.memory:
                    await learn_from(inner, self.memory, task, case, outcome)
            finally:
                inner.forget_labels()  # a strategy's "critique" is not the workflow's
        return replace(outcome, usage=meter.usage, run_id=scope.run.header.id)

    async def run(
        self, header: RunHeader, settings: Settings, options: dict[str, Any], *, resume: bool
    ) -> Outcome:
        """Answer in a run of its own."""
        problem = self.remembering(settings)
        async with launching(header, settings, self.roster[0], **options) as launch:
            task = await self.task(launch.run)

            async def script() -> Outcome:
                return replace(await problem.answer(task), usage=launch.run.usage)

            return await launch.execute(script, resume=resume)


async def _as_outcome(task: Task, result: object) -> Outcome:
    if isinstance(result, str):
        return conclude(
            task, [await assessed(task, Attempt(model=task.models[0].name, text=result))]
        )
    if not isinstance(result, Outcome):
        raise UsageError(f"A strategy returns an Outcome or text, not {type(result).__name__}.")
    return result
