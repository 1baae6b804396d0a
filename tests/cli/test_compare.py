import json
from pathlib import Path

import openpyxl
import pytest

OWN = """
async def mine(task):
    return "Answer: 42"

def anything(answer, question):
    return True
"""


@pytest.fixture(autouse=True)
def questions(server):
    Path("q.csv").write_text("question,answer\n" + "".join(f"Q{n}?,42\n" for n in range(8)))
    server.respond = lambda body: "Answer: 42" if body["model"] == "big" else "Answer: 41"


def test_models_are_compared_and_the_same_command_pays_nothing_more(server, cli):
    command = "compare", "q.csv", "--strategy", "single", "--strategy", "single@openai:big"
    found = json.loads(cli(*command, "--json", "--report", "r.html").stdout)
    assert [(each["name"], each["n"], each["score"]) for each in found["arms"]] == [
        ("single", 8, 0),
        ("single@openai:big", 8, 1),
    ]
    (pair,) = found["comparisons"]
    assert (pair["baseline"], pair["difference"], pair["verdict"]) == ("single", 1, "better")
    assert found["advice"] in Path("r.html").read_text()
    assert cli(*command).stdout.splitlines()[-1] == found["advice"]
    assert len(server.requests) == 16
    cli(*command, "--fresh")
    assert len(server.requests) == 32


def test_own_functions_as_arm_and_grader(cli):
    Path("own.py").write_text(OWN)
    command = "compare", "q.csv", "--strategy", "single", "--strategy", "own.py:mine", "--json"
    assert [each["score"] for each in json.loads(cli(*command).stdout)["arms"]] == [0, 1]
    graded = json.loads(cli(*command, "--grader", "own.py:anything").stdout)
    assert [each["score"] for each in graded["arms"]] == [1, 1]


def test_nothing_is_spent_on_a_bad_row_a_bad_report_or_an_estimate(server, cli):
    command = "compare", "q.csv", "--strategy", "vote:n=3"
    assert "calls" in cli(*command, "--estimate").stdout
    assert "cannot be written" in cli(*command, "--report", "no/r.html").stderr
    Path("q.csv").write_text("question,answer\na,1\nb,\n")
    done = cli(*command)
    assert (done.returncode, "q.csv, line 3" in done.stderr) == (2, True)
    assert not server.requests


def test_a_budget_that_runs_out_gives_status_3(server, cli):
    done = cli("compare", "q.csv", "--strategy", "single", "--budget-calls", "5")
    assert (done.returncode, len(server.requests)) == (3, 5)
    assert "5 of 8 questions" in done.stdout


def test_studies_and_data_sets_are_listed_and_run(cli, monkeypatch):
    monkeypatch.setenv("ASSAY_DATA", "kept")
    assert "scorer" in cli("study").stdout
    assert "--model 2 times" in cli("study", "roster").stderr
    found = json.loads(cli("study", "tools", "--limit", "2", "--json").stdout)
    assert [each["name"] for each in found["arms"]][:2] == ["single", "agentic"]
    listed = {
        each["name"]: each["status"] for each in json.loads(cli("data", "list", "--json").stdout)
    }
    assert (listed["design"], listed["gsm8k"]) == ("built in", "not here")
    assert "SHA-256" in cli("data", "get", "gsm8k", "--from", "q.csv").stderr


def test_an_answer_column_of_unsaved_formulas_is_not_left_to_the_judge(server, cli):
    book = openpyxl.Workbook()
    book.active.append(["question", "Answer"])
    book.active.append(["Six sevens?", "=6*7"])
    book.save("q.xlsx")
    command = "compare", "q.xlsx", "--strategy", "single"
    refused = cli(*command)
    assert (refused.returncode, server.requests) == (2, [])
    assert "The answer column of q.xlsx is empty" in refused.stderr
    server.respond = lambda body: "No idea."
    judged = cli(*command, "--grader", "judge")
    assert (judged.returncode, "The grader failed" in judged.stdout) == (1, True)


@pytest.mark.parametrize("job", [("compare",), ("batch", "--out", "a.csv")])
def test_a_budget_under_the_estimate_is_warned_of(cli, job):
    for calls, short in (("7", True), ("8", False)):
        done = cli(*job, "q.csv", "--strategy", "single", "--budget-calls", calls)
        assert ("budget is below that estimate" in done.stderr) == short
