import json
from pathlib import Path

import pytest
from loopback import Server
from quiz import number_in

from assay.policy.document import Document

TUNE = "tune", "q.csv", "--out", "p.toml", "--type", "math", "--samples", "2"
BOTH = "--model", "openai:small", "--model", "openai:big"


@pytest.fixture(autouse=True)
def quiz(server):
    Path("q.csv").write_text("question,answer\n" + "".join(f"Item {n}?,{n}\n" for n in range(60)))

    def respond(body):
        n = number_in(body["messages"][-1]["content"])
        return f"Answer: {n if n % 4 else 1000 + len(body['model'])}"

    server.respond = respond


def test_tune_then_solve_batch_compare_and_feedback(server, cli, monkeypatch):
    done = cli(*TUNE, *BOTH, "--max-error", "10%", "--json", "--report", "r.html")
    found = json.loads(done.stdout)
    assert (done.returncode, found["certified"], len(server.requests)) == (0, True, 240)
    assert found["summary"] in Path("p.toml").read_text()
    assert found["summary"] in Path("r.html").read_text()
    again = cli(*TUNE, *BOTH, "--max-error", "0.1")
    assert "Error against coverage" in again.stdout
    assert "Calibration" in again.stdout
    assert "Spent: 0 new calls" in again.stderr
    assert len(server.requests) == 240

    sure, unsure = (cli("solve", f"Item {n}?", "--policy", "p.toml", "--json") for n in (101, 100))
    outcome = json.loads(sure.stdout)
    assert (sure.returncode, outcome["short_answer"], outcome["calibrated"]) == (0, "101", True)
    assert (unsure.returncode, json.loads(unsure.stdout)["status"]) == (1, "abstained")
    assert "0 of its 1 labelled answers" in cli("feedback", outcome["run_id"], "--correct").stderr
    assert json.loads(cli("runs", "resume", outcome["run_id"], "--json").stdout) == outcome
    other = cli("solve", "Item 1?", "--policy", "p.toml", "--model", "openai:new")
    assert (other.returncode, "void" in other.stderr) == (2, True)

    Path("new.csv").write_text("question,answer,type\nItem 71?,71,\nItem 72?,72,\n")
    compared = cli("compare", "new.csv", "--strategy", "single", "--policy", "p.toml", "--json")
    arms = {each["name"]: each for each in json.loads(compared.stdout)["arms"]}
    assert (arms["single"]["wrong"], arms["p.toml"]["wrong"], arms["p.toml"]["abstained"]) == (
        1,
        0,
        1,
    )
    assert ["openai:big"] in [each["models"] for each in arms.values()]
    Path("new.csv").write_text(Path("new.csv").read_text() + "Item 73?,73,logic\n")
    cli("batch", "new.csv", "--policy", "p.toml", "--out", "a.jsonl")
    rows = [json.loads(line) for line in Path("a.jsonl").read_text().splitlines()]
    assert [each["status"] for each in rows] == ["answered", "abstained", "failed"]
    assert "void" in rows[2]["error"]
    assert "test" not in {each["model"] for each in server.requests}

    with Server() as moved:
        monkeypatch.setenv("OPENAI_BASE_URL", moved.url)
        assert "void unless the models there" in cli("solve", "q", "--policy", "p.toml").stderr


def test_with_no_promise_the_status_is_1_and_no_file_is_written(server, cli):
    done = cli(*TUNE, "--json")
    assert (done.returncode, json.loads(done.stdout)["certified"]) == (1, False)
    assert ("confidently wrong" in done.stdout, Path("p.toml").exists()) == (True, False)
    cli(*TUNE, "--model", "openai:test", "--model", "openai:big")
    assert len(server.requests) == 162  # the first model's samples are reused


def test_nothing_is_spent_if_the_policy_cannot_be_written_or_on_an_estimate(server, cli):
    assert "is not a policy" in cli("tune", "q.csv", "--out", "q.csv").stderr
    assert "cannot be written" in cli("tune", "q.csv", "--out", "no/p.toml").stderr
    assert "0.05 is for 5%" in cli(*TUNE, "--max-error", "5").stderr
    assert cli(*TUNE, "--estimate").stdout.startswith("About 75 to 120 calls")
    assert not server.requests


@pytest.mark.parametrize("older", [False, True], ids=["as figures", "as words"])
def test_a_policys_batch_is_estimated_from_what_the_policy_measured(cli, older):
    Path("assay.toml").write_text('prices."openai:test" = {input = 1000, output = 4000}')
    assert cli(*TUNE, "--max-error", "50%").returncode == 0
    if older:
        document = Document.from_toml(Path("p.toml").read_text(), "p.toml")
        promise = document.promise.model_dump(exclude={"cost", "seal"})
        Path("p.toml").write_text(document.sealed(**promise).as_toml())
    command = "batch", "q.csv", "--out", "a.csv", "--policy", "p.toml", "--json"
    low, high = json.loads(cli(*command, "--estimate").stdout)["usd"]
    assert low < json.loads(cli(*command).stdout)["usage"]["cost_usd"] < high < 1.5 * low


def test_a_second_policy_is_not_dropped_from_a_comparison_in_silence(cli):
    done = cli("compare", "q.csv", "--policy", "a.toml", "--policy", "b.toml")
    assert (done.returncode, "takes one --policy" in done.stderr) == (2, True)
