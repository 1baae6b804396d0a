"""`agent()`: ask a model, with or without tools, for text or a value that matches a schema."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from typing import Any, Literal

from assay.core.arguments import require_folder, require_integer, require_number, require_text
from assay.core.attached import AttachedFile, Files, files_of, joined
from assay.core.digest import digest_of
from assay.core.errors import UsageError
from assay.core.file_message import FileMessage, files_in
from assay.core.generation import Reasoning
from assay.core.log import logger
from assay.core.model import Message, Model, Request
from assay.core.schema import Schema
from assay.core.tool import Tools, Toolset, listed_tools
from assay.kernel.agent_type import AgentType
from assay.kernel.context import check_phase
from assay.kernel.conversation import Conversation
from assay.kernel.scope import Scope, current_scope
from assay.kernel.step import tags_of
from assay.kernel.toolbox import Toolbox, gather_tools
from assay.kernel.transcript import messages_data
from assay.kernel.worktree import in_worktree

SEEN = '<output label="{label}">\n{text}\n</output>'
MAX_TURNS = 20


async def agent(
    prompt: str,
    *,
    schema: Any = None,
    tools: Tools | None = None,
    instructions: str = "",
    files: Files | None = None,
    label: str | None = None,
    phase: str | None = None,
    model: str | Model | None = None,
    max_attempts: int = 3,
    max_turns: int = MAX_TURNS,
    isolation: Literal["worktree"] | None = None,
    workspace: str | os.PathLike[str] | None = None,
    agent_type: str | None = None,
    sees: Iterable[str] | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    reasoning: Reasoning | None = None,
    extra_body: Mapping[str, Any] | None = None,
    logprobs: bool | None = None,
    seed: int | None = None,
    timeout: float | None = None,
) -> Any:
    """Ask a model, as a journaled and budgeted step of the current workflow.

        city = await agent("Which city is this about? " + text, schema=City, label="city")

    Returns text, or the validated value for `schema`: a Pydantic model, any type that Pydantic
    can validate, or a JSON Schema dict. An invalid reply is asked for again, with the error
    quoted, up to `max_attempts` replies in all. `instructions` is the system message. `sees` puts
    the outputs of earlier agents with those labels before the prompt. `timeout` is the deadline
    in seconds for each reply, retries included.

    `files` are paths of text files, pictures and PDFs, which go before the prompt. Inside a
    strategy they follow those of its question, which every agent gets.

    `tools` are plain functions, which the model may call for up to `max_turns` replies. They work
    in `workspace`, or with `isolation="worktree"` in a git worktree made from it. `agent_type`
    names a role, such as `"Explore"`.

    Inside a strategy, `max_tokens`, `temperature`, `top_p`, `reasoning`, `extra_body` and
    `logprobs` are by default those of its task. Log-probabilities go into the step's output.

    Raises a `RequestError` if the reply is invalid, cut off, empty or refused, or never comes.
    """
    scope = current_scope("agent")
    require_text("The prompt", prompt)
    require_text("instructions", instructions, empty=True)
    require_integer("max_attempts", max_attempts)
    require_integer("max_turns", max_turns)
    if isolation not in (None, "worktree"):
        raise UsageError(f'isolation must be "worktree" or None, not {isolation!r}.')
    _check_options(label, seed, timeout)
    own: dict[str, Any] = {"max_tokens": max_tokens, "temperature": temperature, "top_p": top_p}
    own |= {"reasoning": reasoning, "extra_body": extra_body, "logprobs": logprobs}
    generation = scope.generation.changed(**{k: v for k, v in own.items() if v is not None})
    if phase is not None:
        check_phase(scope, phase)
    _count(scope)
    chosen = scope.run.options.resolve_model(model)
    shape = schema if schema is None or isinstance(schema, Schema) else Schema(schema)
    role = _role(scope, agent_type)
    given = role.tools if tools is None else listed_tools(tools)

    attached = joined(scope.files, files_of(files)) if files is not None else scope.files
    messages = (*scope.turns, _asking(scope, "\n\n".join([*_seen(scope, sees), prompt]), attached))
    if system := "\n\n".join(filter(None, [role.instructions, instructions])):
        messages = (Message("system", system), *messages)
    request = Request(messages, seed=seed, **vars(generation))
    names = ", ".join(each.name for each in files_in(messages))
    tags = tags_of(scope, model=chosen.name, label=label, phase=phase, files=names)
    changes: dict[str, Any] = {"phase": tags.get("phase")}
    if workspace is not None:
        folder = require_folder("workspace", workspace, scope.workspace)
        changes |= {"workspace": folder, "place": str(folder)}

    with scope.run.spans.agent(label or agent_type, chosen):
        async with AsyncExitStack() as stack:
            inner, prepare, toolbox = scope, None, None
            found = await gather_tools(scope, given, agent_type if role.read_only else None)
            if found or isolation:
                inner = stack.enter_context(scope.nested(**changes))
            if isolation:
                _warn_of_servers(scope, given)
                job = digest_of(chosen.name, messages_data(messages))
                inner, prepare = await stack.enter_async_context(in_worktree(inner, label, job))
            if found:
                toolbox = Toolbox(found, label, prepare)
            conversation = Conversation(inner, chosen, request, tags, timeout)
            value, text = await conversation.answer(shape, max_attempts, toolbox, max_turns)
    if label:
        scope.publish(label, text)
    return value


def _asking(scope: Scope, text: str, files: tuple[AttachedFile, ...]) -> Message:
    if not files:
        return Message("user", text)
    at = len(scope.preamble) if text.startswith(scope.preamble) else 0
    return FileMessage("user", text, files=files, files_at=at)


def _role(scope: Scope, name: str | None) -> AgentType:
    known = scope.run.options.agent_types
    if name is None:
        return AgentType()
    if not isinstance(name, str) or name not in known:
        raise UsageError(
            f"There is no agent type {name!r}. Choose from {', '.join(known)}, or add one with "
            "register_agent_type()."
        )
    return known[name]


def _warn_of_servers(scope: Scope, tools: Iterable[object]) -> None:
    if any(isinstance(each, Toolset) for each in tools):
        scope.run.warn_once("An MCP server serves the whole run, so no worktree isolates it.")


def _check_options(label: str | None, seed: int | None, timeout: float | None) -> None:
    if label is not None:
        require_text("label", label, empty=True)
    if seed is not None:
        require_integer("seed", seed, least=0)
    if timeout is not None:
        require_number("timeout", timeout, zero=False)


def _count(scope: Scope) -> None:
    run = scope.run
    run.agents_started += 1
    if run.agents_started > run.options.max_agents:
        raise UsageError(
            f"This run has made more than {run.options.max_agents:,} agent() calls. "
            "If that is intended, raise Workflow(max_agents=...)."
        )


def _seen(scope: Scope, sees: Iterable[str] | None) -> list[str]:
    parts = []
    for label in dict.fromkeys([sees] if isinstance(sees, str) else sees or ()):
        outputs = scope.outputs(label)
        if not outputs:
            logger.warning("sees=%r is skipped: no finished step visible here has it.", label)
        parts += [SEEN.format(label=label, text=text) for text in outputs]
    return parts
