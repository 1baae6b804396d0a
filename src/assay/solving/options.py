"""`SolveOptions`: how to answer. Identities, recipes and policies' pins derive from it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar, get_args, get_type_hints

from assay.answers.keyed import identity_of
from assay.core.arguments import require_integer, require_switch, require_text
from assay.core.attached import AttachedFile
from assay.core.errors import UsageError
from assay.core.key import Key
from assay.core.labels import Labels
from assay.core.model import Model
from assay.core.option import option, options_in
from assay.core.schema import Schema
from assay.core.task import TaskKeywords, TaskOptions
from assay.core.tool import MARK
from assay.data.sources import ReadKeywords
from assay.learning.memory import Memory
from assay.learning.remembering import Mode, mode_of, open_memory
from assay.parts.spec import ChosenStrategy
from assay.policy.cascade import PolicyStrategy
from assay.runtime.launch import Launch, RunKeywords
from assay.runtime.models import Roster, roster_of
from assay.runtime.settings import Settings
from assay.strategies.registry import AUTO, checked_prompts, find_strategy
from assay.verifiers import Verifier, all_of, schema
from assay.verifiers.combine import parts_of
from assay.verifiers.fingerprint import fingerprint

F = TypeVar("F", bound=Callable[..., Any])

CONFIDENCE_SAMPLES = 10
MAX_SAMPLES = 100
MAX_EXAMPLES = 100


def _samples(confidence: Any) -> int:
    if not isinstance(confidence, int) or not 0 <= confidence <= MAX_SAMPLES:
        raise UsageError(f"confidence is True, or a number of samples up to {MAX_SAMPLES}.")
    return CONFIDENCE_SAMPLES if confidence == 1 else int(confidence)


def _require_examples(name: str, number: Any) -> None:
    require_integer(name, number, least=0)
    if number > MAX_EXAMPLES:
        raise UsageError(f"{name} is at most {MAX_EXAMPLES}.")


def _stripped(prompt: Any) -> Any:
    if isinstance(prompt, list | tuple | Mapping):
        raise UsageError("Give one prompt. Several are rivals, in compare and tune.")
    return prompt.strip() if isinstance(prompt, str) else prompt


@dataclass(frozen=True, kw_only=True)
class SolveOptions(TaskOptions):
    """How to answer a question. With no `models`, it is the default one.

    A new option is a field here, or in a base class if strategies read it, and a line of the
    matching `Keywords`.
    """

    strategy: ChosenStrategy = option(AUTO, convert=find_strategy, pin="apart")
    models: tuple[str | Model, ...] = option((), convert=roster_of, pin="apart")
    verifier: Callable[[str], Any] | None = option(None, pin="apart")
    scorer: Callable[[str], Any] | None = option(None, pin="apart")
    prompt: str | None = option(None, convert=_stripped, check=require_text)
    prompts: Mapping[str, str] = option({}, convert=checked_prompts, pin="apart")
    memory: Memory | Mode | None = option(None, convert=mode_of, pin="apart")
    examples: int | None = option(None, check=_require_examples)
    seed: int | None = option(None, check=partial(require_integer, least=0), pin="never")
    confidence: int = option(0, convert=_samples, pin="never")
    provider_batch: bool = option(False, check=require_switch, pin="never")

    @property
    def lead(self) -> str | Model | None:
        return self.models[0] if self.models else None

    def with_schema_as_check(self) -> Self:
        """As releases up to 0.2 took `--schema`, which their runs and policies depend on."""
        checks: list[Callable[[str], Any]] = [schema(self.schema), *parts_of(self.verifier)]
        check = all_of(*checks) if len(checks) > 1 else checks[0]
        return replace(self, schema=None, verifier=check)

    def with_memory(self, settings: Settings) -> Self:
        """These options, with their memory opened."""
        return replace(self, memory=open_memory(self.memory, settings, self.strategy.spec.memory))


class AnswerKeywords(TaskKeywords, RunKeywords, total=False):
    """The keywords that `solve`, `compare` and `tune` share."""

    models: Roster
    verifier: Callable[[str], Any] | None
    scorer: Callable[[str], Any] | None
    prompts: Mapping[str, str] | None
    examples: int | None
    seed: int | None
    provider_batch: bool


class JobKeywords(AnswerKeywords, ReadKeywords, total=False):
    """The keywords that `solve_many`, `compare` and `tune` share."""


def split(caller: str, keywords: AnswerKeywords, **more: Any) -> tuple[SolveOptions, Launch]:
    """A public function's keywords: how to answer, with `more` options, and how to run."""
    known = AnswerKeywords if caller == "solve" else JobKeywords
    for name in keywords.keys() - known.__optional_keys__:
        raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")
    how = {name: value for name, value in keywords.items() if name in options_in(SolveOptions)}
    return SolveOptions.of(**how, **more), Launch.of(keywords)


def spelled_out(function: F) -> F:
    """List the keywords that a function unpacks in its signature, for `help()` and notebooks."""
    signature = inspect.signature(function)
    defaults = {name: it.default for name, it in options_in(SolveOptions).items()}
    defaults["in_doubt"] = "stop"
    *own, unpacked = signature.parameters.values()
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None if type(None) in get_args(kind) else defaults[name],
            annotation=kind,
        )
        for name, kind in get_type_hints(get_args(unpacked.annotation)[0]).items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
    return function


def described(value: Any) -> Any:
    """An option's value as JSON data, which differs if the value does in any way that matters."""
    match value:
        case None | str() | int() | float():
            return value
        case AttachedFile():
            return value.identity
        case Labels():
            return value.as_data()
        case Schema():
            return value.json_schema
        case Key():
            return identity_of(value)
        case Mapping():
            return {str(key): described(each) for key, each in value.items()}
        case list() | tuple():
            return list(map(described, value))
        case Model():
            return value.name
        case Memory():
            return [value.namespace, value.frozen, value._embedder_name]
        case Verifier():
            return described([value.identity, value.hint, value.output_schema, value.unfences])
        case PolicyStrategy():
            return value.document.digest
        case ChosenStrategy():
            code = None if value.built_in else fingerprint(value.spec.run)
            return [value.name, described(value.options), code]
    if callable(value):  # a tool's attributes hold its name and description
        marks = getattr(value, MARK, None)
        return [getattr(value, "__name__", None), fingerprint(value), described(marks)]
    if is_dataclass(value):
        return {each.name: described(getattr(value, each.name)) for each in fields(value)}
    return repr(value)
