"""The manual's examples run, against a loopback server."""

import re
import shlex
from pathlib import Path

import pytest

import assay
from assay.cli.main import assay as command
from assay.core.fences import fenced_blocks

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])


def examples(language):
    return [
        pytest.param(block.code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(fenced_blocks(page.read_text()))
        if block.language == language
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code, server):
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("text", examples("toml"))
def test_settings_examples_are_accepted(text, server, cli):
    Path("assay.toml").write_text(text)
    assert cli("solve", "q", "--model", "openai:my-model").returncode == 0


@pytest.mark.parametrize("script", examples("sh"))
def test_commands_in_examples_have_real_options(script):
    for line in re.findall(r"(?m)(?:^|\| *)assay (?!--version)([^>&<\n]*)", script.replace("\\\n", " ")):
        chosen, words = command, shlex.split(line, comments=True)
        while hasattr(chosen, "commands"):
            chosen = chosen.commands[words.pop(0)]
        chosen.make_context(chosen.name, words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_reference_names_all_that_is_public():
    named = re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text())
    assert set(assay.__all__) <= set(named)
