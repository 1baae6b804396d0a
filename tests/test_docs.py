"""The manual's examples run in full and print what it shows. See `doc_examples` to add one."""

import re
import shlex
from pathlib import Path

import pytest
from doc_examples import REPLIES, Trace, anchor_of, examples_in
from loopback import error, prompt_of

import assay
from assay.cli.main import assay as command

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = [example for page in PAGES for example in examples_in(page)]


def examples(language):
    return [pytest.param(each, id=each.name) for each in EXAMPLES if each.language == language]


def without_run_ids(text):
    return re.sub(r"\b[0-9a-f]{16}\b", "RUN", text)


@pytest.mark.parametrize("example", examples("python"))
def test_python_examples_run_in_full_and_print_what_is_shown(example, server, capsys, monkeypatch):
    monkeypatch.setenv("DEFAULT_MODEL_CONFIG", "openai:scripted")
    trace, printed = Trace(example.code), []
    for replies in REPLIES.get(example.name, [[]]):
        if callable(replies):
            server.respond = lambda body, reply=replies: reply(prompt_of(body))
        else:
            server.script(*replies, error(401, f"REPLIES has too few for {example.name}"))
        server.requests.clear()
        trace.run()
        printed.append(capsys.readouterr().out)
        assert callable(replies) or len(server.requests) == len(replies)
    assert not trace.missed, "Add a run to REPLIES that reaches these."
    assert without_run_ids(printed[0]) == without_run_ids(example.output)


def test_all_replies_belong_to_an_example():
    assert set(REPLIES) <= {each.name for each in EXAMPLES if each.language == "python"}


@pytest.mark.parametrize(
    ("code", "missed"),
    [
        ("def f():\n    return 1", ["2:4 never ran"]),
        ("x = 1\nif x:\n    pass", ["2:3 was never false"]),
        ("x = 0\nif x:\n    pass", ["2:3 was never true", "3:4 never ran"]),
        ("try:\n    pass\nexcept OSError:\n    pass", ["4:4 never ran"]),
        ("for x in []:\n    pass", ["2:4 never ran"]),
        ("x = 1\nx = 2 if x else 3", ["2:9 was never false"]),
        ("f = lambda: 1", ["1:12 never ran"]),
        ("y = [x for x in [0] if x]", ["1:23 was never true", "1:5 never ran"]),
        ("x = 1 or 2", ["1:9 never ran"]),
        ("def f():\n    'Kept.'\n    return f.__doc__\nassert f() == 'Kept.'", []),
        ("while True:\n    break", []),
    ],
)
def test_the_trace_finds_each_kind_of_dead_code(code, missed):
    trace = Trace(code)
    trace.run()
    assert sorted(part.partition(": ")[0] for part in trace.missed) == missed


@pytest.mark.parametrize("example", examples("toml"))
def test_settings_examples_are_accepted(example, server):
    Path("assay.toml").write_text(example.code)
    assert command.main(["solve", "q", "--model", "openai:my-model"], standalone_mode=False) == 0


@pytest.mark.parametrize("example", examples("sh"))
def test_commands_in_examples_have_real_options(example):
    script = example.code.replace("\\\n", " ")
    for line in re.findall(r"(?m)(?:^|\|\s*)assay (?!--version)([^>&<\n]*)", script):
        chosen, words = command, shlex.split(line, comments=True)
        while hasattr(chosen, "commands"):
            chosen = chosen.commands[words.pop(0)]
        chosen.make_context(chosen.name, words, **command.context_settings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            assert anchor in map(anchor_of, re.findall(r"(?m)^#+ (.*)", target.read_text()))


def test_the_reference_names_all_that_is_public():
    named = re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text())
    assert set(assay.__all__) <= set(named)
