"""Model-labelled replies, each with its gold answer and whether it is right."""

import json
from pathlib import Path
from string import ascii_uppercase

import pytest

from assay.answers.short import ShortAnswer

ROWS = [
    json.loads(line) for line in Path(__file__).with_name("replies.jsonl").open(encoding="utf-8")
]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["reply"][-40:])
async def test_a_reply_is_graded_as_it_is_labelled(row):
    choices = zip(ascii_uppercase, row.get("choices", []), strict=False)
    question = row["question"] + "".join(f"\n{letter}. {text}" for letter, text in choices)
    graded = await ShortAnswer(question, row.get("type", "general")).grade(
        row["reply"], row["gold"]
    )
    assert graded.right is (row["expected"] == "right"), (row["gold"], graded)
