import os
import sys
from contextlib import contextmanager

import pexpect
from loopback import prompt_of, wait_until


@contextmanager
def terminal(*arguments):
    command = ["-m", "assay", "shell", *arguments]
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with pexpect.spawn(sys.executable, command, 120, env=environment, encoding="utf-8") as child:
        child.expect("assay>")
        yield child
        child.send("exit\r")
        child.expect(pexpect.EOF)
    assert child.exitstatus == 0


def enter(child, keys, expected):
    child.send(keys)
    child.expect(expected)
    child.expect("assay>")


def test_in_a_terminal_ctrl_c_cancels_only_the_question_and_history_lasts(server):
    server.script(server.hang, "Paris.")
    with terminal("--strategy", "single") as child:
        child.send("A slow question\r")
        wait_until(lambda: server.requests)
        enter(child, "\x03", "Interrupted")
        enter(child, "feedback correct\r", "no answer to give")
        child.send("clear\r")
        child.expect("y/N")
        enter(child, "y\r", "Cleared")
        child.send("sta\t")
        child.expect("tus")
        enter(child, "\r", r"strategy +single")
        enter(child, "Capital of France?\r", "answered: 1 call")
    with terminal("--strategy", "single") as child:
        child.send("\x1b[A")
        child.expect("exit")
        enter(child, "\x1b[A\r", "answered: 1 call")
    assert [*map(prompt_of, server.requests)] == ["A slow question", *["Capital of France?"] * 2]


def test_every_command(cli, server):
    server.script("Answer: 117")
    lines = [
        *("help", "feedback correct", "askq What is 9 x 12?", "feedback wrong 108"),
        *("clear", "n", "status", "clear", "y", "status", "Help me plan a trip", "test", "quit"),
        "Never asked",
    ]
    done = cli("shell", "--strategy", "single", stdin="\n".join(lines).encode())
    assert done.returncode == 0
    assert "error: There is no answer to give" in done.stderr
    assert done.stdout.index("0 notes, 1 lesson") < done.stdout.index("0 notes, 0 lessons")
    assert (done.stdout.count("=> right"), done.stdout.count("does not match")) == (1, 2)
    assert done.stderr.count("| Answer: 117") == 1
    assert (prompt_of(server.requests[1]), len(server.requests)) == ("Help me plan a trip", 7)


def test_the_panel_is_the_default(cli, server):
    done = cli("shell", stdin=b"Why?\n")
    assert "Round 2" in done.stderr
    assert "insight" in done.stderr
