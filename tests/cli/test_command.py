import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import launch
import pytest
from loopback import error, prompt_of, wait_until

import assay

TESTS = "from solution import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
RIGHT, WRONG = "def add(a, b):\n    return a + b", "def add(a, b):\n    return a - b"


@pytest.fixture(autouse=True)
def tests_file(store):
    Path("test_add.py").write_text(TESTS)


def test_version(cli):
    assert cli("--version").stdout == f"assay {assay.__version__}\n"


def test_stdout_is_the_verified_code_and_stderr_tells_the_story(cli, server):
    server.script(WRONG, f"Fixed:\n```python\n{RIGHT}\n```")
    done = cli("solve", "-", "--tests", "test_add.py", "-v", stdin=b"\xef\xbb\xbfAdd\r\nthem.\r\n")
    assert (done.returncode, done.stdout) == (0, RIGHT + "\n")
    assert "return a - b" in done.stderr
    assert "verified: 2 calls, 20 tokens in, 10 out, cost unknown" in done.stderr
    assert prompt_of(server.requests[0]).startswith("Add\nthem.\n")
    assert "assert -1 == 5" in prompt_of(server.requests[1])


def test_json_has_the_outcomes_keys_and_a_failure_exits_1(cli, server):
    done = cli("solve", "q", "--check", "grep 42", "--strategy", "repair:max_attempts=2", "--json")
    outcome = json.loads(done.stdout)
    assert (done.returncode, outcome["status"], len(outcome["history"])) == (1, "failed", 2)
    assert " ".join(outcome) == (
        "answer short_answer status confidence calibrated confidence_source stop_reason "
        "history details usage run_id value fields sources answered_by"
    )


def test_a_schema_and_a_check_combine(cli, server):
    Path("s.json").write_text('\ufeff{"type": "object", "required": ["n"]}')
    server.script("{}", '{"n": 1}', 'So {"n": 42,}')
    done = cli("solve", "q", "--schema", "s.json", "--check", "grep 42")
    assert (done.returncode, done.stdout, len(server.requests)) == (0, '{"n": 42}\n', 3)


def test_control_characters_never_reach_the_terminal(cli, server):
    reply = "a\x1b]0;title\x07\x9b31m [bold]答案"
    server.script(reply)
    plain, exact = cli("solve", "q", "-v"), cli("solve", "q", "--json")
    shown = cli("runs", "show", json.loads(exact.stdout)["run_id"], "-v")
    assert plain.stdout == "a]0;title31m [bold]答案\n"
    assert json.loads(exact.stdout)["answer"] == reply
    assert not re.search("[\x1b\x07\x9b]", plain.stderr + exact.stdout + shown.stdout)


@pytest.mark.parametrize(
    ("arguments", "toml", "message"),
    [
        (["solve"], "", "Give one QUESTION"),
        (["solve", " "], "", "question is empty"),
        (["solve", "q", "--type", "poem"], "", "--type"),
        (["solve", "q", "--tests", "nope.py"], "", "nope.py: No such file"),
        (["solve", "q", "--schema", "test_add.py"], "", "not valid JSON"),
        (["solve", "q", "--budget-usd", "1"], "", "needs a price"),
        (["solve", "q", "--budget-calls", "-1"], "", "0 or more"),
        (["solve", "q"], "modle = 'x'", "assay.toml: modle is not a setting. Choose from model,"),
        (["solve", "q"], "[endpoints.a]\napi_key = 'x'", "Choose from url, api, key_variable"),
        (["solve", "q"], "prices.gpt-4.1 = {input = 1, output = 1}", "a dot needs quotes"),
        (["solve", "q"], "model = ", "assay.toml is not valid TOML"),
        (["solve", "q"], "[sandbox]\ntimeout = -1", "assay.toml: sandbox"),
        (["solve", "q"], "[prices.m]\ninput = 1", "prices.m.output: Field required"),
        (["runs", "show", "nope"], "", "no run 'nope'"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(cli, server, arguments, toml, message):
    Path("assay.toml").write_text(toml)
    done = cli(*arguments)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert done.stderr.count("\n") == 1
    assert message in done.stderr


def test_no_answer_exits_3_and_says_how_to_go_on(cli, server):
    server.script(error(402), "ok")
    done = cli("solve", "q")
    assert (done.returncode, done.stdout) == (3, "")
    assert cli(*done.stderr.split("To go on: assay ")[1].split()).stdout == "ok\n"


def test_flags_beat_the_environment_which_beats_the_file(cli, server, monkeypatch):
    Path("assay.toml").write_text(
        '\ufeffmodel = "openai:file"\r\n[budget]\r\nusd = 1\r\n'
        + "".join(
            f'[prices."openai:{n}"]\ninput = 1\noutput = 2\n' for n in ("file", "test", "flag")
        )
    )
    cli("solve", "q", "--model", "openai:flag")
    cli("solve", "q")
    monkeypatch.delenv("DEFAULT_MODEL_CONFIG")
    assert "$0.000020" in cli("solve", "q").stderr
    assert [body["model"] for body in server.requests] == ["flag", "test", "file"]


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_is_listed_resumed_and_deleted(cli, server, stop, code, monkeypatch):
    server.script(WRONG, server.hang, RIGHT)
    command = [sys.executable, "-m", "assay", "solve", "Add them.", "--tests", "test_add.py"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        wait_until(lambda: len(server.requests) == 2)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == code
    [listed] = json.loads(cli("runs", "list", "--json").stdout)
    assert listed["status"] == "interrupted"

    monkeypatch.chdir("..")
    monkeypatch.setenv("DEFAULT_MODEL_CONFIG", "openai:changed")
    resumed = cli("runs", "resume", listed["run_id"][:8])
    assert (resumed.returncode, resumed.stdout) == (0, RIGHT + "\n")
    assert "1 lost request" in resumed.stderr
    assert server.requests[2:] == [server.requests[1]]
    assert re.search(r"verified +2 .*Add them", cli("runs", "list").stdout)
    assert RIGHT in cli("runs", "show", listed["run_id"]).stdout
    assert cli("runs", "delete", listed["run_id"]).returncode == 0
    assert cli("runs", "list", "--json").stdout == "[]\n"


def test_a_resume_keeps_the_budget_and_the_server(cli, server, monkeypatch):
    server.script("41", "42")
    first = cli("solve", "q", "--check", "grep 42", "--budget-calls", "1", "--json")
    run_id = json.loads(first.stdout)["run_id"]
    assert (cli("runs", "resume", run_id).returncode, len(server.requests)) == (1, 1)
    assert cli("runs", "resume", run_id, "--budget-calls", "2").stdout == "42\n"
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "used the server at 127.0.0.1" in cli("runs", "resume", run_id).stderr


def test_a_workflow_can_be_shown_but_is_resumed_from_python(cli, server):
    async def script():
        assay.phase("Plan")
        assay.log("hello")
        return {"plan": await assay.agent("q", label="planner")}

    (run := assay.Workflow(script)).run_sync()
    shown = json.loads(cli("runs", "show", run.run_id, "--json").stdout)
    assert shown["result"] == {"plan": "ok"}
    assert [(s["kind"], s["phase"]) for s in shown["steps"]] == [
        (kind, "Plan") for kind in ("phase", "log", "model")
    ]
    assert "resume_run_id" in cli("runs", "resume", run.run_id).stderr


def test_every_repeated_check_must_pass(cli, server):
    assert cli("solve", "q", "--check", "false", "--check", "true").returncode == 1


def test_a_check_can_have_the_whole_reply(cli, server):
    server.script(readme := "# Title\n```sh\nmake\n```")
    assert cli("solve", "q", "--check", "grep Title", "--whole-reply").stdout == readme + "\n"


@pytest.mark.parametrize(
    ("question", "piped", "warned"), [("q", b"code", True), ("q", b"", False), ("-", b"q", False)]
)
def test_piped_text_that_is_not_sent_is_warned_of(server, cli, question, piped, warned):
    done = cli("solve", question, stdin=piped)
    assert (done.returncode, "standard input is not sent" in done.stderr) == (0, warned)


@pytest.mark.parametrize("flags", [(), ("--tool", "read")])
def test_a_whole_interpreter_says_nothing_after_the_summary(server, store, flags):
    store.unlink()  # as on a first use
    done = launch.spawned("solve", "q", *flags)
    assert (done.returncode, done.stdout) == (0, "ok\n")
    assert done.stderr.splitlines()[-1].startswith("answered: 1 call")
