import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from assay import UsageError, compare_sync, solve_sync, tune_sync
from assay.testing import ScriptedModel

QUERIES = [
    "SELECT n FROM t WHERE n != 1",
    "Use this:\n```sql\nSELECT n FROM t WHERE n = 1\n```",
    "SELECT nothing FROM nowhere",
    "SELECT nothing FROM nowhere",
    "Answer: SELECT min(n) FROM t",
]


@pytest.fixture
def rows():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("create table t (n); insert into t values (1), (2), (3)")
        yield lambda query: database.execute(query).fetchall()


def votes(outcome):
    return [each["votes"] for each in outcome.details["clusters"]]


def test_sql_is_voted_by_its_result_and_a_query_that_fails_has_no_vote(rows, caplog):
    outcome = solve_sync("The least?", key=rows, strategy="vote:n=5", models=ScriptedModel(QUERIES))
    assert (outcome.answer, votes(outcome)) == (QUERIES[1], [2, 1])
    assert "the key raised OperationalError" in caplog.text


def test_a_resume_does_not_call_the_key_again():
    calls = []

    async def key(answer):
        calls.append(answer)
        return answer.lower()

    how = {"key": key, "models": ScriptedModel(["a", "A", "a"])}
    first = solve_sync("?", **how)
    assert solve_sync("?", **how, resume_run_id=first.run_id).confidence == first.confidence == 1
    assert calls == ["a", "A"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (1, 1.0),
        (1, "1"),
        (0.1, Decimal("0.1")),
        (Decimal("2.50"), 2.5),
        ([1, 2], [2, 1]),
        ([1, 2], (1, 2)),
        ({1, 9, 17}, frozenset([17, 9, 1])),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({1: "a"}, {"1": "a"}),
        (Counter("aab"), Counter("abb")),
        (10**5000, 10**5000 + 1),
        ([], []),
        (0, ""),
    ],
    ids=lambda value: type(value).__name__,
)
def test_results_are_the_same_just_when_python_finds_them_equal(first, second):
    key = {"a": first, "b": second}.get
    outcome = solve_sync("?", key=key, strategy="vote:n=2", models=ScriptedModel(["a", "b"]))
    assert votes(outcome) == ([2] if first == second else [1, 1])


def test_a_key_that_fails_on_every_answer_leaves_none():
    outcome = solve_sync("?", key=int, strategy="vote:n=3", models=ScriptedModel("many"))
    assert (outcome.status, outcome.stop_reason) == ("failed", "no_answer")


def test_a_result_that_cannot_be_compared_later_is_refused():
    with pytest.raises(UsageError, match="The key returned a object"):
        solve_sync("?", key=lambda answer: object(), models=ScriptedModel("a"))


def test_it_grades_too_and_a_gold_that_it_fails_on_is_no_mark(rows):
    golds = ["SELECT 1", "SELECT 2", "SELECT oops"]
    data = [{"question": f"Query {n}?", "answer": gold} for n, gold in enumerate(golds)]
    (arm,) = compare_sync(data, ["single"], key=rows, models=ScriptedModel(QUERIES[1])).arms
    assert (arm.score, arm.wrong, arm.judge_failures) == (0.5, 1, 1)


def test_a_policy_brings_a_key_that_it_can_name_and_notices_an_edit():
    Path("keys.py").write_text("def size(answer):\n    return len(answer)\n")
    data = [{"question": f"Word {n}?", "answer": "abc"} for n in range(30)]
    how = {"models": ScriptedModel("xyz")}
    tune_sync(data, key="keys.py:size", max_error=0.2, **how).policy.save("p.toml")
    assert solve_sync("Word?", policy="p.toml", **how).calibrated
    Path("keys.py").write_text("def size(answer):\n    return 0\n")
    with pytest.raises(UsageError, match="void: its key's file has changed"):
        solve_sync("Word?", policy="p.toml", **how)

    tune_sync(data, key=len, max_error=0.2, **how).policy.save("p.toml")
    assert solve_sync("Word?", policy="p.toml", key=len, **how).calibrated
    with pytest.raises(UsageError, match="void: it was tuned with a key"):
        solve_sync("Word?", policy="p.toml", **how)


@pytest.mark.parametrize("remark", ["Answer: the query above", "The answer is a list of numbers."])
def test_a_remark_after_the_code_is_not_the_answer(remark):
    seen = []
    model = ScriptedModel(f"```sql\nSELECT 1\n```\n{remark}")
    solve_sync("?", key=seen.append, strategy="vote:n=1", models=model)
    assert seen == ["SELECT 1"]
