"""The gate as a CI job runs it."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from loopback import prompt_of

EXAMPLE = Path(__file__).parents[2] / "examples/ci_gate"
COMPARE = "compare", "q.csv", "--strategy", "single"


@pytest.fixture(autouse=True)
def questions(server):
    rows = "".join(f"Q{n}?,42,{'ab'[n % 2]},x\n" for n in range(8))
    Path("q.csv").write_text(f"question,answer,team,note\n{rows}")
    server.respond = lambda body: "Answer: 41" if body["model"] == "small" else "Answer: 42"


def totals(path):
    suite = ElementTree.parse(path).find("testsuite")
    return [int(suite.get(each)) for each in ("tests", "failures", "errors")]


def test_a_committed_file_gates_a_job_that_has_no_store(cli, monkeypatch):
    made = cli(*COMPARE, "--json", "--tag", "main", "--by", "team")
    assert "does not see: note\n" in made.stderr
    Path("b.json").write_text(made.stdout)
    assert "[main]" in cli("runs", "list").stdout
    monkeypatch.setenv("ASSAY_STORE", "other.db")
    worse = *COMPARE, "--model", "openai:small", "--baseline", "b.json", "--junit", "j.xml"
    assert cli(*worse, "--fail-if", "worse", "--budget-calls", "7").returncode == 3
    assert totals("j.xml") == [1, 0, 1]
    done = cli(*worse, "--fail-if", "worse", "--json", "--by", "team")
    assert (done.returncode, totals("j.xml")) == (4, [1, 1, 0])
    found = json.loads(done.stdout)
    assert (found["gate"]["status"], found["baseline"]["tag"]) == ("failed", "main")
    assert [each["comparisons"][0]["losses"] for each in found["groups"]] == [4, 4]
    assert cli(*worse).returncode == 0


def test_with_no_baseline_the_given_arms_are_held_to_the_first(server, cli):
    small = "--strategy", "single@openai:small"
    assert cli(*COMPARE, *small, "--fail-if", "worse", "--tag", "new").returncode == 4
    assert cli(*COMPARE, *small, "--fail-if", "worse", "--no-baselines").returncode == 4
    assert len(server.requests) == 16
    assert json.loads(cli("runs", "list", "--json").stdout)[0]["tag"] == "new"
    Path("own.py").write_text("async def poor(task):\n    return 'Answer: 1'\n")
    own = "--strategy", "own.py:poor", "--strategy", "single@openai:small"
    done = cli("compare", "q.csv", *own, "--fail-if", "worse")
    assert ("worse  " in done.stdout, done.returncode) == (True, 0)


def test_answers_that_cannot_be_read_do_not_pass(server, cli):
    Path("b.json").write_text(cli(*COMPARE, "--json").stdout)
    server.respond = lambda body: "It could be 41, or 42, or 43."
    done = cli(*COMPARE, "--fresh", "--baseline", "b.json", "--fail-if", "worse")
    assert (done.returncode, "The gate could not decide." in done.stdout) == (1, True)


def test_junit_does_not_write_over_the_data(server, cli):
    done = cli(*COMPARE, "--junit", "./q.csv")
    assert (done.returncode, "would write over" in done.stderr, server.requests) == (2, True, [])


def test_the_example_passes_its_harmless_edit_and_fails_its_harmful_one(server, monkeypatch):
    with (EXAMPLE / "tickets.csv").open(newline="") as file:
        labels = {row["message"]: row["answer"] for row in csv.DictReader(file)}

    def reply(body):
        known = (label for message, label in labels.items() if message in prompt_of(body))
        return json.dumps({"label": next(known, "account")})

    server.respond = reply
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    printed = subprocess.check_output([EXAMPLE / "run.sh"], text=True)
    assert printed.endswith("0 for the harmless edit, and 4 for the harmful one.\n")
    assert (totals("harmless.xml"), totals("harmful.xml")) == ([1, 0, 0], [1, 1, 0])
