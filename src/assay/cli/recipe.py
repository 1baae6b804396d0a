"""Everything that `assay solve` was asked, stored with its run so that it can be resumed."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from assay import verifiers
from assay.app.settings import openai_base_url
from assay.app.solve import Problem
from assay.cli.config import read_text
from assay.core.errors import UsageError
from assay.core.task import Kind
from assay.core.usage import Price
from assay.verifiers.tests import PytestFile


class Recipe(BaseModel):
    """Checks are stored by path, so a resume sees edits to them. No `models`: the embedded one."""

    version: Literal[1] = 1
    question: str
    strategy: str
    kind: Kind
    models: list[str]
    seed: int | None
    max_tokens: int | None
    folder: Path
    tests: list[Path]
    checks: list[str]
    schemas: list[Path]
    whole_reply: bool
    sandbox: verifiers.Sandbox
    prices: dict[str, Price]
    openai_host: str | None

    def problem(self) -> Problem:
        folder, sandbox, extract = self.folder, self.sandbox, not self.whole_reply
        checks = [
            *(verifiers.schema(_read_schema(folder / path)) for path in self.schemas),
            *(PytestFile(folder / path, folder, sandbox) for path in self.tests),
            *(
                verifiers.command(line, folder=folder, sandbox=sandbox, extract=extract)
                for line in self.checks
            ),
        ]
        verifier = verifiers.all_of(*checks) if len(checks) > 1 else next(iter(checks), None)
        return Problem.of(
            self.question,
            self.strategy,
            self.kind,
            verifier,
            self.models or None,
            self.seed,
            "",
            self.max_tokens,
        )


def openai_host(models: list[str]) -> str | None:
    """Where these models' `openai:` requests would go, if not to OpenAI."""
    if not any(name.startswith("openai:") for name in models) or not (url := openai_base_url()):
        return None
    from assay.providers.openai import host_of

    return host_of(url)


def _read_schema(path: Path) -> dict[str, Any]:
    text = read_text(path, "the schema")
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise UsageError(f"{path} should hold a JSON Schema, which is a JSON object.")
    return schema
