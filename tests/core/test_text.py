import pytest

from assay.answers.short import ShortAnswer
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


@pytest.mark.parametrize(
    ("reply", "kind", "expected"),
    [
        (r"So $\boxed{\frac{1}{2}}$ in 3 steps.", "math", r"\frac{1}{2}"),
        ("Answer: 3\nNo, wait.\n**Final Answer:** 1,200.", "math", "1200"),
        ("Answer: He has $18.50 left.", "math", "18.5"),
        ("It is 1.5e6", "math", "1.5e6"),
        ("Answer: 17 * 3 = 51", "math", "51"),
        ("Answer: 2x", "math", "2x"),
        ("Answer: <51>", "math", "51"),
        ("Answer: <$5.50>.", "general", "5.5"),
        ("Answer: <div>", "knowledge", "<div>"),
        ("Answer: <1,2>", "general", "<1,2>"),
        (r"Answer: \boxed{\text{blue}}", "logic", "blue"),
        ("2 + 2 = 4\n#### 4", "math", "4"),
        ("#### Step 1\nIt is 7 - 2 = 5.", "math", "5"),
        ("所以答案：４２。", "math", "42"),
        ("It falls from 3 to -4.", "math", "-4"),
        ("Answer:\nParis", "knowledge", "Paris"),
        ("Answer: 100", "math", "100"),
        ("Paris.\nAnswer: <the answer in a few words>", "knowledge", None),
        ("It has 3 parts.", "general", None),
        ("answer: int = 3", "code", None),
    ],
)
def test_short_answers(reply, kind, expected):
    assert ShortAnswer("", kind).read(reply).short == expected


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


@pytest.mark.parametrize(
    ("sentence", "number"),
    [
        ("She sold 48 + (48/2) = 48 + 24 = 72 clips in all", "72"),
        ("He needs $100 - $95 = $5 more", "5"),
        ("Weng earned $12 x 5/6 = $10", "10"),
        ("16 - 3 = 13 eggs", "13"),
        ("还剩16-3=13个", "13"),
        ("Ann has 3, and Bo has 1 + 1 = 2 eggs", None),
        ("They have 3, 1 + 1 = 2 eggs", None),
        ("The line 2x + 3 = 7 eggs", None),
        ("The root of y - 2 + 3 = 7 eggs", None),
        ("It is not 3 + 4 = 7 eggs", None),
    ],
)
def test_the_working_in_a_sentence_is_no_part_of_its_answer(sentence, number):
    assert ShortAnswer("", "math").read(f"Answer: {sentence}").short == (number or sentence)
