"""`agent()`: ask a model for text, or for a value that matches a schema."""

import json
from collections.abc import Iterable
from typing import Any

from assay.core.arguments import require_integer, require_number, require_text
from assay.core.condense import condense
from assay.core.errors import InvalidOutput, UsageError
from assay.core.model import Message, Model, Request
from assay.core.schema import Mismatch, Schema
from assay.kernel.call import ask
from assay.kernel.context import check_phase
from assay.kernel.run import logger
from assay.kernel.scope import Scope, current_scope
from assay.kernel.step import tags_of

SEEN = '<output label="{label}">\n{text}\n</output>'
SCHEMA = "Reply with JSON only. It must match this JSON Schema:\n{schema}"
ASK_AGAIN = "That reply is not valid:\n{problems}\n\nReply again with the corrected JSON only."


async def agent(
    prompt: str,
    *,
    schema: Any = None,
    instructions: str = "",
    label: str | None = None,
    phase: str | None = None,
    model: str | Model | None = None,
    max_attempts: int = 3,
    sees: Iterable[str] | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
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

    Raises a `RequestError` if the reply is invalid, cut off, empty or refused, or never comes.
    """
    scope = current_scope("agent")
    require_text("The prompt", prompt)
    require_text("instructions", instructions, empty=True)
    require_integer("max_attempts", max_attempts)
    _check_options(label, max_tokens, temperature, top_p, seed, timeout)
    if phase is not None:
        check_phase(scope, phase)
    _count(scope)
    chosen = scope.run.options.resolve_model(model)
    shape = None if schema is None else Schema(schema)

    parts = [*_seen(scope, sees), prompt]
    if shape:
        parts.append(SCHEMA.format(schema=json.dumps(shape.json_schema, ensure_ascii=False)))
    messages: tuple[Message, ...] = (Message("user", "\n\n".join(parts)),)
    if instructions:
        messages = (Message("system", instructions), *messages)

    def read(text: str) -> tuple[Any, str]:
        try:
            return shape.parse(text) if shape else (text, text)
        except Mismatch as mismatch:
            raise InvalidOutput(condense(str(mismatch), 2000), text) from None

    tags = tags_of(scope, model=chosen.name, label=label, phase=phase)
    json_schema = shape.json_schema if shape else None
    for _ in range(max_attempts):
        request = Request(messages, json_schema, max_tokens, temperature, top_p, seed)
        try:
            value, text = await ask(scope, chosen, request, read, tags, timeout)
        except InvalidOutput as error:
            invalid = error
            again = ASK_AGAIN.format(problems=error)
            messages = (*messages, Message("assistant", error.text), Message("user", again))
        else:
            if label:
                scope.publish(label, text)
            return value
    raise InvalidOutput(
        f"No reply from {chosen.name} matched the schema in {max_attempts} attempts: {invalid}",
        invalid.text,
    )


def _check_options(
    label: str | None,
    max_tokens: int | None,
    temperature: float | None,
    top_p: float | None,
    seed: int | None,
    timeout: float | None,
) -> None:
    if label is not None:
        require_text("label", label, empty=True)
    if max_tokens is not None:
        require_integer("max_tokens", max_tokens)
    if temperature is not None:
        require_number("temperature", temperature)
    if top_p is not None:
        require_number("top_p", top_p, zero=False, most=1)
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
