import asyncio
import fcntl
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import wait_until

from assay import UsageError
from assay.verifiers import Sandbox, command

HAS_BUBBLEWRAP = bool(shutil.which("bwrap")) and not subprocess.call(
    ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
)
needs_bubblewrap = pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="bubblewrap is not usable here")


@pytest.fixture(params=[False, pytest.param(True, marks=needs_bubblewrap)], ids=["bare", "bwrap"])
def bubblewrap(request):
    return request.param


def python(bubblewrap, **limits):
    return command(f"{sys.executable} -", sandbox=Sandbox(bubblewrap=bubblewrap, **limits))


async def test_no_secret_is_inherited(bubblewrap, monkeypatch):
    monkeypatch.setenv("INNOCENT_NAME", "hunter2")
    verdict = await python(bubblewrap)("import os; print(dict(os.environ))")
    assert "PATH" in verdict.feedback
    assert "hunter2" not in verdict.feedback


async def test_the_folder_is_thrown_away(bubblewrap):
    verdict = await python(bubblewrap)("import os; open('x', 'w'); print(os.getcwd()[::-1])")
    assert verdict.passed
    assert not Path(verdict.feedback[::-1]).exists()
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("code", "limits", "message"),
    [
        ("import time; time.sleep(600)", {"timeout": 0.5}, "timed out after 0.5 s"),
        ("while True: print('x' * 999)", {}, "printed more than 8 MB"),
        ("open('f', 'wb').truncate(2**30)", {}, "File too large"),
        pytest.param(
            "bytearray(400 * 2**20)",
            {"memory_mb": 200},
            "MemoryError",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it"),
        ),
    ],
)
async def test_limits(bubblewrap, code, limits, message):
    verdict = await python(bubblewrap, **limits)(code)
    assert not verdict
    assert message in verdict.feedback
    assert len(verdict.feedback) < 3500


def is_locked(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize("ending", ["exit", "cancel"])
async def test_children_do_not_outlive_the_check(bubblewrap, ending, tmp_path):
    """The child holds a lock for as long as it lives."""
    lock, go = tmp_path / "lock", tmp_path / "go"
    lock.touch()
    code = f"""
import fcntl, os, time
if os.fork() == 0:
    fcntl.flock(held := open({str(lock)!r}), fcntl.LOCK_SH)
    time.sleep(90)
while not os.path.exists({str(go)!r}):
    time.sleep(0.01)
"""
    checking = asyncio.create_task(python(bubblewrap, timeout=90)(code))
    await asyncio.to_thread(wait_until, lambda: is_locked(lock))
    checking.cancel() if ending == "cancel" else go.touch()
    await asyncio.wait([checking])
    wait_until(lambda: not is_locked(lock), seconds=20)
    assert checking.cancelled() or checking.result().passed


async def test_only_bubblewrap_stops_writes_elsewhere_and_the_network(bubblewrap, tmp_path):
    await python(bubblewrap)(f"open({str(tmp_path / 'outside')!r}, 'w')")
    assert (tmp_path / "outside").exists() != bubblewrap
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()})"
        assert (await python(bubblewrap)(code)).passed != bubblewrap


async def test_a_command_runs_in_a_copy_of_the_folder_without_its_secrets(bubblewrap):
    script = Path("check.sh")
    script.write_text("#!/bin/sh\ncmp - expected.txt && echo changed > expected.txt && ls -A")
    script.chmod(0o755)
    Path("expected.txt").write_text("$(42)\n")
    Path(".env").touch()
    check = command("./check.sh", sandbox=Sandbox(bubblewrap=bubblewrap))
    assert (await check("```\n$(42)\n```")).feedback.split() == ["check.sh", "expected.txt"]
    assert not await check("41")
    assert Path("expected.txt").read_text() == "$(42)\n"


@pytest.mark.parametrize(
    "line",
    ["no-such-program --flag", "echo 'unclosed", "sh ../x.sh", "python typo.py", "./plain.sh", " "],
)
async def test_a_command_that_cannot_run_is_the_users_error(line):
    Path("plain.sh").write_text("true")
    with pytest.raises(UsageError):
        await command(line).prepare()


async def test_a_large_folder_is_all_there(caplog):
    for number in range(2100):
        Path(f"{number}.case").write_text("x")
    check = command("cat *.case | wc -c")
    await check.prepare()
    assert (await check("")).feedback == "2100"
    assert "too large to copy" in caplog.text


async def test_an_open_sqlite_file_is_never_opened_to_copy_it():
    for name in ("a.db", "a.db-wal", "a.db-shm"):
        Path(name).touch()
    assert await command("test -L a.db -a -L a.db-shm")("")
