import asyncio

import pytest

from assay import UsageError
from assay.verifiers import Sandbox, asserts

TESTS = "assert double(2) == 4\ndef test_zero():\n    assert double(0) == 0"


@pytest.mark.parametrize(
    ("code", "passed", "said"),
    [
        ("def double(x): return 2 * x", True, "passed"),
        ("def double(x): return 2 * x\nif __name__ == '__main__':\n    input()", True, "passed"),
        ("def double(x): return 3 * x", False, "The left side is 6"),
        ("def double(x): return 4", False, "test_zero"),
        ("def twice(x): return 2 * x", False, "NameError"),
        ("import sys\nsys.exit(0)", False, "cannot be loaded"),
        ("import os\ndef double(x): os._exit(0)", False, "ended the process"),
        ("def double(x):\n    while True: pass", False, "The code"),
    ],
)
def test_verdicts(code, passed, said):
    check = asserts(TESTS, sandbox=Sandbox(timeout=3 if "while" in code else 30))
    verdict = asyncio.run(check(f"```python\n{code}\n```"))
    assert verdict.passed is passed
    assert said in verdict.feedback


@pytest.mark.parametrize(
    "tests",
    ["", "assert (", "f(1) == 2", "def check(f):\n    assert f(1)", "def test(a): assert a"],
)
def test_tests_that_cannot_fail_or_cannot_pass_are_refused(tests):
    with pytest.raises(UsageError, match="The tests"):
        asserts(tests)
