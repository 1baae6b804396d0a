import random

import pytest

from assay.core.fences import extract_code, extract_python

RIGHT = "def triple(n):\n    return 3 * n"
WRONG = "def triple(n):\n    return n + n + n + 1"
QUOTING = 'def f():\n    return """\n```python\nx = 1\n```\n"""'
DISOWNING = [
    "A common mistake is to write:",
    "A common mistake is to add one. For example:",
    "Don't do this:",
    "Do **not** write it like this:",
    "What not to do:",
    "**Incorrect:**",
    "### Buggy version\nIt adds one too many.",
    "The naive approach:",
    "For comparison, here is your original code:",
    "This version fails for every input:",
    "The following would be wrong:",
    "Avoid this:",
    "Instead of:",
    "Before:",
    "This is how it should NOT be done:",
    "Here's a mistake to avoid:",
    "Incorrect version (without the check):",
    "A solution that looks right but is not:",
    "❌",
    "You might be tempted to write:",
    "Unlike the correct version, this one has an off-by-one bug:",
    "Here is the broken one, which must be fixed:",
    "Note that this does not work:",
    "An incorrect implementation that you should not use:",
    "Here is a version with a bug, for contrast:",
]
INTRODUCING = [
    "",
    "Here is the function:",
    "Here is the corrected version of the buggy code:",
    "The original version fails, so use this:",
    "To avoid this common mistake, write:",
    "This one rejects bad input and never fails:",
    "Do this instead:",
    "After:",
    "My previous code was wrong, here is a new version:",
    "Since the naive approach is too slow, we multiply:",
    "Modify the original function as follows:",
]
TAILS = [
    "",
    "It multiplies by three.",
    "Usage:\n```python\ndef main():\n    print(triple(2))\nmain()\n```",
    "```python\nprint(triple(2))\n```\nOutput:\n```\n6\n```",
]


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```"


@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("head", ["", "Sure, here it is:\n\n"])
def test_code_is_found_with_one_fence_missing(head, tail):
    assert extract_code(f"{head}{RIGHT}\n```\n{tail}") == RIGHT
    assert extract_code(f"{head}```python\n{RIGHT}\n\n{tail}") == RIGHT


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (f"{RIGHT}```", RIGHT),
        (f"{RIGHT}```\nIt triples.", RIGHT),
        (f"{RIGHT}\r\n```\r\nIt triples.", RIGHT),
        (f"# Triples.\nK = 3\n{RIGHT}\n```\nthat's all", f"# Triples.\nK = 3\n{RIGHT}"),
        ("SELECT 1;\n```", "SELECT 1;"),
        ("SELECT 1\n```\nThis selects one.", "SELECT 1"),
        ("Here it is.\n```\nSELECT 1;", "SELECT 1;"),
        ("the query:\n```\nSelect a from b", "Select a from b"),
        (f"{QUOTING}\n```\nDone.", QUOTING),
        (f"{fenced(QUOTING)}\nUse it:\n{fenced('print(f())')}", QUOTING),
        (f"```python\n{QUOTING}", QUOTING),
        ('print("""\n```\nx\n```\n""")', 'print("""\n```\nx\n```\n""")'),
        (fenced('def f():\n    return "```"'), 'def f():\n    return "```"'),
        ("```python\ndef g(): return 1\n\ndef f(:", "def g(): return 1\n\ndef f(:"),
        (fenced("SELECT 1", "") + "\nOutput:\n" + fenced("a long table of rows", ""), "SELECT 1"),
    ],
)
def test_fences_are_told_from_code(reply, code):
    assert extract_code(reply) == code


@pytest.mark.parametrize("lead", DISOWNING)
@pytest.mark.parametrize(
    ("language", "right", "wrong"),
    [
        ("python", RIGHT, WRONG),
        ("sql", "SELECT 1", "SELECT 1 + 1"),
        ("", "print(3)", "print(3 + 1)"),
    ],
    ids=["python", "sql", "script"],
)
def test_a_mistake_is_never_the_answer(lead, language, right, wrong):
    rng = random.Random(lead)
    for introduction in INTRODUCING:
        parts = [f"{lead}\n{fenced(wrong, language)}", f"{introduction}\n{fenced(right, language)}"]
        for order in (parts, parts[::-1]):
            tail = rng.choice(TAILS) if language == "python" else ""
            reply = "\n\n".join([*order, tail])
            assert extract_code(reply) == extract_python(reply) == right, reply


@pytest.mark.parametrize(
    "reply",
    [
        f"{fenced(RIGHT)}\n{fenced(WRONG)}\nThe version above is wrong.",
        f"{fenced(WRONG)}\nWait, that is wrong:\n{fenced(RIGHT)}",
        f"{fenced(WRONG)}\nThat fails for 1. Let me think again:\n{fenced(RIGHT)}",
        f"{fenced(RIGHT)}\n" + fenced(f"# WRONG: adds one\n{WRONG}"),
        f"Wrong:\n{fenced('K = 4')}\nRight:\n{fenced(RIGHT)}",
        f"The naive approach is enough:\n{fenced(RIGHT)}\n{TAILS[3]}",
        f"Here it is:\n\n{RIGHT}\n\nA common mistake:\n\n{WRONG}",
        f"A common mistake:\n\n{WRONG}\n\nHere it is:\n\n{RIGHT}",
        f"{RIGHT}\n\n{TAILS[2]}",
        f"{RIGHT}\n\nDon't do this:\n{fenced(WRONG)}",
        f"Don't do this:\n{fenced(WRONG)}\nDo this:\n\n{RIGHT}",
    ],
)
def test_the_right_version_is_found_wherever_it_stands(reply):
    assert extract_python(reply) == RIGHT


def test_a_warning_alone_is_no_code():
    reply = f"What not to do:\n{fenced(WRONG)}"
    assert extract_code(reply) == extract_python(reply) == reply


def test_a_fix_keeps_the_helper_that_it_calls():
    original, fix = "def one(): return 1\ndef f(): return 0", "def f(): return one()"
    code = extract_code(f"The buggy code:\n{fenced(original)}\nThe fix:\n{fenced(fix)}")
    assert code == f"{original}\n\n\n{fix}"
