"""`solve`: answer one question with a strategy, as a run of its own or inside the current one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from assay.core.errors import UsageError
from assay.core.generation import Generation
from assay.core.task import Outcome, Strategy
from assay.kernel.scope import active_scope
from assay.learning.memory import Memory
from assay.learning.remembering import Mode
from assay.policy.policy import PolicyChoice, policy_of
from assay.runtime.bridge import sync_twin
from assay.runtime.connections import guard_keys
from assay.runtime.launch import RunKeywords
from assay.solving.options import AnswerKeywords, spelled_out, split
from assay.solving.pins import under_policy
from assay.solving.problem import Problem


@spelled_out
async def solve(
    question: str | Mapping[str, Any] = "",
    *,
    prompt: str | None = None,
    strategy: str | Strategy = "auto",
    confidence: bool | int = False,
    memory: Memory | Mode | bool | None = None,
    policy: PolicyChoice | None = None,
    **keywords: Unpack[AnswerKeywords],
) -> Outcome:
    """Answer a question, and say how far the answer can be trusted and what it cost.

        outcome = await solve("Write slugify(text).", verifier=pytest_file("test_slug.py"))

    `strategy` is a name such as `"repair:max_attempts=8"`, or your own async function of a `Task`.
    `verifier` comes from `assay.verifiers`, or is any callable from the answer to `bool` or
    `(bool, feedback)`, and `show_tests` puts its tests in the prompt.
    `solution_format` tells the model what shape of answer to give. `tools` are
    functions that it may call, and `instructions` is its system message. `max_tokens`,
    `temperature`, `top_p`, `reasoning` and `extra_body` go to every call of the strategy.

    `prompt` is a template over `{columns}`, which a dict fills, or a text if there is only one.
    `files` are paths of text files, pictures and PDFs. Every call gets them with the question.

    With `labels` (a list, an Enum or a dict of descriptions), the answer is one of them. With a
    `schema`, it is a record, which a vote decides field by field, leaving out those in `free_text`.
    Either is the outcome's `value`. With a `key`, answers are the same if it gives equal results.

    Answers are written to `criteria`, and the model `judge` scores against them. A `scorer`, from
    the answer to a number, leads `best-of` and `ensemble` instead. `confidence` draws ten more
    samples, or as many as it says, to rate the answer; `entailment` says how their meanings are
    compared. `prompts` replaces prompts by name.

    With `memory` (True, "frozen" or a `Memory`), relevant notes and lessons join the prompt, and a
    verified outcome is learned from. So do its nearest verified `examples`. Only the panel and
    `nearest` have one unasked. `experts` join the panel's. If `grounded`, the answer must be
    supported by a quotation from the notes or files, which are its `sources`, or it abstains.

    A `policy` from `tune`, or its file, decides the strategy, models, prompts and memory.

    Inside a workflow it joins that run, and takes its budget and prices from there. It raises
    `BudgetExhausted` or a `ModelError` only if it has no answer at all.
    """
    strategy = strategy or "auto" if policy else strategy
    options, launch = split(
        "solve", keywords, prompt=prompt, strategy=strategy, confidence=confidence, memory=memory
    )
    if scope := active_scope():
        own = {name: it for name, it in keywords.items() if name in RunKeywords.__optional_keys__}
        if launch.limits or any(it and it != "stop" for it in own.values()):
            raise UsageError(
                "Inside a workflow, solve() joins that run. Set its budget, prices, endpoints, "
                "workspace, resume_run_id, in_doubt and on_event on the Workflow."
            )
        options = replace(options, **scope.generation.given() | options.given(Generation))
    guard_keys(launch.settings)
    if policy is not None:
        options = under_policy(policy_of(policy), options, launch.settings)
    problem = Problem.of(question, options, launch.settings)
    return await (problem.answer(await problem.task(scope.run)) if scope else problem.run(launch))


solve_sync = sync_twin(solve)
