import functools
import re
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel

from assay import UsageError, Verdict, Workflow, agent
from assay.testing import ScriptedModel
from assay.verifiers import all_of, any_of, function, regex, schema


class Point(BaseModel):
    x: int


async def is_42(answer):
    return answer == "42", "not 42"


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        (str.isalpha, Verdict(True)),
        (is_42, Verdict(False, "not 42")),
        (lambda answer: is_42(answer), Verdict(False, "not 42")),
        (lambda answer: re.match("a", answer), Verdict(True)),
        (lambda answer: re.match("b", answer), Verdict(False)),
        (lambda answer: Verdict(False, "close", 0.9), Verdict(False, "close", 0.9)),
        (lambda answer: {}[answer], Verdict(False, "KeyError: 'abc'")),
        (lambda answer: sys.exit(0), Verdict(False, "SystemExit: 0")),
        (lambda answer: next(iter(())), Verdict(False, "StopIteration")),
    ],
)
async def test_any_callable_verifies(check, verdict):
    assert await function(check)("It is:\n```\nabc\n```") == verdict


@pytest.mark.parametrize(
    "check", [lambda answer: "wrong!", lambda answer: 0.3, lambda: True, "t.py"]
)
async def test_a_callable_that_is_no_verifier_is_refused(check):
    with pytest.raises(UsageError):
        await function(check)("abc")


async def test_a_sync_callable_runs_off_the_event_loop():
    assert await function(lambda _: threading.current_thread() is not threading.main_thread())("a")


async def test_schema_and_regex():
    assert await schema(Point)('Here: {"x": 1,}')
    assert "x: Field required" in (await schema(Point)("{}")).feedback
    assert await regex(r"^\d+$")("```\n12\n```")
    assert not await regex(r"^\d+$", extract=False)("```\n12\n```")
    with pytest.raises(UsageError, match="not a regular expression"):
        regex("(")


async def test_all_of_stops_at_the_first_failure_and_ranks_by_progress():
    seen = []
    check = all_of(schema(Point), regex("7"), lambda answer: seen.append(answer) or True)
    assert [(await check(reply)).score for reply in ("no", '{"x": 1}')] == [0, 1 / 3]
    assert await check('It is {"x": 7}.')
    assert seen == ['{"x": 7}']


async def test_any_of_reports_every_failure():
    check = any_of(regex("^yes$"), is_42)
    assert await check("42")
    assert re.search(r"yes[\s\S]*not 42", (await check("no")).feedback)


async def test_a_verdict_is_replayed_until_the_verifier_changes():
    calls, run_id = [], None

    def equals(expected):
        return lambda answer: calls.append(answer) or answer == expected

    def below(answer, limit):
        return calls.append(answer) or int(answer) < limit

    checks = [
        equals("1"),
        equals("1"),
        equals("2"),
        *(functools.partial(below, limit=n) for n in (5, 0)),
    ]
    verdicts = []
    for check in checks:
        run = Workflow(lambda check=check: function(check)("1"), resume_run_id=run_id)
        run_id = run.run_id
        verdicts.append((await run.run()).passed)
    assert verdicts == [True, True, False, True, False]
    assert len(calls) == 4


def test_a_callables_identity_is_the_same_in_every_process():
    code = (
        "from assay.verifiers import function\nthing = object()\n"
        "print(function(lambda a: [thing for _ in a] and a in {'x', 'y', 'z'}).identity)"
    )
    assert len({subprocess.check_output([sys.executable, "-c", code]) for _ in range(2)}) == 1


async def test_a_verifier_may_ask_a_model_without_upsetting_the_replay():
    async def judge(answer):
        return await agent("same") == "first"

    async def script():
        return (await function(judge)("a")).passed, await agent("same")

    run = Workflow(script, model=ScriptedModel(["first", "second"]))
    assert await run.run() == await run.run() == (True, "second")
