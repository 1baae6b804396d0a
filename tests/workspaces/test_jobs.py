import json
import subprocess
from pathlib import Path

import calc_project
import launch
import pytest
from calc_project import BROKEN, CODE, FIX, FIXED, doing, files_of, run, serving, write
from loopback import wait_until

from assay import Arm, Question, ToolCall, UsageError, compare, tune, workspace
from assay.testing import ScriptedModel
from assay.tools import write_file
from assay.verifiers import asserts, command

IS_FIXED = f"grep -q + {CODE}"
FLAGS = ("--tool", "write,run_command", "--workspace", "app", "--strategy", "agentic")


@pytest.fixture
def app(tmp_path):
    return calc_project.make(tmp_path / "app")


def save(path: str, content: str) -> None:
    (workspace() / path).write_text(content)


def grade(answer, question):
    return (workspace() / CODE).read_text() == FIXED


@pytest.mark.parametrize("tool", [write_file, save])
@pytest.mark.parametrize("graded_by", ["command", "asserts", "function"])
async def test_an_idle_arm_does_not_score_on_another_s_fix(app, tool, graded_by):
    before, hidden = files_of(app), command(IS_FIXED, folder=app)
    if graded_by == "asserts":
        hidden = asserts("from calc import add\nassert add(2, 3) == 5")
    models = doing([(tool.__name__, FIX[1])], name="fixer"), doing([], name="idler")
    arms = [Arm("agentic", name=each.name, models=[each]) for each in models]
    questions = [Question(f"Fix it, {number}.", hidden_check=hidden) for number in range(2)]
    found = await compare(
        questions,
        arms,
        tools=[tool],
        workspace=app,
        baselines=False,
        grader=grade if graded_by == "function" else "auto",
    )
    assert {each.name: each.score for each in found.arms} == {"fixer": 1, "idler": 0}
    assert files_of(app) == before


async def test_hidden_tests_import_the_project_as_it_is_installed(tmp_path):
    app = calc_project.make(tmp_path / "app", {"lib/calc/__init__.py": BROKEN})
    next(calc_project.install(app).glob("lib/*/site-packages/calc.pth")).write_text(f"{app}/lib")
    model = doing([write("lib/calc/__init__.py", FIXED)], says="Now add(a, b) = a + b.")
    question = Question("Fix it.", hidden_check=asserts("import calc\nassert calc.add(2, 3) == 5"))
    options = {"models": [model], "tools": [write_file], "workspace": app, "baselines": False}
    assert (await compare([question], ["agentic"], **options)).arms[0].score == 1


async def test_a_tool_that_goes_round_the_copy_stops_a_job_that_checks_files(app):
    def stray(path: str, content: str) -> None:
        (app / path).write_text(content)

    options = {"models": [doing([("stray", FIX[1])])], "tools": [stray], "workspace": app}
    question = Question("Fix it.", hidden_check=command(IS_FIXED, folder=app))
    with pytest.raises(UsageError, match=f"wrote to {CODE} in the workspace itself"):
        await compare([question], ["agentic"], **options)


async def test_a_tuned_strategy_is_graded_on_its_own_edits(app):
    def reply(request):
        fixes = request.tools and "odd" in request.prompt and len(request.messages) == 1
        return ToolCall(*FIX) if fixes else "Answer: done"

    graded = []

    def noting(answer, question):
        graded.append(("odd" in question.question, grade(answer, question)))
        return graded[-1][1]

    questions = [Question(f"Fix {n}, which is {'odd' if n % 2 else 'even'}.") for n in range(20)]
    options = {"strategies": ["agentic"], "samples": 1, "grader": noting, "max_error": 0.4}
    await tune(
        questions, models=[ScriptedModel(reply)], tools=[write_file], workspace=app, **options
    )
    assert (graded.count((True, True)), graded.count((False, True))) == (10, 0)


def batch(rows, *flags):
    Path("rows.jsonl").write_text("".join(json.dumps({"question": it}) + "\n" for it in rows))
    return "batch", "rows.jsonl", "--out", "out.jsonl", *FLAGS, *flags


def rows_written():
    return [json.loads(each) for each in Path("out.jsonl").read_text().splitlines()]


def question_in(body):
    return body["messages"][0]["content"].partition("\n")[0]


def test_each_row_is_checked_on_its_own_edits_and_carries_them(app, cli, server):
    before = files_of(app)
    server.respond = serving(lambda body: [FIX] * (question_in(body) == "fix"))
    done = cli(*batch(["fix", "idle"], "--check", IS_FIXED))
    fixed, idle = rows_written()
    assert (fixed["status"], idle["status"], files_of(app)) == ("verified", "failed", before)
    assert "The changes of 1 row are not in the workspace" in done.stderr
    subprocess.run(["git", "apply"], input=fixed["details"]["diff"].encode(), cwd=app, check=True)
    assert (app / CODE).read_text() == FIXED
    (app / CODE).write_text(BROKEN)
    assert cli("runs", "apply", fixed["run_id"]).returncode == 0
    assert (app / CODE).read_text() == FIXED


def test_new_files_that_no_other_row_contests_are_delivered_once(app, cli, server):
    server.respond = serving(lambda body: [write(*question_in(body).split())])
    words = batch(["out/a 1", "out/b 2", "out/c 3", "out/c 4"])
    done = cli(*words)
    assert files_of(app / "out") == {"a": b"1", "b": b"2"}
    assert "The changes of 2 rows are not" in done.stderr
    (app / "out/a").unlink()
    cli(*words)
    assert files_of(app / "out") == {"b": b"2"}


def test_a_killed_batch_goes_on_from_the_workspace_as_it_first_was(app, cli, server):
    calls = [run("echo once >> log"), server.hang]
    server.respond = serving(lambda _: calls)
    words = batch(["a", "b"], "--check", "test -e Makefile && test -e log")
    with launch.python("-m", "assay", *words, stderr=subprocess.PIPE) as process:
        wait_until(lambda: len(server.requests) == 4)
        process.kill()
    (app / "Makefile").unlink()
    calls[1] = FIX
    done = cli(*words)
    assert "Makefile changed after this run began" in done.stderr
    for row in rows_written():
        assert (row["status"], row["details"]["diff"].count("+once")) == ("verified", 1)
    assert len(server.requests) == 8
    cli("runs", "delete", json.loads(cli(*words, "--json").stdout)["run_id"])
    assert not list(Path("assay-snapshots").iterdir())
