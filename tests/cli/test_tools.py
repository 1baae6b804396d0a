import json
import shlex
import subprocess
import sys
from pathlib import Path

import launch
import pytest
from loopback import Server, completion, function_call, wait_until

SHOP = [sys.executable, str(Path(__file__).parent.parent / "mcp_shop.py")]


def calling(name, **arguments):
    return completion(None, tool_calls=[function_call(name, arguments)])


def offered(body):
    return [each["function"]["name"] for each in body.get("tools", [])]


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ([], []),
        (["--strategy", "agentic"], ["read_file", "list_files", "search_files"]),
        (["--tool", "write,run_python"], ["write_file", "edit_file", "run_python"]),
    ],
)
def test_only_reading_is_ever_on_unasked(cli, server, flags, names):
    assert cli("solve", "q", *flags).returncode == 0
    assert offered(server.requests[0]) == names


def test_tools_work_in_the_workspace_and_show_in_the_run(cli, server):
    Path("work").mkdir()
    server.script(calling("write_file", path="a.txt", content="hi"), "done")
    done = cli("solve", "q", "--tool", "write", "--workspace", "work", "--json")
    assert Path("work/a.txt").read_text() == "hi"
    shown = cli("runs", "show", json.loads(done.stdout)["run_id"]).stdout
    assert 'write_file {"path": "a.txt", "content": "hi"} done: Wrote a.txt.' in shown


def test_a_check_sees_what_tools_did_to_the_workspace(cli, server):
    Path("app").mkdir()
    for folder in (".", "app"):
        Path(folder, "calc.py").write_text("")
    server.script(calling("write_file", path="calc.py", content="broken("), "done")
    check = ["--check", "python -c 'import calc'", "--strategy", "agentic"]
    assert cli("solve", "q", "--tool", "write", "--workspace", "app", *check).returncode == 1


def test_a_resume_can_allow_more_turns(cli, server):
    server.script(calling("list_files"), calling("list_files"), "done")
    stopped = cli("solve", "q", "--strategy", "agentic:max_turns=2")
    advice = stopped.stderr.partition("To go on: assay ")[2].replace("=N", "=3")
    assert (cli(*advice.split()).stdout, len(server.requests)) == ("done\n", 3)


def test_the_file_names_tools_servers_and_endpoints(cli):
    with Server() as lab:
        Path("assay.toml").write_text(
            f'model = "lab:m"\ntools = ["read_file", "shop"]\n[endpoints.lab]\nurl = "{lab.url}"\n'
            f'[mcp.shop]\ncommand = {json.dumps(shlex.join(SHOP))}\nonly = ["stock"]\n'
        )
        lab.script(calling("stock", item="nails"), lambda body: body["messages"][-1]["content"])
        assert cli("solve", "q").stdout == "120\n"
    assert offered(lab.requests[0]) == ["read_file", "stock"]


def test_a_killed_command_is_not_run_again_without_a_decision(cli, server):
    Path("assay.toml").write_text(
        "[sandbox]\nbubblewrap = false\n"
    )  # so that it can write anywhere
    Path("work").mkdir()
    waits = f"cd {Path.cwd()}; echo x >> count; while [ ! -e over ]; do sleep 0.05; done"
    server.script(calling("run_command", command=waits), "done")
    command = ["-m", "assay", "solve", "q", "--tool", "run_command", "--workspace", "work"]
    with launch.python(*command, stderr=subprocess.PIPE) as process:
        run = process.stderr.readline().split()[-1]
        wait_until(lambda: Path("count").exists() and Path("count").read_text())
        process.kill()
    Path("over").touch()
    stopped = cli("runs", "resume", run)
    assert stopped.returncode == 2
    assert f"assay runs resume {run} --in-doubt skip" in stopped.stderr
    assert cli("runs", "resume", run, "--in-doubt", "skip").stdout == "done\n"
    assert Path("count").read_text() == "x\n"
