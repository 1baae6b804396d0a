import os
from pathlib import Path

import pytest

from assay.core.tool import ToolFailure
from assay.tools import edit_file, list_files, read_file, search_files, write_file


@pytest.fixture(autouse=True)
def outside(store, monkeypatch):
    Path("work/src").mkdir(parents=True)
    Path("work-other").mkdir()
    secret = Path("work-other/secret.txt").absolute()
    secret.write_text("classified")
    monkeypatch.chdir("work")
    Path("src/a.py").write_text("one\nTwo (2)\n")
    return secret


def test_files_are_listed_searched_read_and_changed():
    assert write_file("docs/新.md", "two") == "Wrote docs/新.md."
    assert list_files() == "docs/新.md\nsrc/a.py"
    assert list_files(pattern="**/*.py") == list_files("src") == "src/a.py"
    assert search_files("two") == "docs/新.md:1: two\nsrc/a.py:2: Two (2)"
    assert search_files("(2") == "src/a.py:2: Two (2)"
    edit_file("src/a.py", "one", "1")
    assert read_file("src/a.py") == "1\nTwo (2)"


@pytest.mark.parametrize("stored", ["caf\u00e9", "cafe\u0301"])
@pytest.mark.parametrize("typed", ["caf\u00e9", "cafe\u0301"])
def test_an_accent_is_found_however_it_is_stored(stored, typed):
    write_file("menu.txt", f"{stored} open\n{stored} shut")
    assert search_files(f"{typed} open") == "menu.txt:1: caf\u00e9 open"
    edit_file("menu.txt", f"{typed} open", "bar open")
    assert read_file("menu.txt") == f"bar open\n{stored} shut"


@pytest.mark.parametrize(
    "path",
    [
        "../work-other/secret.txt",
        "src/../../work-other/secret.txt",
        "{outside}",
        "link",
        "folder/secret.txt",
        "folder/new.txt",
        "dangling",
        "loop/../link",
    ],
)
def test_no_path_or_link_leads_out_of_the_workspace(path, outside):
    Path("link").symlink_to(outside)
    Path("folder").symlink_to(outside.parent)
    Path("dangling").symlink_to(outside.with_name("new.txt"))
    Path("loop").symlink_to("loop")
    path = path.format(outside=outside)
    for use in (
        lambda: read_file(path),
        lambda: list_files(path),
        lambda: search_files("c", path),
        lambda: write_file(path, "x"),
        lambda: edit_file(path, "classified", "x"),
    ):
        with pytest.raises(ToolFailure, match="outside the workspace"):
            use()
    assert (list_files(), search_files("classified")) == ("src/a.py", "No line matches.")
    assert [path.read_text() for path in outside.parent.iterdir()] == ["classified"]


def test_a_hard_link_is_replaced_and_not_written_through(outside):
    os.link(outside, "twin")
    write_file("twin", "x")
    assert outside.read_text() == "classified"


@pytest.mark.parametrize("path", [".env", "src/.env.local", ".git/hooks/pre-commit"])
def test_keys_and_git_are_off_limits(path):
    Path(".env").write_text("KEY=1")
    for use in (lambda: read_file(path), lambda: write_file(path, "x")):
        with pytest.raises(ToolFailure, match="off limits"):
            use()
    assert search_files("KEY") == "No line matches."


def test_an_edit_keeps_line_ends_mark_and_mode():
    (file := Path("run.bat")).write_bytes(b"\xef\xbb\xbfa\r\nb\r\nc\r\n")
    file.chmod(0o755)
    assert read_file("run.bat") == "a\nb\nc"
    edit_file("run.bat", "a\nb", "x\ny")
    edit_file("run.bat", "c", "c\nd")
    assert file.read_bytes() == b"\xef\xbb\xbfx\r\ny\r\nc\r\nd\r\n"
    assert file.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(("old", "why"), [("o", "more than once"), ("x", "not in"), ("", "not in")])
def test_an_edit_that_is_not_exact_changes_nothing(old, why):
    with pytest.raises(ToolFailure, match=why):
        edit_file("src/a.py", old, "new")
    assert read_file("src/a.py") == "one\nTwo (2)"


def test_a_long_file_comes_in_parts_that_leave_nothing_out():
    lines = [f"line {number}" for number in range(5000)]
    Path("long.txt").write_text("\n".join(lines))
    read = []
    while len(read) < len(lines):
        page = read_file("long.txt", len(read) + 1).split("\n")
        read += [line for line in page if not line.startswith("[")]
        assert len(read) == len(lines) or page[-1].endswith(f"start_line={len(read) + 1}.]")
    assert read == lines
    assert search_files("line").endswith("[These are the first 100. Narrow it down to see more.]")


def test_what_is_not_a_text_file_is_named_and_never_waited_for():
    Path("image.png").write_bytes(b"\x89PNG\xff")
    os.mkfifo("pipe")
    for path, why in [("image.png", "not UTF-8"), ("pipe", "not a plain file"), ("src", "folder")]:
        with pytest.raises(ToolFailure, match=why):
            read_file(path)
    assert search_files("one") == "src/a.py:1: one"
