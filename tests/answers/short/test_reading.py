import subprocess
import sys

import pytest

from assay import Workflow
from assay.answers.short import ShortAnswer, sort_of, stated_answer
from assay.answers.short.grading import MATCHERS

PLANETS = "Which is red?\nA. Venus\nB. Mars\nC. Io"


def read(reply, kind="general", question="q"):
    return ShortAnswer(question, kind).read(reply)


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
        ("Answer:\nParis", "knowledge", "Paris"),
        ("Answer: 100", "math", "100"),
        ("Answer: 18 dollars", "math", "18"),
        ("The net is -$200", "math", "-200"),
        ("Answer: B. Rome", "general", "B. Rome"),
        (
            "Answer: No. It has many factors, such as seven and thirteen, to name two.",
            "logic",
            "No",
        ),
        ("Paris.\nAnswer: <the answer in a few words>", "knowledge", None),
        ("It has 3 parts.", "general", None),
        ("42", "general", None),
        ("answer: int = 3", "code", None),
        ("Answer: She sold 48 + (48/2) = 48 + 24 = 72 clips in all", "math", "72"),
        ("Answer: He needs $100 - $95 = $5 more", "math", "5"),
        ("Answer: Weng earned $12 x 5/6 = $10", "math", "10"),
        ("Answer: 16 - 3 = 13 eggs", "math", "13"),
        ("Answer: 还剩16-3=13个", "math", "13"),
    ],
)
def test_the_short_form(reply, kind, expected):
    assert read(reply, kind).short == expected


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: Ann has 3, and Bo has 1 + 1 = 2 eggs",
        "Answer: The line 2x + 3 = 7 eggs",
        "Answer: The root of y - 2 + 3 = 7 eggs",
        "Answer: They have 3, 1 + 1 = 2 eggs",
        "It falls from 3 to -4.",
        "There are many ways to look at this, and each of them has its own merits.",
        "Answer: To find it we first need to think about what the question really asks of us here.",
        "<think>It is probably 4",
    ],
)
def test_an_answer_that_cannot_be_picked_out_is_unsure(reply):
    reading = read(reply, "math")
    assert (reading.found, reading.short) == ("unsure", None)
    assert reading.value != read(reply + " again", "math").value


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        "**Answer:**",
        r"\boxed{}",
        "Answer: <the final answer>",
        "I don’t know.",
        "Answer: I'm not sure.",
        "I'm sorry, but I can't help with that.",
        "I cannot solve problem 3.",
        "I would rather not say.",
        "抱歉，我无法回答。",
    ],
)
def test_a_refusal_or_a_bare_marker_is_nothing(reply):
    assert read(reply).found == "nothing"


@pytest.mark.parametrize(
    ("reply", "sort"),
    [
        ("5 km", "number"),
        ("5 or 6", "number"),
        ("(1, 2)", "formula"),
        ("2x + 1", "formula"),
        ("(B)", "choice"),
        ("Yes, it is.", "yes_no"),
        ("4 March 1961", "date"),
        ("a != 1", "code"),
        ("Paris", "words"),
        ("red, green and blue", "words"),
    ],
)
def test_the_sort_of_a_value(reply, sort):
    assert sort_of(read(f"Answer: {reply}")) == sort


@pytest.mark.parametrize(
    ("reply", "stated"),
    [
        ("Answer: 1\n**Answer: 1,200 Km**\nDone.", "1,200 Km"),
        (r"So $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ("Answer:\n```sql\nSELECT a\nFROM t\n```\nIt selects.", "SELECT a\nFROM t"),
        ("Answer:\n- a\n- b\n\nThat is all.", "- a\n- b"),
        ("Answer: card_not_working", "card_not_working"),
        ("<think>Answer: 1</think>Paris", None),
    ],
)
def test_the_stated_answer_is_as_it_was_written(reply, stated):
    assert stated_answer(reply) == stated


def test_programs_are_the_same_apart_from_layout_and_comments():
    answers = ShortAnswer("q", "code")
    replies = "Here:\n```python\nx = f( 'a' )  # one\n```", "x=f('a')", "x=f('A')"
    fenced, bare, other = map(answers.read, replies)
    assert answers.plainly_same(fenced, bare) is True
    assert answers.plainly_same(bare, other) is False


async def test_only_same_does_algebra_and_it_gives_up_on_what_never_finishes():
    answers = ShortAnswer("q", "math")
    power, tower, eight = map(answers.read, ["2^3", "9^{9^{9^{9}}}", "8"])
    assert answers.plainly_same(power, eight) is None
    assert await answers.same(tower, eight) is None
    assert await answers.same(power, eight) is True


async def test_a_run_keeps_each_verdict_on_record():
    answers, events = ShortAnswer("q", "math"), []

    async def script():
        return await answers.same(answers.read("(x+1)^2"), answers.read("x^2+2x+1"))

    assert await Workflow(script, on_event=events.append).run() is True
    assert [each.output for each in events if hasattr(each, "replayed")] == [True]


def test_reading_does_not_load_sympy():
    script = (
        "import sys; from assay.answers.short import ShortAnswer; "
        "ShortAnswer('q', 'math').read('x^2'); print('sympy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.mark.parametrize(
    "piece", ["(", "\\boxed{", "1,", "1 + ", "Answer: ", "not ", "*", "9", " "]
)
@pytest.mark.parametrize("marker", ["", "Answer: "])
async def test_a_huge_reply_is_not_right(marker, piece):
    reply = marker + piece * (1_000_000 // len(piece))
    assert not (await ShortAnswer("q", "math").grade(reply, "7")).right


@pytest.mark.parametrize(
    ("grader", "question", "gold", "reply", "right"),
    [
        ("exact", "q", "Paris", " paris\n", True),
        ("exact", "q", "Paris", "Well.\nAnswer: Paris.", True),
        ("exact", "q", "Paris", "Not Paris", False),
        ("exact", "q", "42.0", "42", True),
        ("exact", "q", "007", "7", False),
        ("exact", "q", "A*", "Answer: A", False),
        ("numeric", "q", "1250", "Answer: $1,250.00", True),
        ("numeric", "q", "1000000001", "Answer: 1000000002", False),
        ("numeric", "q", "25", "Answer: 0.25", False),
        ("numeric", "q", "25", "Answer: several", False),
        ("numeric", "q", "25", "The weather is fine, and it is warm.", False),
        ("numeric", "q", "25", "Es sind fünfundzwanzig.", None),
        ("math", "q", "2x + 2", "Answer: 2(x + 1)", True),
        ("math", "q", "Half of 36.\n#### 18", "Answer: 18", True),
        ("choice", PLANETS, "Mars", "B. Mars", True),
        ("choice", PLANETS, "A", "A red one, so.\nAnswer: B", False),
        ("auto", "q", "Paris", "Answer: Lyon", None),
    ],
)
async def test_the_graders(grader, question, gold, reply, right):
    assert MATCHERS[grader].suits(question, "general", gold)
    assert (await MATCHERS[grader].grade(question, "general", reply, gold)).right is right


@pytest.mark.parametrize(
    ("grader", "question", "gold"),
    [("numeric", "q", "Paris"), ("choice", PLANETS, "D"), ("auto", "q", "long words " * 20)],
)
def test_a_gold_answer_that_does_not_suit_is_refused(grader, question, gold):
    assert not MATCHERS[grader].suits(question, "general", gold)
