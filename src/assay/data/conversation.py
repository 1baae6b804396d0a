"""A row that holds chat messages, as the text of one question."""

from collections.abc import Mapping
from typing import Any

from assay.core.errors import UsageError
from assay.data.row import text_of


def is_conversation(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(each, Mapping) and "role" in each for each in value)
    )


def asked_in(messages: list[Mapping[str, Any]]) -> tuple[str, str | None]:
    """The question, and the assistant's reply if that is the last message.

    System messages go before it. Earlier turns are quoted, each after its speaker.
    """
    turns = [(str(each["role"]).lower(), _content(each)) for each in messages]
    reply = turns.pop()[1] if turns[-1][0] == "assistant" else None
    system = [text for role, text in turns if role in ("system", "developer")]
    spoken = [(role, text) for role, text in turns if role not in ("system", "developer")]
    said = [text if len(spoken) == 1 else f"{role.capitalize()}: {text}" for role, text in spoken]
    return "\n\n".join(filter(None, [*system, *said])), reply


def _content(message: Mapping[str, Any]) -> str:
    if message.get("tool_calls") or "content" not in message:
        raise UsageError("A message holds tool calls or no content, so it cannot be asked as text.")
    return text_in(message["content"])


def text_in(content: Any) -> str:
    """A message's content, which is a text or a list of parts."""
    if not isinstance(content, list):
        return text_of("message", content)
    if not all(isinstance(it, Mapping) and isinstance(it.get("text"), str) for it in content):
        raise UsageError(
            "A message has a part that is not text. Save pictures as files, and name their "
            "column with --column files=NAME."
        )
    return "\n\n".join(text_of("message", each["text"]) for each in content)
