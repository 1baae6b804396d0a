"""The manual's examples run, against a loopback server."""

from pathlib import Path

import pytest

from assay.core.fences import fenced_blocks

ROOT = Path(__file__).parent.parent


def examples(language):
    return [
        pytest.param(block.code, id=f"{page.stem}-{number}")
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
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
