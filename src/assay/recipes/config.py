"""`assay.toml`, in the current folder. Flags beat the environment, which beats the file."""

import inspect
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, get_args, get_type_hints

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
from assay.core.option import options_in
from assay.core.usage import Price
from assay.providers.endpoint import Endpoint
from assay.runtime.connections import guard_keys
from assay.runtime.settings import ModelSettings, Settings
from assay.verifiers.sandbox import Sandbox

FILE = Path("assay.toml")


class _Budget(BaseModel):
    model_config = ConfigDict(extra="forbid")
    calls: NonNegativeInt | None = None
    tokens: NonNegativeInt | None = None
    usd: NonNegativeFloat | None = None


class McpServer(BaseModel):
    """An `[mcp.NAME]` table."""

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
    """An `[experts.NAME]` table."""

    model_config = ConfigDict(extra="forbid")
    looks_for: str
    returns: dict[str, Field] | None = None
    listens: bool = False
    model: str | None = None


class Config(Settings):
    """The file's settings. Its keys that are other fields of `SolveOptions` are in `options`."""

    options: Mapping[str, Any] = {}
    strategy: str = "auto"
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
        others = data.keys() - (Config.model_fields.keys() - {"options"})
        options = {name: data.pop(name) for name in sorted(others) if name in _option_names()}
        if "options" in data:
            raise UsageError(f"{file}: options is not a setting{_choices(())}.")
        config = Config.model_validate(data | {"options": _checked(options, file)})
        config = config.with_environment()
    except ValidationError as error:
        where = error.errors()[0]["loc"]
        problem = problems(error)[0].replace("Value error, ", "").rstrip(".")
        if error.errors()[0]["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problem = f"{problem.partition(': ')[0]} is not a setting{_choices(where[:-1])}"
        elif error.errors()[0]["type"] == "tuple_type":
            problem = f'{where[-1]} should be a list, as in {where[-1]} = ["read"]'
        elif error.errors()[0]["type"] == "missing" and "prices" in where:
            problem += '. A name with a dot needs quotes, as in prices."model-1.5"'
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
    names = (
        [each for each in inspect.signature(kind).parameters if each != "options"] if kind else []
    )
    names.sort(key=lambda name: name in ModelSettings.model_fields)
    names += [] if table else _option_names()
    return f". Choose from {', '.join(names)}" if names else ""


# These import the strategies, which a command such as `assay runs` has no use for.
def _option_names() -> list[str]:
    from assay.solving.options import SolveOptions

    apart = {*Config.model_fields, "models", "verifier", "scorer"}
    return [name for name in options_in(SolveOptions) if name not in apart]


def _checked(options: dict[str, Any], file: Path) -> dict[str, Any]:
    """A whole number becomes a float where its flag's would, so that both make the same request."""
    if not options:
        return {}
    from assay.solving.options import SolveOptions

    try:  # text for these may name a file, which is read only if it is used
        files = [name for name in ("labels", "schema") if isinstance(options.get(name), str)]
        SolveOptions.of(**options | dict.fromkeys([*files, "files"]))
        paths = options.get("files", [])
        if not isinstance(paths, list) or not all(isinstance(each, str) for each in paths):
            raise UsageError('files should be a list, as in files = ["handbook.pdf"].')
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    kinds = get_type_hints(SolveOptions)
    return {k: float(v) if float in get_args(kinds[k]) else v for k, v in options.items()}
