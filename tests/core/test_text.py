import pytest

from assay.core.condense import condense
from assay.core.fences import extract_code, extract_python

CODE = "def f():\n    return 1"
FENCED = f"```python\n{CODE}\n```"


@pytest.mark.parametrize(
    "reply",
    [
        CODE,
        FENCED,
        f"Here it is:\n\n{FENCED}\n\nIt returns one.",
        f"Here it is: {FENCED}",
        f"<answer>\n{FENCED}\n</answer>",
        f"~~~py\n{CODE}\n~~~",
        f"```\n{CODE}",
        f"```Python\n{CODE}```",
        FENCED.replace("\n", "\r\n"),
        "1. Write it:\n\n    ```python\n    def f():\n        return 1\n    ```",
        f"```sh\npip install a-package-with-a-long-name\n```\n{FENCED}",
        f"{FENCED}\nUse it:\n```python\nvalue = f()\nprint('it is', value)\n```\n```\n1\n```",
        f"Wrong:\n```python\ndef f():\n    return 'a longer, wrong version'\n```\nRight:\n{FENCED}",
        f"{FENCED}\nThe bug was in the original:\n```python\ndef f():\n    return 0\n```",
        f"{FENCED}\nIts signature:\n```python\ndef f() -> int: ...\n```",
        f"{FENCED}\n```python\nclass Checks(unittest.TestCase): pass\nunittest.main()\n```",
        f"{FENCED}\n```python\nfrom solution import f\ndef check(): f()\n```",
        f"{FENCED}\n```python\ndef test_f():\n    assert f() == 1\n```",
    ],
)
def test_the_code_is_taken_out(reply):
    assert extract_code(reply) == CODE


def test_code_in_parts_is_joined():
    reply = f"```python\nimport re\n```\n{FENCED}\n```python\ndef g(): return f()\n```"
    assert extract_code(reply) == f"import re\n\n\n{CODE}\n\n\ndef g(): return f()"


def test_a_fence_inside_the_code_survives():
    code = 'def f():\n    """\n```\nexample\n```\n"""\n    return 1'
    assert extract_code(code) == extract_code(f"````python\n{code}\n````") == code


def test_a_fence_in_a_docstring_does_not_end_the_block():
    code = 'def f():\n    """\n```\nexample\n```\n"""\n    return 1'
    assert extract_code(f"Here:\n```python\n{code}\n```\nDone.") == code


def test_blocks_that_set_up_are_kept_and_future_imports_stay_first():
    future = "from __future__ import annotations\n"
    blocks = ["T = {}", "for c in 'ab': T[c] = 1", future + CODE]
    code = extract_code("\n".join(f"```python\n{block}\n```" for block in blocks))
    assert code == future + "\n\n\n".join([*blocks[:2], CODE])


def test_prose_around_unfenced_python_is_dropped():
    assert extract_python(f"Sure, here it is:\n\n{CODE}\n\nThis returns one, always.") == CODE


def test_other_languages_give_their_longest_block():
    reply = "```sql\nSELECT 1;\n```\nIt prints\n```output\na very long table of results\n```"
    assert extract_code(reply) == "SELECT 1;"
    assert extract_code("```42```") == "42"


@pytest.mark.parametrize("noise", ["compiling unit {}", "warning: possible error in unit {}"])
@pytest.mark.parametrize("separator", ["\n", " "])
def test_condensing_keeps_the_start_the_end_and_the_error(noise, separator):
    filler = [noise.format(number) for number in range(3000)]
    text = separator.join(["START", *filler, "AssertionError: 41 != 42", *filler, "END"])
    short = condense(text, 2000)
    assert len(short) < 2200
    assert all(part in short for part in ("START", "AssertionError: 41 != 42", "END"))


def test_short_output_is_untouched():
    assert condense("a\n\na\na", 100) == "a\n\na\na"
