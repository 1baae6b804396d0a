"""Verifiers of an answer's shape: a schema, or a regular expression."""

import asyncio
import json
import re
from typing import Any

from assay.core.errors import UsageError
from assay.core.schema import Mismatch, Schema
from assay.core.task import Verdict
from assay.core.time_limit import OutOfTime, has_match
from assay.verifiers.base import Verifier
from assay.verifiers.fingerprint import fingerprint


def schema(shape: Any) -> Verifier:
    """Pass JSON that matches a Pydantic model, a type such as `list[int]`, or a JSON Schema."""
    return SchemaCheck(shape)


def regex(pattern: str | re.Pattern[str], *, extract: bool = True) -> Verifier:
    """Pass an answer that holds a match; anchor the pattern to match all of it.

    With `extract=False` the whole reply is searched, fences and all.
    """
    return _Regex(pattern, extract)


class SchemaCheck(Verifier):
    """Passes JSON that fits a schema."""

    name = "schema"

    def __init__(self, shape: Any) -> None:
        self._schema = shape if isinstance(shape, Schema) else Schema(shape)
        self.output_schema = self._schema.json_schema
        self.identity = [self.name, json.dumps(self.output_schema)]
        if isinstance(shape, Schema) and shape.rules:  # a task's; stored policies pin the others
            self.identity.append(list(map(fingerprint, shape.rules)))

    def extract(self, reply: str) -> str:
        try:
            return self._schema.parse(reply)[1]
        except Mismatch:
            return reply.strip()

    async def check(self, answer: str) -> Verdict:
        try:
            _, text = self._schema.parse(answer)
        except Mismatch as mismatch:
            return Verdict(False, str(mismatch))
        if text != answer.strip():
            return Verdict(False, "The answer must be valid JSON and nothing else.")
        return Verdict(True)


class _Regex(Verifier):
    name = "regex"

    def __init__(self, pattern: str | re.Pattern[str], extract: bool) -> None:
        try:
            self._pattern = re.compile(pattern)
        except (re.error, TypeError) as error:
            raise UsageError(f"{pattern!r} is not a regular expression: {error}.") from None
        self.identity = [self.name, self._pattern.pattern, self._pattern.flags]
        self.unfences = extract

    async def check(self, answer: str) -> Verdict:
        try:
            if await asyncio.to_thread(has_match, self._pattern, answer):
                return Verdict(True)
        except OutOfTime:
            return Verdict(
                False,
                f"Matching the regular expression {self._pattern.pattern} against the answer took "
                "too long, so it does not pass.",
            )
        return Verdict(
            False, f"The answer must match the regular expression {self._pattern.pattern}"
        )
