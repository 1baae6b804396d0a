"""`assay.toml`, in the current folder. Flags beat the environment, which beats the file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    ValidationError,
    model_validator,
)

from assay.app.connections import guard_keys
from assay.app.settings import Settings
from assay.core.arguments import problems
from assay.core.errors import UsageError
from assay.verifiers.files import read_limited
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


class Config(Settings):
    strategy: str = "auto"
    tools: tuple[str, ...] = ()
    mcp: Mapping[str, McpServer] = {}
    budget: _Budget = _Budget()
    sandbox: Sandbox = Sandbox()


def load_config(folder: Path = Path()) -> Config:
    file = folder / FILE
    try:
        data = tomllib.loads(read_text(file, "the settings")) if file.exists() else {}
        config = Config.model_validate(data).with_environment()
    except ValidationError as error:
        problem = problems(error)[0].replace("Value error, ", "").rstrip(".")
        if error.errors()[0]["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problem = f"{problem.partition(': ')[0]} is not a setting"
        elif error.errors()[0]["type"] in ("model_type", "dataclass_type", "dict_type"):
            problem = "{0} should be a table, headed [{0}]".format(problem.partition(": ")[0])
        raise UsageError(f"{file}: {problem}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None
    guard_keys(config)
    return config


def read_text(path: Path, what: str) -> str:
    try:
        return read_limited(path, what).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
