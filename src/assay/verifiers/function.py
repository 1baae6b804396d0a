"""A user's own function as a verifier. It runs in this process, unconfined."""

import asyncio
import inspect
import re
from collections.abc import Callable
from typing import Any

from assay.core.errors import AssayError, UsageError
from assay.core.task import Verdict
from assay.kernel.flow import resolved
from assay.kernel.run import logger
from assay.verifiers.base import Verifier
from assay.verifiers.fingerprint import fingerprint


def function(check: Callable[[str], Any], *, extract: bool = True) -> Verifier:
    """Verify with a sync or async callable that returns `bool` or `(bool, feedback)`.

    An exception fails the answer and becomes the feedback. With `extract=False` the callable gets
    the whole reply, fences and all.
    """
    return check if isinstance(check, Verifier) else _Function(check, extract)


class _Function(Verifier):
    def __init__(self, check: Callable[[str], Any], extract: bool) -> None:
        try:
            inspect.signature(check).bind("")
        except ValueError:
            pass  # a built-in that publishes no signature
        except TypeError:
            raise UsageError(
                "A verifier is a function of one argument, the answer, or comes from "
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
            return _failure(error)
        if isinstance(result, Verdict):
            return result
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
            return _failure(error)


def _failure(error: BaseException) -> Verdict:
    return Verdict(False, f"{type(error).__name__}: {error}".removesuffix(": "))
