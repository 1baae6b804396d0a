import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import error, prompt_of, wait_until

COMMAND = "batch", "q.jsonl", "--out", "out.jsonl"


def write(questions):
    Path("q.jsonl").write_text("".join(json.dumps({"question": q}) + "\n" for q in questions))


def rows():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


@pytest.fixture
def echo(server):
    server.respond = lambda body: f"On {prompt_of(body)}"
    return server


def test_one_row_for_each_in_order_and_a_bad_one_does_not_end_it(server, cli):
    lines = ['{"id": "x", "question": "a"}', "{oops", '{"question": "b"}', '{"question": "a"}']
    Path("q.jsonl").write_text("\n".join(lines))
    server.respond = lambda body: error(400) if prompt_of(body) == "b" else "fine"
    done = cli(*COMMAND, "--json")
    assert done.returncode == 1
    assert [(each["id"], each["answer"], each["status"]) for each in rows()] == [
        ("x", "fine", "answered"),
        (2, "", "failed"),
        (3, "", "failed"),
        (4, "fine", "answered"),
    ]
    assert "q.jsonl, line 2" in rows()[1]["error"]
    assert json.loads(done.stdout)["statuses"] == {"answered": 2, "error": 2}

    server.respond = lambda body: "now"
    cli(*COMMAND)
    assert [each["answer"] for each in rows()] == ["fine", "", "now", "fine"]


def test_after_a_kill_it_goes_on_where_it_stopped(echo, cli, monkeypatch):
    monkeypatch.setenv("ASSAY_CONCURRENCY", "4")
    write(questions := [f"q{n}" for n in range(40)])
    answer = echo.respond
    echo.respond = lambda body: echo.hang if int(prompt_of(body)[1:]) >= 20 else answer(body)
    with subprocess.Popen([sys.executable, "-m", "assay", *COMMAND]) as process:
        wait_until(lambda: len(echo.requests) == 24)
        process.kill()
    echo.respond = answer
    assert cli(*COMMAND).returncode == 0
    assert [each["answer"] for each in rows()] == [f"On {each}" for each in questions]
    assert len(echo.requests) == 44


def test_the_budget_is_for_all_rows_and_all_tries(echo, cli, location):
    write(f"q{n}" for n in range(10))
    for budget, code in [(4, 3), (4, 3), (7, 3), (10, 0)]:
        assert cli(*COMMAND, "--budget-calls", str(budget)).returncode == code
        assert len(echo.requests) == len(rows()) == budget


def test_an_edited_file_pays_only_for_its_new_rows(echo, cli):
    write("abc")
    cli(*COMMAND)
    write("xcb")
    cli(*COMMAND)
    assert [each["answer"] for each in rows()] == ["On x", "On c", "On b"]
    assert len(echo.requests) == 4
    cli(*COMMAND, "--model", "openai:other")
    assert len(echo.requests) == 7


def test_in_csv_text_stays_text(server, cli):
    replies = {"a": "=1+1", "b": "@SUM(A1)", "c": "-5", "d": 'one, "two"\nthree', "+e": "-2+3"}
    write(replies)
    server.respond = lambda body: replies[prompt_of(body)]
    cli("batch", "q.jsonl", "--out", "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        found = {each["question"]: each["answer"] for each in csv.DictReader(file)}
    assert found == {"a": "'=1+1", "b": "'@SUM(A1)", "c": "-5", "d": replies["d"], "'+e": "'-2+3"}


def test_it_writes_over_nothing_that_it_did_not_write(echo, cli):
    write("a")
    Path("out.jsonl").write_text("mine")
    assert "--fresh" in cli(*COMMAND).stderr
    assert "data file itself" in cli("batch", "q.jsonl", "--out", "q.jsonl", "--fresh").stderr
    assert "1 call," in cli(*COMMAND, "--estimate", "--strategy", "single").stdout
    assert (Path("out.jsonl").read_text(), echo.requests) == ("mine", [])


def test_its_rows_are_runs_inside_one_run(echo, cli):
    write("ab")
    job = json.loads(cli(*COMMAND, "--json").stdout)["run_id"]
    (listed,) = json.loads(cli("runs", "list", "--json").stdout)
    assert (listed["run_id"], listed["usage"]["calls"]) == (job, 2)
    members = json.loads(cli("runs", "list", job, "--json").stdout)
    assert {each["run_id"] for each in members} == {each["run_id"] for each in rows()}
    assert "run that command again" in cli("runs", "resume", job).stderr
    cli("runs", "delete", job)
    assert cli("runs", "show", members[0]["run_id"]).returncode == 2


def test_a_rerun_that_is_stopped_leaves_the_finished_file(echo, cli):
    write("abc")
    cli(*COMMAND)
    echo.respond = lambda body: error(404)
    done = cli(*COMMAND, "--model", "openai:typo")
    assert (done.returncode, "left as it was" in done.stderr) == (3, True)
    assert [each["answer"] for each in rows()] == ["On a", "On b", "On c"]
    assert sorted(each.name for each in Path().glob("*out*")) == ["out.jsonl"]


def test_a_batch_lists_its_rows_with_the_statuses_of_its_output(server, cli):
    Path("two.csv").write_text("question\ngood\nbad\n")
    server.respond = lambda body: error(400, "No way") if "bad" in prompt_of(body) else "ok"
    job = json.loads(cli("batch", "two.csv", "--out", "two.jsonl", "--json").stdout)["run_id"]
    rows = {
        row["description"]: row for row in json.loads(cli("runs", "list", job, "--json").stdout)
    }
    assert (rows["good"]["status"], rows["bad"]["status"]) == ("answered", "error")
    assert "No way" in rows["bad"]["error"]
