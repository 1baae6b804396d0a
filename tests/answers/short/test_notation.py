"""Model-labelled ways to write mathematics, and what stands around a box."""

import pytest

from assay.answers.short import ShortAnswer


async def grade(reply, gold):
    return (await ShortAnswer("Solve it.", "math").grade(reply, gold)).right


@pytest.mark.parametrize(
    "reply",
    [
        *(
            rf"${lead}\boxed{{8}}$"
            for lead in ("3 + ", "11 - ", "y < ", r"y \geq ", r"\pm", r"\cos", "1.", "1/")
        ),
        *(rf"$\boxed{{8}}{end}$" for end in (" - 1", r" \cdot 10^4", "/3", "!", "y", "0")),
        r"$3^{\boxed{8}}$",
        r"$(1, \boxed{8})$",
        r"The answer is either 7 or $\boxed{8}$.",
        "$$\\boxed{7}$$\n\nor\n\n$$\\boxed{8}$$",
        "\\boxed{6}\n\\boxed{7}\n\\boxed{8}",
        "Answer: 7\n\nThe usual mistake gives $\\boxed{8}$.",
        "Answer: 8 xz",
        "Answer: The greatest height is 30 when t = 8.",
        *(rf"\boxed{{t=3 {joint} u=8}}" for joint in ("or", "at", "wenn", r"\quad", r"\vee")),
    ],
)
async def test_a_number_that_is_only_part_of_what_is_said_is_not_right(reply):
    assert not await grade(reply, "8")


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{\boxed{8}}",
        r"4 + 4 => \boxed{8}",
        r"It takes $\boxed{8}$ weeks.",
        r"It is $\boxed{8}^\circ$.",
        "$$\\boxed{n = 8}$$\n\n$$\\boxed{8}$$",
        "\\boxed{8}\nGlad to help",
        r"Answer \(8\)",
        "Answer: \\(\n8\n\\)",
        "Answer:\n\\begin{aligned}\nn &= 2^3 \\\\\n&= 8\n\\end{aligned}",
        "Answer: 8<end_of_turn>",
    ],
)
async def test_layout_around_a_marked_answer_is_passed_over(reply):
    assert await grade(reply, "8") is True


async def test_a_unit_after_a_box_belongs_to_the_number():
    assert await grade(r"It weighs $\boxed{8}$ kg.", "8 g") is False
    assert await grade(r"The chance is $\boxed{35}\%$.", "0.35") is True


async def test_a_gold_solution_counts_by_its_box_wherever_that_stands():
    assert await grade("Answer: 8", r"So $n \le \boxed{8}$.") is True


@pytest.mark.parametrize(
    ("answer", "gold", "other"),
    [
        (r"{3 \over 8}", "0.375", "3"),
        (r"{6 \choose 2}", "15", "3"),
        (r"\\frac{3}{8}", "3/8", "8/3"),
        (r"\frac\pi6", r"\pi/6", r"6\pi"),
        (r"\color{green}{\bf 14}", "14", "41"),
        (r"0.1\bar{6}", "1/6", "0.16"),
        ("0.272727...", "3/11", "3/10"),
        ("∛54", r"3\sqrt[3]{2}", r"\sqrt{54}"),
        (r"\cos 60^\circ", "0.5", "60"),
        (r"\lvert y \rvert + γ", r"\gamma+|y|", r"\delta+|y|"),
        ("I_0 + T", "T+I_0", "T+I_1"),
        (r"\sqrt{9/t}", r"3/\sqrt{t}", "3/t"),
        (r"\frac{y^3}{3}+c", "y^3/3+C", "y^3/2+C"),
        (r"\sqrt{12} \text{ or } 2\sqrt3", r"2\sqrt{3}", r"\sqrt{3}"),
        (r"5\sqrt{7}\,\mathrm{m}", r"5\sqrt7", r"7\sqrt5"),
        (r"3\ \mathrm{km\,h^{-1}}", "3 km/h", "3 m/s"),
        (r"15\text{ N}\cdot\text{m}", "15", "51"),
        (r"m\angle PQR = 35^\circ", "35", "55"),
        ("(314)_6", "314_6", "314_7"),
        (r"\{t \in \mathbb{R} \mid t \le 4\}", r"(-\infty,4]", r"(-\infty,4)"),
        (r"\mathbb{R}", r"(-\infty,\infty)", r"(0,\infty)"),
        (r"t=\frac{\pi}{3}+n\pi, n \in \mathbb{Z}", r"\pi/3+n\pi", r"\pi/3+2n\pi"),
        ("(4;-1;7)", "(4,-1,7)", "(4,7,-1)"),
        (r"(4,7)^\top", r"\begin{pmatrix}4\\[3pt]7\end{pmatrix}", "(7,4)"),
        (r"\begin{cases} a=4 \\ b=7 \end{cases}", "(4,7)", "(7,4)"),
        ("-4,7", "7, -4", "7, 4"),
    ],
)
async def test_another_notation_has_the_same_value_and_no_other(answer, gold, other):
    for reply in (f"Answer: {answer}", rf"$\boxed{{{answer}}}$"):
        assert await grade(reply, gold) is True
        assert await grade(reply, other) is False


@pytest.mark.parametrize(
    ("answer", "gold"),
    [
        ("t=4 or t=7", "(4,7)"),
        ("a=4 or b=7", "a=4, b=7"),
        ("a=1, b=8; a=2, b=6", "a=1, b=6; a=2, b=8"),
        ("a=1, b=8; a=2, b=6", "(1,8), (2,6)"),
        ("t>4 and t<7", "(4,7)"),
        (r"\frac{2}{t-3}, t \ne 3", r"\frac{2}{t-3}"),
        (r"2, 4, \ldots, 10", "2,4,6,8,10"),
        (r"\{t \in \mathbb{Z} \mid t > 4\}", r"(4,\infty)"),
        (r"\sqrt{ab}", r"\sqrt{a}\sqrt{b}"),
        ("|w|=6", "6"),
    ],
)
async def test_what_is_not_fully_understood_is_left_undecided(answer, gold):
    assert await grade(f"Answer: {answer}", gold) is None


async def test_two_formulas_are_not_the_same_for_having_one_condition():
    assert not await grade(r"\boxed{y=5t \text{ for } k=2}", r"y=6t \text{ for } k=2")


@pytest.mark.parametrize(
    ("gold", "reply"), [("a+b+c", "Answer: a+b+C"), ("5", r"It is $\boxed{5}$ if n is odd.")]
)
async def test_another_letter_or_a_condition_is_not_right(gold, reply):
    assert not (await ShortAnswer("Solve it.", "math").grade(reply, gold)).right


@pytest.mark.parametrize(
    ("question", "gold", "reply", "right"),
    [
        ("When did the war end?", "1945", "It started in 1945.", None),
        ("When was she born?", "1867", "She died in 1867.", None),
        ("When did the war end?", "1945", "It ended in 1945.", True),
        ("Solve it.", "2", r"\boxed{2h}", None),
        ("How many hours?", "2", "Answer: 2h", True),
        ("How many metres?", "5", "Answer: 5 cubits", None),
        ("Solve it.", "10", r"\boxed{C(5,2)}", None),
        ("Solve it.", "(2,3)", r"\boxed{2i+3j}", None),
        ("Solve it.", "[1,3]", r"\boxed{[1,2]\cup[2,3]}", None),
        ("Solve it.", "[1,4]", r"\boxed{[1,2]\cup[3,4]}", False),
        ("Solve it.", "1,2,3", r"\boxed{1\le n\le 3}", None),
        ("Solve it.", "1,2,3", r"\boxed{1\le n\le 9}", False),
        ("Solve it.", r"2\pi r h", r"\boxed{2\pi hr}", None),
    ],
)
async def test_what_could_be_read_in_two_ways_is_undecided(question, gold, reply, right):
    assert (await ShortAnswer(question, "math").grade(reply, gold)).right is right
