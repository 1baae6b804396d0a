"""The names that `assay` exports. Each is a promise: it keeps working in every later release."""

from assay.app.engines import create_repair_engine
from assay.app.solve import solve, solve_sync
from assay.app.workflow import Workflow
from assay.core.errors import (
    AssayError,
    BudgetExhausted,
    CutOff,
    EmptyReply,
    InvalidOutput,
    ModelError,
    PromptTooLong,
    ProviderError,
    Refused,
    RequestError,
    RequestTimeout,
    StoreError,
    TransientError,
    UsageError,
)
from assay.core.model import Message, Model, Reply, Request
from assay.core.task import Attempt, Outcome, Task, Verdict
from assay.core.usage import Price, Tokens, Usage
from assay.kernel.agent import agent
from assay.kernel.context import args, budget, in_workflow, log, phase, run_id
from assay.kernel.flow import list_workflows, parallel, pipeline, register_workflow, workflow

__all__ = [
    "AssayError",
    "Attempt",
    "BudgetExhausted",
    "CutOff",
    "EmptyReply",
    "InvalidOutput",
    "Message",
    "Model",
    "ModelError",
    "Outcome",
    "Price",
    "PromptTooLong",
    "ProviderError",
    "Refused",
    "Reply",
    "Request",
    "RequestError",
    "RequestTimeout",
    "StoreError",
    "Task",
    "Tokens",
    "TransientError",
    "Usage",
    "UsageError",
    "Verdict",
    "Workflow",
    "agent",
    "args",
    "budget",
    "create_repair_engine",
    "in_workflow",
    "list_workflows",
    "log",
    "parallel",
    "phase",
    "pipeline",
    "register_workflow",
    "run_id",
    "solve",
    "solve_sync",
    "workflow",
]
