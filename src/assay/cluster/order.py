"""What a job and its workers tell each other through the store. These are stored formats."""

from typing import Any, Literal

from pydantic import BaseModel

from assay.core import errors
from assay.core.own_text import OwnText
from assay.core.task import Kind
from assay.core.usage import Limits
from assay.jobs.trial import Trial
from assay.kernel.transcript import error_data
from assay.verifiers import Sandbox


class JobBrief(BaseModel):
    """What a job's orders share. `token` is new each time that the job is resumed.

    `setup` belongs to whoever started the job, and tells a worker how to rebuild its arguments.
    """

    version: Literal[1] = 1
    token: str
    name: str
    limits: Limits
    trusts_old_replies: bool = True
    setup: dict[str, Any]


class OrderedFile(BaseModel):
    """A file that a worker finds in the store."""

    name: str
    sha256: str


class WorkOrder(BaseModel):
    """A request to a worker for one trial. It never holds the gold answer.

    `memory` is a mode, or a namespace with whether it is frozen. `tests` are the source, the setup
    and the sandbox of the question's own. With `own_tools`, it has those of its data set.
    `files` are all of them, the shared ones first. An order that has any is of version 2, so that
    a worker which would ignore them refuses it. One with `own_text` is of version 3.
    """

    version: Literal[1, 2, 3] = 1
    token: str
    key: Any
    identity: str
    strategy: str
    models: list[str] | None
    memory: str | tuple[str, bool]
    toolless: bool
    changes: dict[str, Any]
    question: str
    kind: Kind | None
    criteria: str | None
    tests: tuple[str, str, Sandbox] | None
    own_tools: bool
    files: list[OrderedFile] = []
    own_text: OwnText | None = None


class StoredError(BaseModel):
    """An error as it is stored: the name of its class, and its message."""

    error: str
    message: str

    @classmethod
    def of(cls, error: errors.AssayError) -> "StoredError":
        data = error_data(error)
        if isinstance(error, errors.ToolInDoubt):  # it adds its own advice
            data["message"] = error.args[0]
        return cls(**data)

    def as_error(self, frame: str = "{}") -> Any:
        return getattr(errors, self.error, errors.AssayError)(frame.replace("{}", self.message))


class OrderResult(BaseModel):
    """How an order ended. After `halted`, the job starts nothing new. A `fault` ends the job."""

    version: Literal[1] = 1
    trial: Trial | None = None
    halted: StoredError | None = None
    fault: StoredError | None = None
