import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import calc_project
import pytest

from assay import UsageError
from assay.core.keys import guard
from assay.workspaces.changes import Changes, FileChange, FileState
from assay.workspaces.copy import CopyRules, Origin, WorkingCopy
from assay.workspaces.diff import diff_of
from assay.workspaces.protection import Protection
from assay.workspaces.snapshot import Snapshot, prune_beside

EDITS = r"""
printf 'one\r\nTWO\r\nthree' > crlf; rm gone; chmod +x tool; printf '\0\1\377' > binary
mkdir -p new/deep empty; echo x > 'new/deep/a b"é'; : > blank; printf 'caf\351\n' >> latin
rm -r was_folder; echo x > was_folder; rm was_file; mkdir was_file; echo y > was_file/y
ln -s tool made_link; rm link; echo plain > link; printf 'a\fb\n' > feed
"""


def shell(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True).stdout


def listing(root):
    return {
        str(each.relative_to(root)): (state.mode & 0o170100, state.data)
        for each in root.rglob("*")
        if not (state := FileState.at(each)).is_folder
    }


@pytest.fixture
def root(tmp_path):
    names = ("gone", "tool", "binary", "latin", "was_file", "was_folder/x")
    root = calc_project.make(tmp_path / "app", dict.fromkeys(names, "old\n"))
    (root / "crlf").write_bytes(b"one\r\ntwo\r\nthree\r\n")
    (root / "link").symlink_to("gone")
    return root


@pytest.fixture
def copy_of(tmp_path):
    copies = []

    def make(root, changes=None):
        origin = Origin(root, lambda: Snapshot.take(root, tmp_path / "contents"))
        copies.append(WorkingCopy(origin, CopyRules(), changes))
        return copies[-1]

    yield make
    for each in copies:
        each.close()


def test_every_kind_of_change_survives_the_store_a_patch_and_being_applied(root, copy_of, tmp_path):
    before, copy = listing(root), copy_of(root)
    shell(EDITS, copy.folder())
    stored = Changes.of(json.loads(json.dumps(copy.capture().changes.as_data())))
    wanted = listing(copy.folder())
    assert listing(root) == before != wanted
    assert listing(copy_of(root, stored).folder()) == wanted

    patched = shutil.copytree(root, tmp_path / "patched", symlinks=True)
    subprocess.run(["git", "apply"], input=diff_of(stored).encode(), cwd=patched, check=True)
    assert listing(patched) == wanted
    assert (stored.apply(root), stored.apply(root)) == (None, None)
    assert listing(root) == wanted
    assert (root / "empty").is_dir()


def test_changes_overwrite_nothing_that_the_user_has_made_since(root, copy_of):
    copy = copy_of(root)
    shell(EDITS, copy.folder())
    copy.capture()
    for name in ("tool", "was_folder/mine"):
        (root / name).write_text("mine")
    before = listing(root)
    assert copy.changes.apply(root) == "tool, was_folder changed in the meantime"
    assert listing(root) == before


def test_stored_changes_hold_no_key_and_give_it_back():
    guard(key := "sk-0123456789abcdef")
    changes = Changes({"a": FileChange(None, FileState(0o100644, f"é = {key}".encode()))})
    assert key not in json.dumps(changes.as_data())
    assert Changes.of(changes.as_data()) == changes


def test_links_into_the_workspace_lead_into_the_copy(root, copy_of, tmp_path):
    (tmp_path / "beside").write_text("outside")
    (root / "absolute").symlink_to(root / "tool")
    (root / "outward").symlink_to("../beside")
    copy = copy_of(root)
    assert shell("echo new > absolute; cat outward", copy.folder()) == b"outside"
    assert copy.capture().changes.files == ["tool"]
    assert (root / "tool").read_text() == "old\n"


def test_git_works_in_a_copy_and_leaves_the_user_s_repository_alone(root, copy_of):
    git = "git -c user.name=n -c user.email=n@example.com"
    shell(f"git init -q; git add .; {git} commit -qm first; echo more >> tool", root)
    before, folder = listing(root), copy_of(root).folder()
    assert shell("git status --short", folder) == b" M tool\n"
    assert shell(f"{git} commit -qam second; git log --format=%s", folder) == b"second\nfirst\n"
    assert listing(root) == before


def test_a_large_workspace_is_refused_unless_git_ignores_the_bulk(root, copy_of):
    (root / "build").mkdir()
    for number in range(33):
        with (root / f"build/{number}").open("wb") as file:
            file.truncate(8 * 2**20)
    with pytest.raises(UsageError, match="too large to copy"):
        copy_of(root).folder()
    shell("git init -q; echo build > .gitignore", root)
    assert (copy_of(root).folder() / "build").is_symlink()


def test_what_cannot_be_kept_is_named(root, copy_of):
    copy = copy_of(root)
    shell("truncate -s 9M huge; echo KEY=1 > .env; mkdir __pycache__", copy.folder())
    assert (copy.capture().lost, copy.changes) == ((".env", "huge"), Changes())


def test_the_next_process_removes_a_killed_one_s_folder_and_no_other(tmp_path):
    script = "from assay.workspaces.scratch import scratch_folder as s\nwith s() as f: {}"
    command = [sys.executable, "-u", "-c", script.format("print(f); input()")]
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "text": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, **options) as owner:
        folder = Path(owner.stdout.readline().strip())
        subprocess.run(command, input="\n", check=True, **options)
        assert folder.is_dir()
        owner.kill()
    subprocess.run(command, input="\n", check=True, **options)
    assert not list(tmp_path.glob("assay-check-*"))


def test_snapshots_that_are_long_unused_are_removed(tmp_path):
    kept = Path(tempfile.mkdtemp(dir=tmp_path))
    calc_project.make(kept, {"old/a": "", "recent/a": "", "newest/a": ""})
    os.utime(kept / "old", (0, 0))
    prune_beside(kept / "newest")
    assert sorted(os.listdir(kept)) == ["newest", "recent"]


SETTINGS = calc_project.FILES["pyproject.toml"]


@pytest.mark.parametrize(
    ("path", "content", "forbidden"),
    [
        (calc_project.TEST, None, True),
        ("conftest.py", "", True),
        ("src/sitecustomize.py", "", True),
        ("pytest.py", "", True),
        ("pytest.ini", "", True),
        ("setup.cfg", "[tool:pytest]\naddopts = --co", True),
        ("pyproject.toml", SETTINGS.replace("-ra", "--co"), True),
        ("tests/calc.py", "add = max", True),
        ("x.dist-info/entry_points.txt", "", True),
        ("support/plugin.py", "", True),
        ("GNUmakefile", "test:", True),
        ("scripts/check.sh", "true", True),
        ("data/deep/a.csv", "", True),
        ("verify.py", "", True),
        ("src/check_it.py", "", True),
        ("data/mine.csv", "", False),
        ("pyproject.toml", SETTINGS.replace('"calc"', '"sums"'), False),
        ("tests/test_new.py", "def test(): pass", False),
        (calc_project.CODE, "", False),
        ("lint_me.py", "", False),
    ],
)
def test_what_judges_is_protected_and_what_is_judged_is_not(tmp_path, path, content, forbidden):
    own = {"tests/conftest.py": 'pytest_plugins = ["support.plugin"]', "lint_me.py": "x = 1"}
    own |= {"verify.py": "x = 1", "tox.ini": "[pytest]\npython_files = check_*.py"}
    root = calc_project.make(tmp_path, calc_project.FILES | own)
    line = "python -m py_compile lint_me.py && pytest -q verify.py src && make test"
    after = None if content is None else FileState(0o100644, content.encode())
    change = FileChange(FileState.at(root / path), after)
    protection = Protection.of(root, ["data", "!mine.csv"], line)
    assert protection.forbids(root / path, change) is forbidden
