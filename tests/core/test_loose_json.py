import json
import random

import pytest

from assay.core.loose_json import as_json, dumped
from assay.core.schema import Mismatch, Schema

ANYTHING = Schema({"type": "object"})
MEANT_AS_WRITTEN = r"""
    \frac{1}{2} | \beta | 2\times3 | 5 \text{ cm} | \nu | $\nu$ | E = h\nu | x \neq y | a\neq b
    \rho | (a \right) | x \to 0 | x\to 0 | a \ne b | \tan x | \tan(x) | 2\tau | \theta | \nabla f
    \boxed{4} | \forall x | \neg p | A^\top | x \notin S | \textbf{a} | \rm d | \nu_e | p \nmid q
    $a + \nu$ | \sqrt{2} \times \pi | \alpha\nu | \bword\b | \d+\.\d+ | \underline{x} | 50\%
    C:\new | c:\temp | D:\reports | C:\users | C:\Users\tom | saved in E:\nancy today | C:\bin
    .\tools | ..\nina | docs\readme.md | src\test.py | data\new.csv | %TEMP%\trace | C:\files
    \\server\share | logs\table.csv | C:\names.txt | C:\t_1
"""
TEXTS = [
    each.strip() for line in MEANT_AS_WRITTEN.strip().split("\n") for each in line.split(" | ")
]
ORDINARY = [
    "one\ntwo\tthree\r\nfour",
    "Dear Ann,\n\nthanks.\nBo",
    "name\tage\nann\t3",
    "id\text\ttop\n1\tpy\t3",
    "a) one\nb) two\nc) three\nd) four\ne) five",
    "Fruit,\ne.g. apples",
    "x = 1\nu = 2",
    "n = 3\ni = 0\nmid = 4\neq = Eq(x, 1)",
    "def f():\n\treturn 1\n\top = 2",
    "Q:\nwhy\nA:\nbecause",
    "Option C:\nthe third",
    "Vitamin C:\nan acid",
    "A: one\nB: two\nC:\nthree",
    "hello\ni am here",
    "x\to\tx\no\tx\to",
    "it costs $5\nless than $9",
    "word\tan apple",
    "cd ..\nls",
    "Drive C:\nfull",
    "page 1\fPage 2",
    "10%\r20%",
    "$\\alpha$\n\\frac{1}{2} \\times C:\\new",
    "a\nb\nc\nd\ne",
]
PIECES = [*TEXTS, *ORDINARY, *"\n\t\r\b\f\\\"'{}[],:é😀\xa0", ", ]", "True", "```", "imes", "ew"]


def read(reply):
    """The value, or None if the model would be asked again."""
    try:
        value, text = ANYTHING.parse(reply)
    except Mismatch:
        return None
    assert ANYTHING.parse(text) == (value, text)
    return value


def any_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind == 0:
        return rng.choice([None, True, False, rng.randrange(-(10**30), 10**30), rng.random() * 1e5])
    if kind < 4:
        return "".join(rng.choices(PIECES, k=rng.randrange(3)))
    items = [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return items if kind == 4 else {f"k{index}": item for index, item in enumerate(items)}


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("form", ['{{"a": "{}"}}', '{{"a": "{}",}}', "{{'a': '{}'}}"])
def test_a_single_backslash_never_becomes_a_control_character(text, form):
    assert read(form.format(text)) in (None, {"a": text})
    assert read(form.format(text.replace("\\", "\\\\"))) == {"a": text}


@pytest.mark.parametrize("text", ORDINARY)
def test_real_line_breaks_and_tabs_are_read_at_once(text):
    value = {"a": text}
    assert read(json.dumps(value)) == read(repr(value)) == value
    assert read(json.dumps(value)[:-1] + ",}") == value


def test_the_refusal_says_how_to_write_either_meaning():
    with pytest.raises(Mismatch, match=r"in \\neq stands for.*twice.*\\u000a"):
        ANYTHING.parse(r'{"a": "x\neq y"}')
    assert read(r'{"a": "x\u000aeq y",}') == {"a": "x\neq y"}


@pytest.mark.parametrize(
    "reply",
    [
        r'{"a": "it\'s"}',
        r'{"a": "caf\xe9"}',
        r'{"a": "\sqrt 2", "b": "x\nu = 1\nv"}',
        r"{'a': '\vec{x}'}",
        r"{'a': '\101'}",
        "{'a': ['x' 'y']}",
        "{'a': [1,000]}",
        "{'a': [1 2]}",
        "{'a': (1)}",
        "{'a': [,]}",
        "{'a': {1, 2}}",
        "{'a': 1, 'a': 2}",
        "{'a': {1: 'x', '1': 'y'}}",
        '{"b": {"a": 1, "a": true}}',
        '{"a": NaN}',
        "{'a': nan}",
        '{"a": -Infinity}',
        '{"a": 1e999}',
        r'{"a": "\ud83d"}',
    ],
)
def test_what_could_mean_two_things_is_not_mended(reply):
    assert as_json(reply) is None


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ('{"a": True, "b": None}', '{"a": true, "b": null}'),
        ("{'a': (1, 2.50), 3: ('x',), 'b': ()}", '{"a": [1, 2.5], "3": ["x"], "b": []}'),
        (r"{'a': r'\times', 'b': 'it\'s'}", r'{"a": "\\times", "b": "it' + "'s\"}"),
        ("[0.12345678901234567890123,]", "[0.12345678901234567890123]"),
        (r'["\ud83d\ude00",]', '["😀"]'),
        ('{"a": 1, "a": 1}', '{"a": 1, "a": 1}'),
    ],
)
def test_what_is_certain_is_mended(reply, text):
    assert as_json(reply) == text


def test_a_damaged_value_is_read_back_equal_or_refused():
    rng, accepted = random.Random(1), 0
    for _ in range(400):
        value = {"a": any_value(rng), "b": any_value(rng)}
        valid = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 2]))
        damaged = rng.choice([valid, valid[:-1] + ",}", repr(value)])
        found = read(rng.choice(["{}", "It is {}. Done.", "```json\n{}\n```"]).format(damaged))
        assert found in (None, value), damaged
        accepted += found is not None
    assert accepted > 360


def test_any_value_can_be_written_so_that_it_is_read():
    rng = random.Random(2)
    for _ in range(400):
        value = {"a": any_value(rng)}
        assert read(dumped(value)) == value


def test_a_value_that_is_cut_anywhere_is_refused():
    rng = random.Random(3)
    for _ in range(25):
        value = {"a": {"b": any_value(rng)}, "c": [{"d": any_value(rng)}]}
        for written in (json.dumps(value), repr(value)):
            for end in range(len(written)):
                assert read(written[:end]) is None, written[:end]


@pytest.mark.parametrize(
    "unit", ["[", '{"a":', ",'", "\\", '"', '{"a": 1} ', "[ ", "```\n", "\\ne "]
)
def test_a_huge_reply_is_refused(unit):
    assert read("{" + unit * (200_000 // len(unit))) is None
