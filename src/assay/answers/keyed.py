"""Answers that are the same if a user's function gives equal results for them."""

import dataclasses
import datetime
import enum
import math
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from assay.answers.base import AnswerType, Graded, Reading, Same
from assay.answers.short import ShortAnswer, sort_of, stated_answer
from assay.core.digest import digest_of
from assay.core.errors import AssayError, RequestError, UsageError
from assay.core.fences import extract_code, fenced_blocks
from assay.core.files_read import digest_of_file
from assay.core.key import Key
from assay.core.keys import masked
from assay.kernel.flow import resolved
from assay.kernel.scope import active_scope
from assay.kernel.step import journaled
from assay.verifiers.fingerprint import fingerprint


class KeyFailed(Exception):
    """The key gives no result for a gold answer, so nothing can be graded against it."""


class KeyedAnswer(AnswerType):
    """Another type's answers, compared by a key. An answer that the key fails on has no vote."""

    def __init__(self, key: Key, inner: AnswerType) -> None:
        self.inner, self._key = inner, key
        self._results: dict[str, dict[str, str]] = {}

    def heading(self, prompts: Mapping[str, str]) -> str:
        return self.inner.heading(prompts)

    def read(self, reply: str) -> Reading:
        return self.inner.read(reply)

    def value_of(self, reply: str) -> Any:
        return self.inner.value_of(reply)

    async def ballot(self, reply: str) -> Reading | None:
        if (reading := self.read(reply)).found == "nothing":
            return None
        result = await self._result(reply)
        if "fault" in result:
            if scope := active_scope():
                scope.run.warn_once(f"An answer has no vote, because the key {result['kind']}.")
            return None
        return Reading("value", _stated(reply), reading.short, result["digest"])

    async def same(self, first: Reading, second: Reading) -> Same:
        """Of two ballots."""
        return bool(first.value == second.value)

    def problem_with(self, gold: str) -> str | None:
        return self.inner.problem_with(gold)

    async def grade(self, reply: str, gold: str) -> Graded:
        if "fault" in (wanted := await self._result(gold)):
            raise KeyFailed(f"On the gold answer, the key {wanted['fault']}")
        reading = self.read(reply)
        return Graded(reading.found != "nothing" and await self._result(reply) == wanted, reading)

    async def _result(self, reply: str) -> dict[str, str]:
        value = self.value_of(reply)
        text = _stated(reply) if value is None else reply

        async def call() -> dict[str, str]:
            # Not in a thread: a key often uses a connection to SQLite, which belongs to one.
            try:
                result = await resolved(self._key(text if value is None else value))
            except Exception as error:
                if isinstance(error, AssayError) and not isinstance(error, RequestError):
                    raise
                kind = f"raised {type(error).__name__}"
                return {"kind": kind, "fault": masked(f"{kind}: {error}")[:300]}
            if result is None:
                return {"kind": "returned None", "fault": "returned None"}
            return {"digest": digest_of(_comparable(result))}

        if text not in self._results:
            if scope := active_scope():
                request = {"key": digest_of(identity_of(self._key)), "answer": text}
                self._results[text] = await journaled(scope, "match", request, call, "key")
            else:
                self._results[text] = await call()
        return self._results[text]


def identity_of(key: Key) -> Any:
    """JSON data that changes when the function is edited."""
    return [digest_of_file(key.file), key.name] if key.file else fingerprint(key.function)


def _stated(reply: str) -> str:
    """What a key is given: the marked answer, or else the code, or else all of the reply."""
    stated = stated_answer(reply)
    if stated and len(stated.split()) > 2 and fenced_blocks(reply) and not fenced_blocks(stated):
        is_a_remark = sort_of(ShortAnswer("", "general").read(f"Answer: {stated}")) == "words"
        stated = None if is_a_remark else stated  # as in "Answer: the query above"
    return extract_code(stated or reply)


def _comparable(value: Any) -> Any:
    """JSON data that is equal just when the values are, so that the journal can hold its digest."""
    match value:
        case enum.Enum() if not isinstance(value, str | int):
            return ["enum", type(value).__name__, value.name]
        case None | str():
            return value
        case float() | Decimal() if not math.isfinite(value):
            return ["number", str(float(value))]
        case int() | float() | Decimal() | Fraction():
            return ["number", *map(hex, value.as_integer_ratio())]
        case bytes() | bytearray():
            return ["bytes", value.hex()]
        case datetime.datetime() if value.tzinfo:
            return ["moment", value.astimezone(datetime.UTC).isoformat()]
        case datetime.date() | datetime.time() | datetime.timedelta() | UUID() | PurePath():
            return [type(value).__name__, str(value)]
        case Mapping():
            return ["dict", sorted(digest_of(*map(_comparable, pair)) for pair in value.items())]
        case Set():
            return ["set", sorted(digest_of(_comparable(each)) for each in value)]
        case Sequence():
            return ["list" if isinstance(value, list) else "tuple", *map(_comparable, value)]
        case BaseModel():
            return [type(value).__name__, _comparable(dict(value))]
    if dataclasses.is_dataclass(value):
        compared = (each.name for each in dataclasses.fields(value) if each.compare)
        return [type(value).__name__, *(_comparable(getattr(value, name)) for name in compared)]
    if hasattr(value, "tolist"):
        return _comparable(value.tolist())
    raise UsageError(
        f"The key returned a {type(value).__name__}, which cannot be kept in the journal. Return "
        "text, numbers, or lists, sets and dicts of them."
    )
