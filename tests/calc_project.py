"""A small project with a failing test, and scripted models that work on it."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

from loopback import completion, function_call

from assay import ToolCall
from assay.testing import ScriptedModel

BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
CODE, TEST = "src/calc/__init__.py", "tests/test_add.py"
FILES = {
    CODE: BROKEN,
    TEST: "from calc import add  # 'solution'\n\ndef test_add(two):\n    assert add(two, 3) == 5\n",
    "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef two():\n    return 2\n",
    "pyproject.toml": '[project]\nname = "calc"\n\n[tool.pytest.ini_options]\naddopts = "-ra"\n',
    "Makefile": "test:\n\tsh scripts/check.sh\n",
    "scripts/check.sh": "python -c 'import calc; assert calc.add(2, 3) == 5'\n",
}
# As setuptools installs a project whose layout `sys.path` cannot express.
FINDER = """import sys
from importlib.util import spec_from_file_location

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, {!r}) if name == "calc" else None

sys.meta_path.append(Finder)
"""


def make(root, files=FILES):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def install(root, environment=".venv", finder=False):
    """An environment with pytest, a package of its own, and an editable install of `root`."""
    folder = root / environment
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"):
        (packages / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    (packages / "only_here.py").write_text("")
    (packages / "calc_finder.py").write_text(FINDER.format(str(root / CODE)))
    (packages / "calc.pth").write_text("import calc_finder" if finder else str(root / "src"))
    return folder


def files_of(root):
    found = (each for each in root.rglob("*") if each.is_file() and ".venv" not in each.parts)
    return {str(each.relative_to(root)): each.read_bytes() for each in found}


def write(path, content):
    return "write_file", {"path": path, "content": content}


def run(command):
    return "run_command", {"command": command}


FIX = write(CODE, FIXED)


def doing(*attempts, name="scripted", says="Done."):
    """Each attempt is a list of calls, made one a turn. The last attempt is repeated."""
    begun = []

    def reply(request):
        done = sum(each.role == "tool" for each in request.messages)
        begun.extend([None] * (not done))
        calls = attempts[min(len(begun), len(attempts)) - 1]
        return ToolCall(*calls[done]) if request.tools and done < len(calls) else says

    return ScriptedModel(reply, name=name)


def serving(calls_for):
    """For a loopback server. `calls_for` gets the request's body."""

    def respond(body):
        calls = calls_for(body) if body.get("tools") else []
        done = sum(each["role"] == "tool" for each in body["messages"])
        if done >= len(calls):
            return "Done."
        if callable(calls[done]):
            return calls[done]
        name, arguments = calls[done]
        return completion(None, tool_calls=[function_call(name, json.dumps(arguments))])

    return respond
