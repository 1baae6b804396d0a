"""Every error that Assay raises on purpose. A message says what happened and what to do next."""

import shlex
import sys
from importlib.util import find_spec

from assay.core.tool_call import ToolCall

GO_ON = "Once that is put right, the command goes on where it stopped."


class AssayError(Exception):
    """The base of every error that Assay raises on purpose.

    `run_id` names the run that it ended, if it ended one.
    """

    run_id: str | None = None


class UsageError(AssayError, ValueError):
    """An argument, setting or input file is wrong. Trying again unchanged cannot help."""


class BadData(UsageError):
    """Rows of a data file cannot be used. The message has a line for each of the first few."""


class BadFile(UsageError):
    """A file cannot go with a question: it cannot be read, or the model cannot take it in."""


class Unreadable(UsageError):
    """Why some bytes cannot be read, as a clause. Whoever knows their name makes it a `BadFile`."""


class StoreError(AssayError):
    """The store cannot be opened or written, or another process took the run over."""


class BudgetExhausted(AssayError):
    """The next request does not fit the budget. Resume with a larger one to go on."""


class ToolInDoubt(AssayError):
    """A resume has come to an unsafe `call` that may have run already, and needs your decision."""

    def __init__(self, finding: str, call: ToolCall | None = None) -> None:
        super().__init__(finding)
        self.call = call

    def __str__(self) -> str:
        return f'{self.args[0]} Check, then resume with in_doubt="skip" or in_doubt="rerun".'


class ModelError(AssayError):
    """A model gave no usable reply."""


class ProviderError(ModelError):
    """No request to this model can succeed: a bad key, no credit, an unknown name, no server."""


class RequestError(ModelError):
    """One request failed; others may succeed. `text` is whatever the model did write."""

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class CutOff(RequestError):
    """The reply reached its output cap before it was complete."""


class EmptyReply(RequestError):
    """The reply holds no text."""


class Refused(RequestError):
    """The model or the provider's filter declined to answer."""


class InvalidOutput(RequestError):
    """No reply matched the schema within the attempts allowed."""


class TurnLimit(RequestError):
    """The model was still calling tools in the last turn that it was allowed."""


class PromptTooLong(RequestError):
    """The prompt does not fit the model's context."""


class RequestTimeout(RequestError):
    """No reply came before the deadline."""


class TransientError(RequestError):
    """A fault that a later try may not meet. Models raise it, and the kernel retries.

    `lost` means that the server may have done, and billed, the work. `unreachable` means that
    no connection was made. `retry_after` is the least wait, in seconds, that the server asked for.
    `busy` means that the server is short of capacity, so its other callers should wait too.
    """

    def __init__(
        self,
        message: str,
        *,
        lost: bool = False,
        unreachable: bool = False,
        retry_after: float = 0.0,
        busy: bool = False,
    ) -> None:
        super().__init__(message)
        self.lost = lost
        self.unreachable = unreachable
        self.retry_after = retry_after
        self.busy = busy


def missing_extra(what: str, extra: str) -> str:
    """With Assay already there, pip fetches only what the extra adds, however Assay came."""
    pip = [sys.executable, "-m", "pip", "install"]
    if not find_spec("pip"):  # as in an environment that uv made
        pip = ["uv", "pip", "install", "--python", sys.executable]
    return f"{what} needs the {extra} extra. Run: {shlex.join([*pip, f'assay[{extra}]'])}"


# What a strategy or its model did. Trying until these go away would flatter it.
ITS_OWN_DOING = (CutOff, EmptyReply, InvalidOutput, PromptTooLong, Refused, TurnLimit)
