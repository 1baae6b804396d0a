import pytest

import assay
from assay import Workflow
from assay.answers.short import ShortAnswer
from assay.confidence.clusters import Clusters, Comparer
from assay.testing import ScriptedModel

CHOICES = "Which city?\nA. Paris\nB. Rome\nC. 12"


async def sizes(answers, kind="math", question="q", entails=None):
    async def script():
        short = ShortAnswer(question, kind)
        clusters = Clusters(Comparer(short), entails)
        for answer in answers:
            await clusters.add(short.read(answer if kind == "code" else f"Answer: {answer}"))
        return clusters.sizes

    return await Workflow(script).run()


@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        (
            "math",
            ["1/2", "0.5", r"$\frac{1}{2}$", r"\dfrac12", ".50", "50%", "½", "二分之一", "2/4"],
        ),
        (
            "math",
            ["1,200", "1200", "$1,200.00", "1.2e3", "１２００", "一千二百", "一千二", r"1{,}200"],
        ),
        ("math", ["18", "18 dollars", r"18 \text{ eggs}", "十八"]),
        ("math", ["18", "18元", "十八个"]),
        ("math", ["18", r"18^\circ"]),
        ("math", ["-1.5", "−3/2", r"-\frac{3}{2}", r"\frac{-3}{2}", "-1 1/2", r"-1\frac{1}{2}"]),
        ("math", ["30000", "3万", "三万", "30 thousand"]),
        ("math", ["105", "一百零五"]),
        ("math", ["5", "5 km", "It is 5 kilometres long", "5 (half of 10)", "5公里"]),
        ("general", ["A and C", "(C), (A)", "A、C"]),
        ("math", [r"\frac{\sqrt{2}}{2}", r"\frac{1}{\sqrt 2}", "sqrt(2)/2", "√2/2"]),
        ("math", ["8", "2^3", r"\sqrt{64}", "x = 8"]),
        ("math", ["(x+1)^2", "x^2 + 2x + 1", "x²+2x+1"]),
        ("math", [r"\left(3, \frac{\pi}{2}\right)", "(3, π/2)"]),
        ("general", ["B", "(B)", "b.", "**B**", "B) Rome", "Option B", "选B", "Ｂ", "B选项"]),
        ("general", ["The Eiffel Tower", "eiffel tower.", "“Eiffel  Tower”"]),
        ("general", ["北京", "北京。", "「北京」"]),
        ("general", ["3", "Three", "三"]),
        ("general", ["yes", "是"]),
        ("code", ["x = f( 1 )  # one", "x=f(1)"]),
    ],
)
async def test_answers_that_mean_the_same_count_together(kind, answers):
    assert await sizes(answers, kind) == [len(answers)]


@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        ("math", ["5", "-5", "0.5", "5%", "5 million", "5 pi", "5x", "5!", "1/0"]),
        ("math", ["0.0000001", "0.0000002", "12", "1.2", "(1,2)", "(2,1)", "[1,2]"]),
        ("math", ["12345678901234567890", "12345678901234567891"]),
        ("math", ["3", "3 apples or more than that", "3倍半", "3 pm", "x > 3", "x < 3"]),
        (
            "general",
            ["5 km", "5 cm", "5", "5 miles", "listen", "silent", "C", "C#", "C++", "-5 km"],
        ),
        ("general", ["A. Lincoln", "A. Hamilton", "a cat", "A"]),
        ("general", ["是", "不是", "3.10 beta", "3.1 beta"]),
        ("general", ["yes", "no"]),
        ("code", ["x = 'a'", "x = 'A'"]),
        ("general", ["2024-01-05", "2024-05-01", "3:45", "1:15", "10-20", "30-40", "2+2", "1+3"]),
        ("math", ["1990-1995", "2000-2005", "12/04/2024", "6/02/2024", "1011_2", "1011_3"]),
        ("math", ["x=1 or x=3", "x=2 or x=3", "2 thirds", "2 fifths", "2", "not 2", "负2"]),
        ("general", ["(A) and (C)", "(A) and (D)", "A", "O(n!)", "O(n)", "€5", "£5"]),
        ("math", ["at least 5", "at most 5", "20% increase", "减少20%", "7 km", "7 m"]),
    ],
)
async def test_answers_that_differ_stay_apart(kind, answers):
    assert await sizes(answers, kind) == [1] * len(answers)


@pytest.mark.parametrize(
    "question", [CHOICES, "Which? (A) Paris (B) Rome (C) 12", "哪个？A、Paris B、Rome C、12"]
)
async def test_an_options_text_is_its_letter(question):
    assert await sizes(["B", "rome", "B. Rome", "12.0", "c"], "general", question) == [3, 2]


async def test_a_formula_that_never_finishes_is_given_up_and_the_next_still_works():
    assert await sizes(["2^3", "9^{9^{9^{9}}}", "8"]) == [2, 1]


async def test_entailment_must_hold_both_ways_and_is_not_asked_about_numbers():
    asked = []

    async def entails(first, second):
        asked.append((first, second))
        return set(second.split()) <= set(first.split())

    assert await sizes(["red car", "car", "car red", "Car"], "general", entails=entails) == [2, 2]
    asked.clear()
    assert await sizes(["1", "2", "B"], entails=entails) == [1, 1, 1]
    assert not asked


@pytest.mark.embedded
@pytest.mark.parametrize(("favoured", "votes"), [("ENTAILMENT", [2]), ("neutral", [1, 1])])
async def test_a_local_classifier_decides_by_the_name_of_its_label(tmp_path, favoured, votes):
    """A tiny model that always gives one label: this tests the wiring, not any inference."""
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    labels = ["neutral", "ENTAILMENT", "contradiction"]
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=len(tokenizer), id2label=dict(enumerate(labels)), **small
    )
    model = transformers.BertForSequenceClassification(config)
    with torch.no_grad():
        model.classifier.bias[labels.index(favoured)] = 100
    model.save_pretrained(tmp_path / "nli")
    tokenizer.save_pretrained(tmp_path / "nli")
    outcome = await assay.solve(
        "q",
        strategy="vote:n=2",
        models=ScriptedModel(["Paris", "France's capital"]),
        entailment=f"nli:{tmp_path / 'nli'}",
    )
    assert [each["votes"] for each in outcome.details["clusters"]] == votes
