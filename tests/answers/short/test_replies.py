"""Model-labelled replies, each with its gold answer and whether it is right.

The `written` sets were written without sight of the reader, `smollm3` holds real replies of
SmolLM3-3B, and `prose` has unmarked sentences with wrong ones of the same shapes.
"""

import json
from collections import Counter
from pathlib import Path
from string import ascii_uppercase

import pytest

from assay.answers.short import ShortAnswer


def rows(name):
    text = Path(__file__).with_name(f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


async def grade(row):
    choices = zip(ascii_uppercase, row.get("choices", []), strict=False)
    question = row["question"] + "".join(f"\n{letter}. {text}" for letter, text in choices)
    return await ShortAnswer(question, row.get("type", "general")).grade(row["reply"], row["gold"])


@pytest.mark.parametrize("row", rows("replies"), ids=lambda row: row["reply"][-40:])
async def test_a_reply_is_graded_as_it_is_labelled(row):
    graded = await grade(row)
    assert graded.right is (row["expected"] == "right"), (row["gold"], graded)


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("written_1", 0.07),
        ("written_2", 0.07),
        ("written_3", 0.07),
        ("written_4", 0.22),
        ("written_5", 0.22),
        ("smollm3", 0.04),
        ("prose", 0.1),
    ],
)
async def test_no_reply_is_misgraded_and_few_right_ones_are_undecided(name, share):
    right = Counter()
    for row in rows(name):
        graded, is_right = await grade(row), row["expected"] == "right"
        assert graded.right in (is_right, None), (row, graded)
        right[graded.right] += is_right
    assert right[None] < share * right.total()
