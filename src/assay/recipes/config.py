"""`assay.toml`, in the current folder. Flags beat the environment, which beats the file."""

import inspect
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    ValidationError,
    field_validator,
    model_validator,
)

from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.core.expert import Field
from assay.core.files import read_text
from assay.core.usage import Price
from assay.providers.endpoint import Endpoint
from assay.runtime.connections import guard_keys
from assay.runtime.settings import Settings
from assay.verifiers.sandbox import Sandbox

FILE = Path("assay.toml")


class _Budget(BaseModel):
    model_config = ConfigDict(extra="forbid")
    calls: NonNegativeInt | None = None
    tokens: NonNegativeInt | None = None
    usd: NonNegativeFloat | None = None


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid")
    command: str | list[str] | None = None
    url: str | None = None
    only: list[str] | None = None
    prefix: str = ""
    env: dict[str, str] = {}
    key_variable: str | None = None
    timeout: float = 120.0

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("it needs either a command or a url")
        return self


class ExpertEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")
    looks_for: str
    returns: dict[str, Field] | None = None
    listens: bool = False
    model: str | None = None


class Config(Settings):
    strategy: str = "auto"
    criteria: str | None = None
    entailment: str = "auto"
    prompts: Mapping[str, str] = {}
    tools: tuple[str, ...] = ()
    experts: Mapping[str, ExpertEntry] = {}
    mcp: Mapping[str, McpServer] = {}
    budget: _Budget = _Budget()
    sandbox: Sandbox = Sandbox()

    @field_validator("prompts", mode="before")
    @classmethod
    def _dotted(cls, prompts: Any) -> Any:
        """TOML reads the bare key `vote.ending` as a table."""
        if not isinstance(prompts, dict):
            return prompts
        flat: dict[str, Any] = {}
        for name, value in prompts.items():
            nested = isinstance(value, dict)
            flat |= (
                {f"{name}.{key}": text for key, text in value.items()} if nested else {name: value}
            )
        return flat


def load_config(folder: Path = Path()) -> Config:
    file = folder / FILE
    try:
        data = tomllib.loads(read_text(file, "the settings")) if file.exists() else {}
        config = Config.model_validate(data).with_environment()
    except ValidationError as error:
        where = error.errors()[0]["loc"]
        problem = problems(error)[0].replace("Value error, ", "").rstrip(".")
        if error.errors()[0]["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problem = f"{problem.partition(': ')[0]} is not a setting{_choices(where[:-1])}"
        elif error.errors()[0]["type"] == "tuple_type":
            problem = f'{where[-1]} should be a list, as in {where[-1]} = ["read"]'
        elif error.errors()[0]["type"] == "missing" and "prices" in where:
            problem += '. A name with a dot needs quotes, as in prices."gpt-4.1"'
        elif error.errors()[0]["type"] in ("model_type", "dataclass_type", "dict_type"):
            problem = "{0} should be a table, headed [{0}]".format(problem.partition(": ")[0])
        raise UsageError(f"{file}: {problem}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None
    guard_keys(config)
    return config


def _choices(table: tuple[int | str, ...]) -> str:
    kinds: dict[object, Any] = {
        "budget": _Budget,
        "sandbox": Sandbox,
        "mcp": McpServer,
        "experts": ExpertEntry,
        "endpoints": Endpoint,
    }
    kind = Price if "prices" in table else kinds.get(table[0]) if table else Config
    return f". Choose from {', '.join(inspect.signature(kind).parameters)}" if kind else ""
