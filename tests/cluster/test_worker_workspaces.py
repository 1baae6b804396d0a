"""Trials that write, on a worker that has no snapshot of its own."""

import json
import shutil
from pathlib import Path

import calc_project
from calc_project import CODE, FIX, files_of, serving
from cluster.test_workers import fleet, pytestmark  # noqa: F401


def test_a_worker_s_trials_have_their_own_copies(fleet, server, tmp_path, monkeypatch):  # noqa: F811
    before = files_of(app := calc_project.make(tmp_path / "app"))
    row = {"question": "Fix it.", "hidden_tests": "import calc\nassert calc.add(2, 3) == 5"}
    Path("rows.jsonl").write_text(json.dumps(row))
    server.respond = serving(lambda body: [FIX] * (body["model"] == "fixer"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "there"))
    fleet.workers()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "here"))
    arms = "--strategy agentic@openai:fixer --strategy agentic@openai:idler --no-baselines --json"
    flags = *arms.split(), "--tool", "write", "--workspace", "app", "--check", f"grep + {CODE}"
    done = fleet.run("compare", "rows.jsonl", *flags)
    assert [each["score"] for each in json.loads(done.stdout)["arms"]] == [1, 0]
    assert files_of(app) == before

    shutil.rmtree(tmp_path / "there")
    (app / CODE).write_text("another version")
    done = fleet.run("compare", "rows.jsonl", *flags, "--repeats", "2", "--resume", run_of(done))
    assert done.returncode == 2
    assert "is not as it was where and when the run began" in done.stderr


def run_of(done):
    return json.loads(done.stdout)["run_id"]
