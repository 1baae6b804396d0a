"""Requests and replies as the journal holds them. This is a stored format.

Unset fields are left out, so a field added later does not change existing digests.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from assay.core import errors
from assay.core.file_message import FileMessage
from assay.core.keys import masked
from assay.core.logprobs import IMPOSSIBLE, Logprobs, TokenLogprob
from assay.core.model import Message, Reply, Request, ToolCall
from assay.core.reply_size import MOST_CHARS, ReplyTooLarge


def request_data(request: Request) -> dict[str, Any]:
    data = {
        **{name: getattr(request, name) for name in Request.__slots__},
        "messages": messages_data(request.messages),
        "tools": list(map(asdict, request.tools)) or None,
    }
    return {name: value for name, value in data.items() if value is not None}


def messages_data(messages: Iterable[Message]) -> list[dict[str, Any]]:
    listed = []
    for each in messages:
        data: dict[str, Any] = {"role": each.role, "content": each.content}
        if each.tool_calls:
            data["tool_calls"] = list(map(asdict, each.tool_calls))
        if each.answers:
            data["answers"] = each.answers.id
        if isinstance(each, FileMessage):
            data |= {"files": [file.identity for file in each.files], "files_at": each.files_at}
        listed.append(data)
    return listed


def stored_request(request: Request) -> dict[str, Any]:
    """A later turn of a tool loop stores only what is new, so its row does not grow with the loop.

    `earlier` counts the messages that are left out; the steps before it hold them.
    """
    data = request_data(request)
    turns = [index for index, each in enumerate(request.messages) if each.tool_calls]
    if turns:
        data.pop("tools", None)
        data |= {"messages": data["messages"][turns[-1] :], "earlier": turns[-1]}
    return data


def reply_data(reply: Reply) -> dict[str, Any]:
    if len(reply.text) + sum(len(str(each.arguments)) for each in reply.tool_calls) > MOST_CHARS:
        return error_data(ReplyTooLarge())
    data: dict[str, Any] = {"text": reply.text, "finish": reply.finish}
    if reply.tool_calls:
        data |= {"tool_calls": list(map(asdict, reply.tool_calls)), "extras": reply.extras}
    # Tokens could spell a key that is masked in the text.
    if reply.logprobs and masked(reply.text) == reply.text:
        data["logprobs"] = [
            [it.token, _finite(it.logprob), [[text, _finite(p)] for text, p in it.alternatives]]
            for it in reply.logprobs
        ]
    return data


def _finite(logprob: float) -> float:
    return float(logprob) if math.isfinite(logprob) else IMPOSSIBLE


def logprobs_of(output: dict[str, Any]) -> Logprobs | None:
    listed = output.get("logprobs") or ()
    return tuple(TokenLogprob(text, p, tuple(map(tuple, top))) for text, p, top in listed) or None


def error_data(error: errors.AssayError) -> dict[str, Any]:
    public = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {"error": public.__name__, "message": str(error)}


def message_of(output: dict[str, Any], model: str) -> Message:
    """The usable reply in a step's output. Live and replayed outcomes both pass through here."""
    if "error" in output:
        raise getattr(errors, output["error"], errors.RequestError)(output["message"])
    text: str = output["text"]
    calls = tuple(ToolCall(**call) for call in output.get("tool_calls", ()))
    if output["finish"] == "length":
        raise errors.CutOff(
            f"The reply from {model} was cut off at its output cap, max_tokens, or where its "
            "context was full.",
            text,
        )
    if output["finish"] == "refused":
        raise errors.Refused(f"{model} or its content filter refused the request.", text)
    if not text.strip() and not calls:
        raise errors.EmptyReply(f"The reply from {model} is empty.")
    return Message("assistant", text, calls, extras=output.get("extras"))
