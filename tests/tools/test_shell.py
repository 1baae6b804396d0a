import shutil
from pathlib import Path

import pytest

from assay import ToolCall, Workflow, agent
from assay.testing import ScriptedModel
from assay.tools import confined, run_command, run_python
from assay.verifiers import Sandbox


async def test_output_and_failure_reach_the_model():
    assert await run_python("print(6 * 7)") == "42"
    assert await run_command("echo no >&2; exit 3") == "no\n[Exit status 3.]"
    assert "ZeroDivisionError" in await run_python("1 / 0")
    assert await run_command("cat") == "[It ran, and printed nothing.]"


async def test_a_command_works_in_the_workspace_without_our_keys(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2")
    Path("work").mkdir()
    model = ScriptedModel([ToolCall("run_command", {"command": "env > seen"}), "done"])
    await Workflow(lambda: agent("q", tools=[run_command]), model=model, workspace="work").run()
    assert "PATH=" in (seen := Path("work/seen").read_text())
    assert "hunter2" not in seen


async def test_the_limits_are_those_of_checks():
    command, _ = confined(Sandbox(timeout=1))
    _, python = confined(Sandbox(memory_mb=200))
    assert (await command("echo begun; sleep 60")).startswith("begun\n[It ")
    assert "MemoryError" in await python("bytearray(2**30)")


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
async def test_with_bubblewrap_it_writes_only_in_the_workspace(monkeypatch, tmp_path):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    await run_command(f"touch inside {tmp_path}/outside")
    assert (Path("inside").exists(), (tmp_path / "outside").exists()) == (True, False)
