# The names that `assay` exports. Each is a promise: it keeps working in every later release.

from . import events as events, testing as testing, tools as tools, verifiers as verifiers
from .batch.outcomes import Outcomes as Outcomes
from .batch.solve_many import solve_many as solve_many, solve_many_sync as solve_many_sync
from .core.errors import (
    AssayError as AssayError,
    BudgetExhausted as BudgetExhausted,
    CutOff as CutOff,
    EmptyReply as EmptyReply,
    InvalidOutput as InvalidOutput,
    ModelError as ModelError,
    PromptTooLong as PromptTooLong,
    ProviderError as ProviderError,
    Refused as Refused,
    RequestError as RequestError,
    RequestTimeout as RequestTimeout,
    StoreError as StoreError,
    ToolInDoubt as ToolInDoubt,
    TransientError as TransientError,
    TurnLimit as TurnLimit,
    UsageError as UsageError,
)
from .core.expert import Expert as Expert
from .core.logprobs import TokenLogprob as TokenLogprob
from .core.model import (
    Message as Message,
    Model as Model,
    Reply as Reply,
    Request as Request,
    ToolCall as ToolCall,
    ToolSpec as ToolSpec,
)
from .core.passage import Passage as Passage
from .core.prompt import Prompt as Prompt
from .core.task import Attempt as Attempt, Outcome as Outcome, Task as Task, Verdict as Verdict
from .core.tool import tool as tool
from .core.usage import Price as Price, Tokens as Tokens, Usage as Usage
from .data.hidden_rule import hidden_rules as hidden_rules
from .data.question import Question as Question
from .data.sources import read_questions as read_questions
from .engines import (
    create_agentic_engine as create_agentic_engine,
    create_coordinator as create_coordinator,
    create_dialectic_engine as create_dialectic_engine,
    create_engine as create_engine,
    create_ensemble_engine as create_ensemble_engine,
    create_quality_workflow_engine as create_quality_workflow_engine,
    create_reflection_engine as create_reflection_engine,
    create_repair_engine as create_repair_engine,
)
from .evaluation.arms import Arm as Arm
from .evaluation.compare import compare as compare, compare_sync as compare_sync
from .evaluation.comparison import Comparison as Comparison
from .kernel.agent import agent as agent
from .kernel.context import (
    args as args,
    budget as budget,
    in_workflow as in_workflow,
    log as log,
    phase as phase,
    run_id as run_id,
    workspace as workspace,
    worktrees as worktrees,
)
from .kernel.flow import (
    list_workflows as list_workflows,
    parallel as parallel,
    pipeline as pipeline,
    register_workflow as register_workflow,
    workflow as workflow,
)
from .kernel.git import Worktree as Worktree
from .learning.feedback import feedback as feedback
from .learning.memory import Memory as Memory
from .parts.attempt_log import AttemptLog as AttemptLog
from .parts.spec import StrategySpec as StrategySpec
from .policy.policy import Policy as Policy
from .providers.endpoint import Endpoint as Endpoint
from .runtime.agent_types import (
    list_agent_types as list_agent_types,
    register_agent_type as register_agent_type,
)
from .runtime.workflow import Workflow as Workflow
from .solving.panelists import ask_expert as ask_expert, ask_student as ask_student
from .solving.solve import solve as solve, solve_sync as solve_sync
from .strategies.registry import strategy as strategy
from .tuning.result import Tuning as Tuning
from .tuning.tune import tune as tune, tune_sync as tune_sync

__version__: str
