"""A row that holds chat messages, as the text of one question."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from assay.core.errors import UsageError
from assay.data.row import text_of

_ROLES = {"human": "user", "gpt": "assistant", "developer": "system"}


class ChatTurn(NamedTuple):
    """One message."""

    role: str
    text: str


def turns_in(value: Any) -> list[ChatTurn] | None:
    """None unless it is a list of messages, with `role` and `content` or `from` and `value`."""
    if not (isinstance(value, list) and value and all(isinstance(it, Mapping) for it in value)):
        return None
    for speaker, said in (("role", "content"), ("from", "value")):
        if all(speaker in each for each in value) and any(said in each for each in value):
            if any(each.get("tool_calls") or said not in each for each in value):
                raise UsageError("A message holds tool calls or no content, so it cannot be asked.")
            roles = (str(each[speaker]).lower() for each in value)
            return [
                ChatTurn(_ROLES.get(role, role), text_in(each[said]))
                for role, each in zip(roles, value, strict=True)
            ]
    return None


def as_question(turns: list[ChatTurn]) -> str:
    """System messages go first. If there are several others, each follows its speaker's name."""
    spoken = [each for each in turns if each.role != "system"]
    said = [it.text if len(spoken) == 1 else f"{it.role.capitalize()}: {it.text}" for it in spoken]
    return "\n\n".join(filter(None, [*(it.text for it in turns if it.role == "system"), *said]))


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
