"""The names that `assay` exports. Each is a promise: it keeps working in every later release."""

from assay.app.agent_types import list_agent_types, register_agent_type
from assay.app.catalogue import strategy
from assay.app.engines import (
    create_agentic_engine,
    create_coordinator,
    create_dialectic_engine,
    create_engine,
    create_ensemble_engine,
    create_quality_workflow_engine,
    create_reflection_engine,
    create_repair_engine,
)
from assay.app.feedback import feedback
from assay.app.memory import Memory
from assay.app.panelists import ask_expert, ask_student
from assay.app.policy import Policy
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
    ToolInDoubt,
    TransientError,
    TurnLimit,
    UsageError,
)
from assay.core.expert import Expert
from assay.core.model import Message, Model, Reply, Request, ToolCall, ToolSpec
from assay.core.task import Attempt, Outcome, Task, Verdict
from assay.core.tool import tool
from assay.core.usage import Price, Tokens, Usage
from assay.data.hidden_rule import hidden_rules
from assay.data.question import Question
from assay.data.sources import read_questions
from assay.evaluation.arms import Arm
from assay.evaluation.compare import compare, compare_sync
from assay.evaluation.comparison import Comparison
from assay.kernel.agent import agent
from assay.kernel.context import args, budget, in_workflow, log, phase, run_id, workspace, worktrees
from assay.kernel.flow import list_workflows, parallel, pipeline, register_workflow, workflow
from assay.kernel.worktree import Worktree
from assay.providers.endpoint import Endpoint
from assay.tuning.result import Tuning
from assay.tuning.tune import tune, tune_sync

__all__ = [
    "Arm",
    "AssayError",
    "Attempt",
    "BudgetExhausted",
    "Comparison",
    "CutOff",
    "EmptyReply",
    "Endpoint",
    "Expert",
    "InvalidOutput",
    "Memory",
    "Message",
    "Model",
    "ModelError",
    "Outcome",
    "Policy",
    "Price",
    "PromptTooLong",
    "ProviderError",
    "Question",
    "Refused",
    "Reply",
    "Request",
    "RequestError",
    "RequestTimeout",
    "StoreError",
    "Task",
    "Tokens",
    "ToolCall",
    "ToolInDoubt",
    "ToolSpec",
    "TransientError",
    "Tuning",
    "TurnLimit",
    "Usage",
    "UsageError",
    "Verdict",
    "Workflow",
    "Worktree",
    "agent",
    "args",
    "ask_expert",
    "ask_student",
    "budget",
    "compare",
    "compare_sync",
    "create_agentic_engine",
    "create_coordinator",
    "create_dialectic_engine",
    "create_engine",
    "create_ensemble_engine",
    "create_quality_workflow_engine",
    "create_reflection_engine",
    "create_repair_engine",
    "feedback",
    "hidden_rules",
    "in_workflow",
    "list_agent_types",
    "list_workflows",
    "log",
    "parallel",
    "phase",
    "pipeline",
    "read_questions",
    "register_agent_type",
    "register_workflow",
    "run_id",
    "solve",
    "solve_sync",
    "strategy",
    "tool",
    "tune",
    "tune_sync",
    "workflow",
    "workspace",
    "worktrees",
]
