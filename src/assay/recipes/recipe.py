"""Everything that a command was asked, stored so that a resume or a worker can do the same."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, JsonValue, model_validator

from assay import verifiers
from assay.core.arguments import require_folder
from assay.core.attached import Files
from assay.core.errors import UsageError
from assay.core.expert import Expert
from assay.core.files import read_text
from assay.core.key import key_of
from assay.core.option import options_in
from assay.core.usage import Price
from assay.policy.policy import Policy
from assay.providers.endpoint import host_of
from assay.recipes.config import Config, ExpertEntry
from assay.recipes.toolkit import choose_tools, project_options
from assay.runtime.connections import custom_url, url_variable
from assay.runtime.models import split_name
from assay.solving.options import SolveOptions
from assay.solving.pins import under_policy
from assay.strategies.registry import find_strategy

# Version 1 had these options, and always wrote them.
_UNSET_IN_VERSION_1: dict[str, Any] = {
    **dict.fromkeys(("judge", "criteria", "seed", "max_tokens")),
    "strategy": "auto",
    "kind": "general",
    "models": [],
    "confidence": 0,
    "prompts": {},
    "entailment": "auto",
}


class Recipe(BaseModel):
    """A command's arguments. This is a stored format.

    `options` has the fields of `SolveOptions` that were set, if they are plain data. The rest is
    made of the other fields: checks and the policy by path, so that a resume sees edits to them,
    and tools, endpoints and MCP servers by name, because their settings may hold secrets.

    The first of the `schemas` is the record's. Releases up to 0.2 took it as one more check, with
    other prompts and votes, and their runs go on that way.
    """

    version: Literal[2] = 2
    question: str
    options: dict[str, JsonValue]
    namespace: str
    experts: dict[str, ExpertEntry]
    folder: Path
    tests: list[Path]
    checks: list[str]
    schemas: list[Path]
    whole_reply: bool
    sandbox: verifiers.Sandbox
    prices: dict[str, Price]
    hosts: dict[str, str]
    tools: list[str]
    mcp: list[str]
    workspace: Path
    policy: Path | None = None
    schema_is_a_check: bool = True
    python: str | None = None
    protect: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, data: Any) -> Any:
        """It had its options among the other fields."""
        if not isinstance(data, dict) or data.get("version") != 1:
            return data
        options = {name: value for name, value in data.items() if name not in cls.model_fields}
        return data | {"version": 2, "options": only_set(options)}

    @property
    def signature(self) -> dict[str, Any]:
        """What tells one comparison from another. Stored ids depend on it, so it is version 1's."""
        named = {"question", "namespace", "experts", "tests", "checks", "schemas", "whole_reply"}
        own = self.model_dump(mode="json", include={*named, "hosts", "tools", "mcp", "policy"})
        own |= self.model_dump(include={"python", "protect"}, exclude_defaults=True)
        options = {name: it for name, it in self.options.items() if name != "provider_batch"}
        return {"version": 1, **_UNSET_IN_VERSION_1, **own, **options}

    @property
    def file_paths(self) -> list[Path]:
        named: Any = self.options.get("files", [])
        return [self.folder / os.path.expanduser(each) for each in named]

    def solve_options(self, config: Config, files: Files | None = None) -> SolveOptions:
        require_folder("workspace", self.workspace, self.folder)
        folder, sandbox, extract = self.folder, self.sandbox, not self.whole_reply
        schemas = [_read_schema(folder / path) for path in self.schemas]
        own: dict[str, Any] = {"files": files or self.file_paths}
        if schemas and not self.schema_is_a_check:
            own["schema"] = schemas.pop(0)
        if key := key_of(self.options.get("key")):
            own["key"] = replace(key, folder=folder)
        project = project_options(self.workspace, folder, self.python, self.protect)
        project["sandbox"] = sandbox
        if (self.python or self.protect) and not (self.tests or self.checks):
            raise UsageError("--python and --protect are for a check. Add --tests or --check.")
        checks = [
            *map(verifiers.schema, schemas),
            *(verifiers.pytest_file(folder / path, **project) for path in self.tests),
            *(verifiers.command(line, extract=extract, **project) for line in self.checks),
        ]
        strategy = find_strategy(str(self.options.get("strategy", "auto")), folder)
        options = SolveOptions.of(
            **self.options | own | {"strategy": strategy},
            verifier=verifiers.all_of(*checks) if len(checks) > 1 else next(iter(checks), None),
            tools=choose_tools(self.tools, self.mcp, config, sandbox),
            experts=[Expert(n, **e.model_dump(exclude_none=True)) for n, e in self.experts.items()],
        )
        return under_policy(Policy.load(self.policy), options, config) if self.policy else options

    def require_servers(self, config: Config, whose: str) -> None:
        """Questions for a server of the user's own must not go to the provider's usual one."""
        for provider in (each for each in self.hosts if not custom_url(each, config)):
            raise UsageError(
                f"{whose} used the server at {self.hosts[provider]}. "
                f"Set {url_variable(provider)} again."
            )

    def settings(self, config: Config) -> Config:
        """The recipe has decided the models, so a setting changed since then must not."""
        unset = dict.fromkeys(("model", "generator", "judge"))
        decided = {"prices": self.prices, "namespace": self.namespace}
        return config.model_copy(update=unset | decided)


def only_set(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that differ from their defaults, so that a new option changes no stored id."""
    known = options_in(SolveOptions)
    return {name: it for name, it in options.items() if it not in (None, [], known[name].default)}


def custom_hosts(models: Iterable[str | None], config: Config) -> dict[str, str]:
    """By provider, where these models' requests would go, if not to the usual address."""
    providers = (split_name(name, config)[0] for name in models if name)
    return {each: host_of(url) for each in providers if (url := custom_url(each, config))}


def _read_schema(path: Path) -> dict[str, Any]:
    text = read_text(path, "the schema")
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise UsageError(f"{path} should hold a JSON Schema, which is a JSON object.")
    return schema
