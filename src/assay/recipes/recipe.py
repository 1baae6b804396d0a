"""Everything that `assay solve` was asked, stored with its run so that it can be resumed."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from assay import verifiers
from assay.core.arguments import require_folder
from assay.core.errors import UsageError
from assay.core.expert import Expert
from assay.core.files import read_text
from assay.core.task import Kind
from assay.core.usage import Price
from assay.learning.remembering import Mode
from assay.policy.policy import Policy
from assay.providers.endpoint import host_of
from assay.recipes.config import Config, ExpertEntry
from assay.recipes.toolkit import choose_tools
from assay.runtime.connections import custom_url, url_variable
from assay.runtime.models import split_name
from assay.solving.pins import under_policy
from assay.solving.solve import Problem
from assay.verifiers.tests import PytestFile


class Recipe(BaseModel):
    """Checks and the policy are stored by path, so a resume sees edits to them.

    No `models`: the policy's, or the embedded one. Endpoints and MCP servers are stored by name,
    because their settings may hold secrets.
    """

    version: Literal[1] = 1
    question: str
    strategy: str
    kind: Kind
    models: list[str]
    judge: str | None
    criteria: str | None
    confidence: int
    entailment: str
    prompts: dict[str, str]
    memory: Mode
    namespace: str
    experts: dict[str, ExpertEntry]
    seed: int | None
    max_tokens: int | None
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

    def problem(self, config: Config) -> Problem:
        return Problem.of(self.question, **self.arguments(config))

    def arguments(self, config: Config) -> dict[str, Any]:
        """Those of `solve`, but for the question."""
        require_folder("workspace", self.workspace, self.folder)
        folder, sandbox, extract = self.folder, self.sandbox, not self.whole_reply
        checks = [
            *(verifiers.schema(_read_schema(folder / path)) for path in self.schemas),
            *(PytestFile(folder / path, self.workspace, sandbox) for path in self.tests),
            *(
                verifiers.command(line, folder=self.workspace, sandbox=sandbox, extract=extract)
                for line in self.checks
            ),
        ]
        verifier = verifiers.all_of(*checks) if len(checks) > 1 else next(iter(checks), None)
        arguments = {
            "strategy": self.strategy,
            "kind": self.kind,
            "verifier": verifier,
            "tools": choose_tools(self.tools, self.mcp, config, sandbox),
            "models": self.models or None,
            "seed": self.seed,
            "criteria": self.criteria,
            "judge": self.judge,
            "confidence": self.confidence,
            "entailment": self.entailment,
            "prompts": self.prompts,
            "memory": self.memory,
            "experts": [
                Expert(n, **e.model_dump(exclude_none=True)) for n, e in self.experts.items()
            ],
            "max_tokens": self.max_tokens,
        }
        return (
            under_policy(Policy.load(self.policy), arguments, config) if self.policy else arguments
        )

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


def custom_hosts(models: list[str | None], config: Config) -> dict[str, str]:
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
