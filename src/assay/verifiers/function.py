"""A user's own function as a verifier. It runs in this process, unconfined."""

import asyncio
import inspect
import math
import re
from collections.abc import Callable
from typing import Any, SupportsFloat

from assay.core.errors import AssayError, UsageError
from assay.core.keys import masked
from assay.core.log import logger
from assay.core.task import Verdict
from assay.kernel.flow import resolved
from assay.verifiers.base import Verifier
from assay.verifiers.fingerprint import fingerprint


def function(check: Callable[[str], Any], *, extract: bool = True) -> Verifier:
    """Verify with a sync or async callable that returns `bool` or `(bool, feedback)`.

    An exception fails the answer and becomes the feedback. With `extract=False` the callable gets
    the whole reply, fences and all.
    """
    return check if isinstance(check, Verifier) else _Function(check, extract)


def scorer(measure: Callable[[str], Any], *, extract: bool = True) -> Verifier:
    """A callable that returns a number, or `(number, feedback)`, as verdicts with only a score."""
    return _Scorer(measure, extract)


class _Function(Verifier):
    runs_own_code = True

    def __init__(self, check: Callable[[str], Any], extract: bool) -> None:
        try:
            inspect.signature(check).bind("")
        except ValueError:
            pass  # a built-in that publishes no signature
        except TypeError:
            raise UsageError(
                "A verifier or scorer is a function of one argument, the answer, or comes from "
                f"assay.verifiers, as pytest_file(path) does. Got {check!r}."
            ) from None
        self.name = getattr(check, "__name__", type(check).__name__)
        self.identity = fingerprint(check)
        self.unfences = extract
        self._check = check
        self._warned = False

    async def check(self, answer: str) -> Verdict:
        try:
            if inspect.iscoroutinefunction(self._check):
                result = await self._check(answer)
            else:
                result = await resolved(await asyncio.to_thread(self._call_sync, answer))
        except AssayError:
            raise
        except (Exception, SystemExit) as error:
            return self._raised(error)
        return result if isinstance(result, Verdict) else self._read(result)

    def _raised(self, error: BaseException) -> Verdict:
        return Verdict(False, f"{type(error).__name__}: {error}".removesuffix(": "))

    def _read(self, result: Any) -> Verdict:
        pair = isinstance(result, tuple | list) and len(result) == 2
        passed, feedback = result if pair else (result, "")
        # Truthiness would let a returned error message or a score of 0.1 count as a pass.
        if not (passed is None or isinstance(passed, re.Match) or passed in (True, False)):
            raise UsageError(
                f"The verifier {self.name} returned a {type(passed).__name__}. "
                "Return True, False or (bool, feedback)."
            )
        if result is None and not self._warned:
            self._warned = True
            logger.warning("The verifier %s returned None, which fails the answer.", self.name)
        return Verdict(bool(passed), "" if feedback is None else str(feedback))

    def _call_sync(self, answer: str) -> Any:
        try:
            return self._check(answer)
        except StopIteration as error:  # a future cannot carry this one
            return self._raised(error)


class _Scorer(_Function):
    def _raised(self, error: BaseException) -> Verdict:
        feedback = super()._raised(error).feedback
        logger.warning("The scorer %s gave no score: %s", self.name, masked(feedback)[:200])
        return Verdict(None, feedback)

    def _read(self, result: Any) -> Verdict:
        score, feedback = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if not isinstance(score, SupportsFloat):
            raise UsageError(
                f"The scorer {self.name} returned a {type(score).__name__}. "
                "Return a number or (number, feedback)."
            )
        if not math.isfinite(score):
            return self._raised(ValueError(f"the score is {score}"))
        return Verdict(None, str(feedback or ""), float(score))
