"""A changed value is never the same answer, and a wrapped one always is."""

import random

import pytest

from assay.answers.short import ShortAnswer

SEEDS = range(25)
WRAPPINGS = [
    "{}",
    "Answer: {}",
    "Answer: {}.",
    "**Answer:** {}",
    "**Answer: {}**",
    "Final answer: **{}**",
    "Answer: `{}`",
    "The answer is {}.",
    "I think the answer is {}.",
    "Answer: {}, because the others do not fit.",
    "Some working, with 3 steps.\n\nAnswer:\n{}\n\nI hope this helps!",
    "<think>Answer: 0? No.</think>\n<answer>{}</answer>",
    "答案：{}。",
    "Antwort: {}",
]
MATHS_WRAPPINGS = ["So $\\boxed{{{}}}$.", "Answer: ${}$", "Answer: \\({}\\)", "Answer:\n$$\n{}\n$$"]
DENIALS = ["not {}", "{} or {}", "{}. Wait, no, that is wrong."]


def values_and_mutations(seed):
    """For each sort of value: its kind, the value, and values that differ from it by one change."""
    chance = random.Random(seed)
    a, b, c = chance.sample(range(2, 99), 3)
    big = chance.randrange(10**6, 10**18)
    day, letter, other = chance.randint(13, 27), *chance.sample("ABCDEFGH", 2)
    return [
        ("math", f"{a}", [f"-{a}", f"−{a}", f"{a + 1}", f"{a}0", f"at least {a}", f"x > {a}"]),
        ("general", f"${big:,}", [f"-${big:,}", f"$-{big}", f"${big + 1:,}", f"a loss of ${big}"]),
        ("math", f"{big}.{a}5", [f"{big}.{a}6", f"-{big}.{a}5", f"{big}{a}5"]),
        ("math", f"\\frac{{{a}}}{{{b}}}", [f"\\frac{{{b}}}{{{a}}}", f"-{a}/{b}", f"{a}*{b}"]),
        ("general", f"{a} km", [f"{a} m", f"{a} kg", f"-{a} km", f"{a} km/h", f"{a} km²"]),
        ("math", f"{a}(x + {b})", [f"{a}x + {b}", f"{a}(x - {b})", f"{a}(X + {b})"]),
        ("math", f"({a}, {b})", [f"({b}, {a})", f"[{a}, {b})", f"({a}, -{b})", f"{a}, {b}"]),
        (
            "math",
            f"{a}x + {b}y = {c}",
            [f"{a}x - {b}y = {c}", f"{a}x + {b}y = -{c}", f"{a}x + {b}y < {c}", f"{c}"],
        ),
        ("general", letter, [other, f"{letter} and {other}"]),
        ("general", "Yes", ["No", "No, it is not"]),
        ("general", f"May {day}, 19{a:02}", [f"May {day + 1}, 19{a:02}", f"May {day}"]),
        ("general", f"WHERE n != {a}", [f"WHERE n = {a}", f"WHERE N != {a}", f"WHERE n != -{a}"]),
        ("general", "C#", ["C", "C++", "F#"]),
    ]


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_mutation_is_never_the_same(seed):
    chance = random.Random(seed)
    for kind, value, mutations in values_and_mutations(seed):
        answers = ShortAnswer("What is it?", kind)
        for mutation in [*mutations, *(each.format(value, mutations[0]) for each in DENIALS)]:
            reply = chance.choice(WRAPPINGS).format(mutation)
            first, second = answers.read(f"Answer: {value}"), answers.read(reply)
            assert not await answers.same(first, second), (value, reply)
            assert not (await answers.grade(reply, value)).right, (value, reply)


@pytest.mark.parametrize("seed", SEEDS[:5])
async def test_a_wrapping_is_always_the_same(seed):
    for kind, value, _ in values_and_mutations(seed):
        answers = ShortAnswer("What is it?", kind)
        for wrapping in WRAPPINGS + MATHS_WRAPPINGS * (kind == "math"):
            reply = wrapping.format(value)
            assert await answers.same(answers.read(value), answers.read(reply)), reply
            assert (await answers.grade(reply, value)).right, reply


ALPHABET = (
    "Answer:|the answer is|\\boxed{|}|{|(|)|[|]|$|**|`|```|\n|\n\n|,|.|-|+|=|<|>|/|^|_|%|:|!|\\frac"
    "|\\pm|\\cup|\\approx|0|1|2|12|3.5|1,000|1e999|½|²|x|A|B|e|or|and|not|is|to|km|h|million|one|half"
    "|point|May|pm|2020|yes|wait|it's|三|万|分之|<think>|</think>|\"|'|Paris|at least|loss|İ|٣|\0"
)
PIECES = ALPHABET.split("|")


@pytest.mark.parametrize("seed", SEEDS)
def test_any_text_is_read_and_sameness_is_symmetric(seed):
    chance = random.Random(seed)

    def noise():
        return chance.choice(["", " "]).join(chance.choices(PIECES, k=chance.randint(1, 7)))

    question = chance.choice([noise(), f"Which?\nA. {noise()}\nB. {noise()}"])
    answers = ShortAnswer(question, chance.choice(["math", "general"]))
    readings = [answers.read(chance.choice(["", "Answer: "]) + noise()) for _ in range(40)]
    for first in readings:
        assert {first.value: True}[first.value]
        assert answers.plainly_same(first, first)
        for second in readings:
            assert answers.plainly_same(first, second) is answers.plainly_same(second, first)
