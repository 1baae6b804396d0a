import asyncio

import pytest

from assay import Question
from assay.core.task import TaskOptions
from assay.evaluation.gold import GoldGrader

PLANETS = "Which is red?\nA. Venus\nB. Mars\nC. Io"
EGGS = "She has 16 eggs and eats 3. How many are left?"


def grader_of(name, question):
    grader = GoldGrader(name)
    grader.prepare([question], TaskOptions())
    return grader


@pytest.mark.parametrize(
    ("grader", "question", "gold", "reply", "score"),
    [
        ("exact", "q", "Paris", " paris\n", 1),
        ("exact", "q", "Paris", "Well.\nAnswer: Paris.", 1),
        ("exact", "q", "Paris", "Not Paris", 0),
        ("exact", "q", "42.0", "42", 1),
        ("exact", "q", "007", "7", 0),
        ("numeric", "q", "1250", "Answer: $1,250.00", 1),
        ("numeric", "q", "42.0", "42", 1),
        ("numeric", "q", "0", "Answer: 0", 1),
        ("numeric", "q", "-5", "Answer: 5", 0),
        ("numeric", "q", "1000000001", "Answer: 1000000002", 0),
        ("numeric", "q", "25", "Answer: 25%", 1),
        ("numeric", "q", "25", "Answer: 0.25", 0),
        ("numeric", "q", "0.5", r"\boxed{\frac{1}{2}}", 1),
        ("numeric", "q", "13", "First 13, then less.\nAnswer: 12", 0),
        ("numeric", "q", "13", "Answer: 12 or 13", 0),
        ("numeric", "q", "13", "Answer: not 13", 0),
        ("numeric", EGGS, "13", "Answer: 16 - 3 = 13 eggs", 1),
        ("numeric", EGGS, "13", "Answer: After eating 3, she has 13 eggs.", 1),
        ("numeric", EGGS, "3", "Answer: After eating 3, she has 13 eggs.", 0),
        ("numeric", "q", "18", "所以答案是18美元。", 1),
        *(("auto", "q", "-5", each, 1) for each in ("negative 5", "Answer: Minus 5")),
        *(
            ("auto", "q", "5", marker + each, 0)
            for marker in ("", "Answer: ")
            for each in ("negative 5", "less than 5", "> 5", "5k", "5 squared", "half of 5", "√5")
        ),
        ("auto", "q", "5", "Answer: She needs at least 5 buses.", 1),
        ("auto", "q", "5", "Answer: Ann has 5 more than Bo.", 1),
        ("auto", "q", "$5", "Answer: 5 cents", 0),
        ("auto", "q", "$5", "Answer: 5 dollars", 1),
        *(("auto", "q", "5", f"Answer: {each}", 0) for each in ("x + 5", "y = 5x")),
        *(("auto", "q", "5", f"Answer: {each}", 1) for each in ("5 m/s", "5°", "x = 5", "2+3=5")),
        ("auto", "q", "60", "Answer: <60%>", 1),
        ("auto", "Lit at 1:00 PM?", "8", "Answer: 8 cm shorter than at 1:00 PM", 1),
        ("auto", "q", "3.5", "Answer: 3,5", 1),
        ("math", "q", "2x + 2", "Answer: 2(x + 1)", 1),
        ("math", "q", "2x + 2", "Answer: 2x + 1", 0),
        ("math", "q", "Half of 36.\n#### 18", "Answer: 18", 1),
        ("choice", PLANETS, "B", "Answer: (b)", 1),
        ("choice", PLANETS, "B", "Answer: Mars", 1),
        ("choice", PLANETS, "Mars", "B. Mars", 1),
        ("choice", PLANETS, "A", "A red one, so.\nAnswer: B", 0),
        ("choice", PLANETS, "A", "Answer: A or B", 0),
        ("auto", PLANETS, "B", "Answer: Mars", 1),
        ("auto", "q", "42", "Answer: 42.0", 1),
        ("auto", "q", "Paris", "Answer: paris.", 1),
        ("auto", "q", "Paris", "Answer: Lyon", 0),
    ],
)
def test_marks(grader, question, gold, reply, score):
    asked = Question(question, gold, kind="general")
    assert grader_of(grader, asked).problem_with(asked) is None
    assert asyncio.run(grader_of(grader, asked).mark(asked, reply)).score == score


def test_a_reply_with_no_answer_is_told_apart_from_a_wrong_one():
    asked = Question("q", "42", kind="math")
    replies = "I would rather talk about the weather.", "Answer: 41"
    marks = [asyncio.run(grader_of("auto", asked).mark(asked, each)) for each in replies]
    assert [each.unread for each in marks] == [True, False]


@pytest.mark.parametrize(
    ("grader", "question", "gold"),
    [
        ("numeric", "q", "Paris"),
        ("choice", PLANETS, "D"),
        ("tests", "q", "42"),
        ("auto", "q", None),
        ("auto", "q", "long words " * 20),
    ],
)
def test_a_gold_answer_that_does_not_suit_is_refused(grader, question, gold):
    asked = Question(question, gold, kind="general")
    assert grader_of(grader, asked).problem_with(asked)
