"""`assay.toml`, in the current folder. Flags beat the environment, which beats the file."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, ValidationError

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


class Config(Settings):
    strategy: str = "auto"
    budget: _Budget = _Budget()
    sandbox: Sandbox = Sandbox()


def load_config() -> Config:
    try:
        data = tomllib.loads(read_text(FILE, "the settings")) if FILE.exists() else {}
        return Config.model_validate(data).with_environment()
    except ValidationError as error:
        problem = problems(error)[0].replace("Value error, ", "").rstrip(".")
        if error.errors()[0]["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problem = f"{problem.partition(': ')[0]} is not a setting"
        elif error.errors()[0]["type"] in ("model_type", "dataclass_type", "dict_type"):
            problem = "{0} should be a table, headed [{0}]".format(problem.partition(": ")[0])
        raise UsageError(f"{FILE}: {problem}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{FILE} is not valid TOML: {error}.") from None


def read_text(path: Path, what: str) -> str:
    try:
        return read_limited(path, what).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
