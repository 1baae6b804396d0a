"""What a release's runs had around them: a model, its address, a folder and the command.

A job's id and a policy hold the server's address and the paths of files. So both are the same on
every machine: a name that cannot resolve, with the test's own server as its proxy, and one folder
that processes take turns to use.
"""

import fcntl
import io
import json
import logging
import os
import re
import runpy
import shutil
import sys
import zlib
from collections import Counter
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from subprocess import CompletedProcess
from unittest import mock

from loopback import Server, completion, function_call

FOLDER = Path("/tmp/assay-released")


@contextmanager
def model_server():
    """It serves `openai:small`, the default, and `openai:large`."""
    with Server() as server, mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        os.environ.update(
            http_proxy=f"http://127.0.0.1:{server.server_port}",
            OPENAI_BASE_URL="http://models.invalid/v1",
            DEFAULT_MODEL_CONFIG="openai:small",
        )
        server.respond = reply
        yield server


@contextmanager
def in_the_fixed_folder():
    lock = FOLDER.with_suffix(".lock")
    # Linux refuses O_CREAT on a file in /tmp that another user owns.
    with open(os.open(lock, os.O_RDONLY | (0 if lock.exists() else os.O_CREAT), 0o644)) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(0o700)
        try:
            with chdir(FOLDER):
                yield
        finally:
            shutil.rmtree(FOLDER)


def command(*arguments, stdout=None):
    """`python -m assay` in this process, since these tests run it too often to start one each."""
    out, err = stdout or io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    logger, code = logging.getLogger("assay"), None
    with (
        mock.patch.object(sys, "argv", ["assay", *arguments]),
        mock.patch.object(sys, "path", [*sys.path]),
        mock.patch.object(logger, "handlers", [*logger.handlers]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            runpy.run_module("assay", run_name="__main__")
        except SystemExit as ended:
            code = ended.code
    out.flush()
    return CompletedProcess(arguments, code or 0, out.buffer.getvalue().decode(), err.getvalue())


def printed(*arguments):
    """What the command prints with --json."""
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def reply(body, repeat=0):
    """It multiplies. `small` slips two times in five, and each model does when told to guess."""
    messages = body["messages"]
    text = "\n".join(each["content"] or "" for each in messages)
    luck = zlib.crc32(f"{body['model']} {body.get('seed')} {repeat} {text}".encode())
    usage = len(text) // 4, 12
    if body.get("tools") and messages[-1]["role"] != "tool":
        tool = body["tools"][0]["function"]
        arguments = json.dumps(_instance(tool["parameters"], tool["parameters"], luck))
        calls = [function_call(tool["name"], arguments)]
        return completion(None, "tool_calls", usage, tool_calls=calls)
    if schema := body.get("response_format", {}).get("json_schema", {}).get("schema"):
        return completion(json.dumps(_instance(schema, schema, luck)), usage=usage)
    if not (sums := re.findall(r"(Guess\. )?What is (\d+) times (\d+)", text)):
        return completion(f"Opinion {luck % 1000}: rent it, 先租后买.", usage=usage)
    slips = body["model"] == "small" and luck % 5 < 2
    told, first, second = sums[-1]
    guesses = bool(told) and "failed the check" not in text
    product = int(first) * int(second) + (slips or guesses) * (1 + luck % 97)
    return completion(f"Working {luck % 1000}.\nAnswer: {'about ' * guesses}{product}", usage=usage)


def varied_replies():
    """A repeated request gets another reply, so a resume that mixed them up would show."""
    asked = Counter()

    def respond(body):
        asked[key := json.dumps(body)] += 1
        return reply(body, asked[key] - 1)

    return respond


def _instance(schema, root, luck):
    if "$ref" in schema:
        return _instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root, luck)
    if "anyOf" in schema:
        return _instance(schema["anyOf"][0], root, luck)
    if "enum" in schema:
        return schema["enum"][luck % len(schema["enum"])]
    match schema.get("type"):
        case "object":
            return {name: _instance(it, root, luck) for name, it in schema["properties"].items()}
        case "array":
            return [_instance(schema["items"], root, luck)]
        case "integer":
            return min(3 + luck % 6, schema.get("maximum", 10))
        case "number":
            return (3 + luck % 6) * schema.get("maximum", 10) / 10
        case "boolean":
            return bool(luck % 2)
    return f"remark {luck % 100}"
