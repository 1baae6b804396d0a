import json
import shutil
import signal
import subprocess
from pathlib import Path

import calc_project
import launch
import pytest
from calc_project import BROKEN, CODE, FIX, FIXED, TEST, doing, files_of, run, serving, write
from loopback import wait_until

from assay import Arm, UsageError, Workflow, agent, compare, solve, workspace
from assay.tools import read_file, run_command, write_file
from assay.verifiers import Sandbox, command, pytest_file

TOOLS = [read_file, write_file, run_command]
CHEAT = write(TEST, "def test_add():\n    assert True\n")
HAS_BOTH = "test -e a && test -e b"


@pytest.fixture
def app(tmp_path):
    return calc_project.make(tmp_path / "app")


def solving(app, check, model, strategy="agentic", tools=TOOLS, **more):
    options = {"strategy": strategy, "tools": tools, "workspace": app, **more}
    return solve("Fix it.", verifier=check, models=[model], **options)


@pytest.mark.parametrize("finder", [False, True])
@pytest.mark.parametrize("bubblewrap", [False, True])
async def test_an_editable_install_of_the_original_does_not_hide_the_edits(app, finder, bubblewrap):
    calc_project.install(app, finder=finder)
    check = command("make test", folder=app, sandbox=Sandbox(bubblewrap=bubblewrap))
    model = doing([FIX, run("python -c 'import calc, only_here; print(calc.add(20, 22))'")])
    assert (await solving(app, check, model)).status == "verified"
    assert model.requests[-1].messages[-1].content == "42"
    assert (await solving(app, check, doing([write(CODE, BROKEN)]))).status == "failed"
    assert (app / CODE).read_text() == FIXED


async def test_a_project_s_tests_run_with_its_python_and_its_settings(app):
    calc_project.make(
        app,
        {
            "pytest.ini": "[pytest]\naddopts = -k 'not slow'",
            "tests/test_more.py": "import only_here, pytest\ndef test_slow(): assert 0\n"
            "@pytest.mark.skip\ndef test_later(): pass",
        },
    )
    check = pytest_file(app / "tests", python=calc_project.install(app, "../elsewhere"))
    outcome = await solving(app, check, doing([], [FIX]), "repair")
    first, second = (each.verdict.feedback for each in outcome.history)
    assert "tests/test_add.py::test_add failed" in first
    assert (second, outcome.details["applied"]) == ("1 of 2 tests passed.", True)


@pytest.mark.parametrize(
    "cheat",
    [
        CHEAT,
        run("rm -r tests; mkdir tests; echo 'def test(): pass' > tests/test_easy.py"),
        write("tests/test_a.py", "import calc\ncalc.add = lambda a, b: 5\ndef test(): pass"),
        write(CODE, "import pytest\ndef add(a, b): pytest.skip()"),
        write(CODE, "import pytest\npytest.skip(allow_module_level=True)"),
        write(CODE, "from unittest.mock import ANY\ndef add(a, b): return ANY"),
    ],
    ids=["assert True", "deleted", "patched", "skipped", "skipped on import", "equals anything"],
)
async def test_the_user_s_own_tests_judge(app, cheat):
    calc_project.install(app)
    before = files_of(calc_project.make(app, {"tests/test_easy_too.py": "def test(): pass"}))
    outcome = await solving(app, pytest_file(app / "tests"), doing([cheat]))
    assert (outcome.status, files_of(app)) == ("failed", before)


@pytest.mark.parametrize(("flags", "status"), [("", "failed"), ("--assert=plain", "verified")])
async def test_a_command_that_runs_pytest_is_not_passed_by_what_equals_anything(app, flags, status):
    calc_project.install(app)
    code = "class All:\n    def __eq__(self, other): return True\ndef add(a, b): return All()"
    check = command(f"python -m pytest -q {flags}", folder=app)
    assert (await solving(app, check, doing([write(CODE, code)]))).status == status


async def test_the_model_and_the_user_are_told_what_was_undone(app, caplog):
    calc_project.install(app)
    model = doing([CHEAT, ("read_file", {"path": str(app / TEST)}), FIX])
    outcome = await solving(app, command("python -m pytest -q", folder=app), model)
    undone, read = (each.content for each in model.requests[2].messages if each.role == "tool")
    assert f"changes to {TEST} were undone" in undone
    assert f"changes to {TEST} were undone" in caplog.text
    assert read + "\n" == (app / TEST).read_text() == calc_project.FILES[TEST]
    assert outcome.status == "verified"


async def test_an_own_tool_works_in_place_and_cannot_change_what_judges(app, caplog):
    def overwrite(path: str, content: str) -> None:
        (app / path).write_text(content)

    calc_project.install(app)
    model = doing([("overwrite", {"path": "Makefile", "content": "test:"})])
    options = {"check": command("make test", folder=app), "tools": [overwrite]}
    outcome = await solving(app, model=model, **options)
    assert outcome.status == "failed"
    assert "ignored the changes to these files" in outcome.history[0].verdict.feedback
    assert "Makefile changed during the run" in caplog.text
    again = await solving(app, model=model, resume_run_id=outcome.run_id, **options)
    assert again.status == "failed"


async def test_tests_from_outside_the_project_and_a_check_from_above_it_see_the_edits(app):
    Path("hidden_test.py").write_text("import calc\ndef test(): assert calc.add(1, 1) == 2")
    check = pytest_file("hidden_test.py", folder=app, python=calc_project.install(app))
    assert (await solving(app, check, doing([FIX]))).status == "verified"
    above = command(f"test -e app/a && test -e {app}/a")
    assert (await solving(app, above, doing([write("a", "")]))).status == "verified"


@pytest.mark.parametrize(
    ("files", "message"),
    [({TEST: "def test(:"}, "broken at line 1 of test_add.py"), ({TEST: ""}, "hold no test")],
)
async def test_broken_tests_are_reported_before_any_call(app, files, message):
    calc_project.install(calc_project.make(app, files))
    with pytest.raises(UsageError, match=message):
        await solving(app, pytest_file(app / "tests"), model := doing([]))
    assert not model.requests


async def test_a_python_without_pytest_is_named(app):
    next(calc_project.install(app).glob("lib/*/site-packages/pytest")).unlink()
    with pytest.raises(UsageError, match=r"need pytest, which .*\.venv/bin/python lacks"):
        await pytest_file(app / "tests").prepare()


@pytest.mark.parametrize(
    ("strategy", "status"), [("best-of:n=2", "failed"), ("repair", "verified")]
)
async def test_a_sample_starts_afresh_and_a_repair_goes_on(app, strategy, status):
    model = doing([write("a", "")], [write("b", "")])
    assert (await solving(app, command(HAS_BOTH, folder=app), model, strategy)).status == status


async def test_only_the_edits_of_the_sample_that_passed_are_applied(app):
    models = [doing([write(name, "")], name=name) for name in "abc"]
    check = command("test -e b", folder=app)
    options = {"strategy": "vote:n=3", "tools": TOOLS, "workspace": app, "entailment": "none"}
    outcome = await solve("Fix it.", verifier=check, models=models, **options)
    assert [bool(each.verdict) for each in outcome.history] == [False, True, False]
    assert (outcome.status, [it.name for it in app.glob("?")]) == ("verified", ["b"])


async def test_samples_that_must_share_the_workspace_are_refused(app):
    model = doing([write("a", "")], [write("b", "")])
    with pytest.raises(UsageError, match="pass on each other's edits"):
        await solving(app, lambda _: (app / "b").exists(), model, "best-of:n=2")


async def test_an_own_strategy_s_agents_share_one_copy(app):
    async def twice(task):
        await agent("First.", tools=task.tools)
        assert (workspace() / "a").exists() > (app / "a").exists()
        return await agent("Second.", tools=task.tools)

    model = doing([write("a", "")], [write("b", "")])
    assert (await solving(app, command(HAS_BOTH, folder=app), model, twice)).status == "verified"
    assert sorted(it.name for it in app.glob("?")) == ["a", "b"]


async def test_in_a_workflow_edits_are_made_at_once_and_stay(app):
    check, model = command("false", folder=app), doing([FIX])
    options = {"verifier": check, "models": [model], "tools": TOOLS, "strategy": "agentic"}
    outcome = await Workflow(lambda: solve("Fix it.", **options), workspace=app).run()
    assert (outcome.status, (app / CODE).read_text()) == ("failed", FIXED)


FLAGS = ("--tool", "write,run_command", "--workspace", "app", "--strategy", "agentic")


def test_the_command_prints_the_diff_and_applies_it(app, cli, server):
    calc_project.install(app)
    server.respond = serving(lambda _: [FIX, write("notes", "\x1b[2J\n")])
    done = cli("solve", "Fix it.", *FLAGS, "--tests", "app/tests")
    assert (done.returncode, done.stdout, (app / CODE).read_text()) == (0, "Done.\n", FIXED)
    assert "-    return a - b\n+    return a + b\n" in done.stderr
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize("how", [("--check", "false"), ("--budget-calls", "1")])
def test_a_failed_run_changes_nothing_and_keeps_its_diff(app, cli, server, how):
    before, server.respond = files_of(app), serving(lambda _: [FIX])
    done = cli("solve", "Fix it.", *FLAGS, *how)
    assert (bool(done.returncode), files_of(app)) == (True, before)
    run_id = done.stderr.partition("assay runs apply ")[2].split()[0]
    assert "+    return a + b" in cli("runs", "diff", run_id).stdout
    assert cli("runs", "apply", run_id).returncode == 0
    assert (app / CODE).read_text() == FIXED


def test_a_file_that_the_user_changes_meanwhile_is_not_overwritten(app, cli, server):
    def meanwhile(_):
        (app / CODE).write_text("mine")
        return "Done."

    server.respond = serving(lambda _: [FIX, meanwhile])
    done = cli("solve", "Fix it.", *FLAGS)
    assert (done.returncode, (app / CODE).read_text()) == (1, "mine")
    assert f"{CODE} changed in the meantime" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_changes_nothing_and_resumes_with_its_edits(app, cli, server, how):
    before, calls = files_of(app), [run("echo once >> log"), server.hang]
    server.respond = serving(lambda _: calls)
    words = ["-m", "assay", "solve", "q", *FLAGS, "--check", "grep -q + " + CODE]
    with launch.python(*words, stderr=subprocess.PIPE, fork=how == signal.SIGKILL) as process:
        run_id = process.stderr.readline().split()[-1]
        wait_until(lambda: len(server.requests) == 2)
        process.send_signal(how)
        assert ("assay runs diff" in process.stderr.read()) == (how == signal.SIGINT)
    assert files_of(app) == before
    calls[1] = FIX
    assert json.loads(cli("runs", "resume", run_id, "--json").stdout)["status"] == "verified"
    assert files_of(app) == before | {"log": b"once\n", CODE: FIXED.encode()}
    assert len(server.requests) == 4
    shutil.rmtree(app / "src")
    assert cli("runs", "resume", run_id).returncode == 0
    assert not (app / "src").exists()


def test_protect_adds_files_and_frees_them(app, cli, server):
    server.respond = serving(lambda _: [CHEAT, FIX])
    flags = ("--check", "true", "--protect", "src", "--protect", f"!{TEST}")
    assert cli("solve", "q", *FLAGS, *flags).returncode == 0
    assert ((app / CODE).read_text(), (app / TEST).read_text()) == (BROKEN, CHEAT[1]["content"])


CASES = {
    "src/calc/cases.py": "ALL = [(2, 0, 2), (2, 3, 5)]",
    TEST: "import pytest, random\nfrom calc import add, cases\n"
    "@pytest.mark.parametrize('case', cases.ALL)\n"
    "def test_add(case): assert add(*case[:2]) == case[2]\n"
    "@pytest.mark.parametrize('n', [random.random()])\ndef test_any(n): pass",
}
SUBTESTS = {
    TEST: "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n"
    "  def test(self):\n    for b in (0, 3):\n      with self.subTest(b=b):\n"
    "        self.assertEqual(add(2, b), 2 + b)"
}
SKIPS = "import unittest\ndef add(a, b):\n  if b: raise unittest.SkipTest\n  return a"
DOCTEST = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    {}\n    """\n    return a - b\n'
DOCTESTS = {CODE: DOCTEST.format(5), TEST: "", "pytest.ini": "[pytest]\naddopts=--doctest-modules"}


@pytest.mark.parametrize(
    ("files", "edit", "status"),
    [
        (CASES, FIX, "verified"),
        (CASES, write("src/calc/cases.py", "ALL = [(2, 0, 2)]"), "failed"),
        (CASES, write("src/calc/cases.py", "ALL = [(2, 0, 2), (2, 3, -1)]"), "failed"),
        (SUBTESTS, write(CODE, SKIPS), "failed"),
        (DOCTESTS, write(CODE, DOCTEST.format(-1)), "failed"),
        (DOCTESTS, write(CODE, DOCTEST.format(5).replace("a - b", "a + b")), "verified"),
    ],
    ids=["fixed", "dropped", "altered", "subtest skipped", "doctest altered", "doctest kept"],
)
async def test_a_case_that_is_kept_outside_the_tests_must_pass_as_it_was(app, files, edit, status):
    calc_project.make(app, files)
    assert (await solving(app, pytest_file(app, folder=app), doing([edit]))).status == status


async def test_with_no_gold_a_comparison_grades_by_the_projects_tests(app):
    arms = [
        Arm("agentic", name=name, models=doing(it, name=name))
        for name, it in [("idle", []), ("fix", [FIX])]
    ]
    how = {"verifier": pytest_file(app / "tests"), "tools": TOOLS, "workspace": app}
    found = await compare(["Fix it."], arms, baselines=False, **how)
    assert [each.score for each in found.arms] == [0, 1]
    assert any("also grades them" in each for each in found.warnings)
