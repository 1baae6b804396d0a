import pytest
from quiz import spelled
from tiny_models import SOURCE

from assay import solve
from assay.testing import ScriptedModel

CHOICE = "Which is a fish?\nA. Cod\nB. Cat\nC. Cow"
CARDS = ["card", "card_arrival", "cash", "other"]
ORDER = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "total": {"type": "number"},
        "paid": {"type": "boolean"},
        "note": {"type": "string"},
        "items": {"type": "array", "items": {"type": "string"}},
    },
}


async def rated(tokens, question="Well?", **how):
    model = ScriptedModel([spelled(*tokens)])
    return await solve(question, models=model, strategy="single", logprobs=True, **how)


@pytest.mark.parametrize(
    ("tokens", "chance"),
    [
        ([{'{"label": "': 0.1}, {"other": 0.6, "cash": 0.4}, {'"}': 0.2}], 0.6),
        # What starts no label is set aside, and what is not listed counts against it.
        ([{"other": 0.3, "cash": 0.1, "Sorry": 0.6}], 0.75),
        ([{"other": 0.3, "cash": 0.1, "Sorry": 0.5}], 0.6),
        ([{"other": 0.3}], 0.3),
        ([{"other": 0.5, " Other": 0.2, "oth": 0.1, "cash": 0.2}], 0.8),
        ([{"card": 0.5, "cash": 0.5}, {"_arrival": 0.8, '"}': 0.2}], 0.4),
        (['{"label": "', {"card": 0.5, "cash": 0.5}, {'"}': 0.6, "_arr": 0.4}], 0.3),
        (['{"label":', {' "cash': 0.7, ' "other': 0.3}, '"}'], 0.7),
        (["It is not ", {"cash": 0.1}, ".\nAnswer:", {" other": 0.9, " cash": 0.1}], 0.9),
        ([{"cash": 0.4}, "\n\nI chose this label because ", "cash", " is named."], 0.4),
        ([{"cash": 0.4}, "\n\nLabel: ", "cash"], 0.4),
        (["card", {" arrival": 0.5, '"': 0.5}], 0.5),
        ([{"Other": 0.6, "Cash": 0.4}, " because it is about ", "other", " things"], 0.6),
    ],
)
async def test_a_label_has_the_probability_of_its_own_tokens(tokens, chance):
    outcome = await rated(tokens, labels=CARDS)
    assert (outcome.confidence_source, outcome.calibrated) == ("probability", False)
    assert outcome.confidence == pytest.approx(chance)


@pytest.mark.parametrize(
    ("question", "tokens", "chance"),
    [
        (CHOICE, ["A cod swims.\nAnswer:", {" A": 0.6, " B": 0.2, " Cod": 0.2}], 0.75),
        (CHOICE, ["Answer: ", {"(A": 0.5, "(C": 0.5}, ")", {" Cod": 0.3}], 0.5),
        ("Sum?", [{"4 and 2 give 42. ": 0.1}, "Answer: ", {"4": 0.5}, {"2": 0.8}], 0.4),
        ("Sum?", ["Answer: ", {"4": 0.5, "5": 0.5}, {".": 0.6, "2": 0.4}], 0.3),
        ("Sum?", ["So ", "\\boxed{", {"17": 0.7, "18": 0.3}, "}"], 0.7),
        ("Capital?", ["Answer: **", {"Paris": 0.6, "paris": 0.1, "Lyon": 0.3}, "**"], 0.7),
        ("Sum?", ["Answer:", {" ": 0.5, " -": 0.4, " $": 0.1}, "5"], 0.6),
        ("Sum?", ["\\boxed", {"{": 0.5, "{-": 0.5}, "5", "}"], 0.5),
        ("Sum?", ["Answer: ", "1", {"\n": 0.5, "/": 0.5}], 0.5),
        ("Sum?", ["Answer: ", {"12": 0.4}, "\nThis answer is right, as ", "12", " is 3 x 4."], 0.4),
        (CHOICE, [{"B": 0.4, "A": 0.6}, ". Cat\n\nAnswer:", " B"], 0.4),
        ("首都？", ["答案：", {"": 0.5, "上": 0.5}, {"北": 0.8}, "京"], 0.4),
    ],
)
async def test_a_short_answer_is_rated_after_its_marker(question, tokens, chance):
    assert (await rated(tokens, question, kind="knowledge")).confidence == pytest.approx(chance)


async def test_each_field_of_a_record_has_its_own():
    tokens = [
        *({'```json\n{"note": "': 0.5}, {"York": 0.01}, '", "city": "', {"York": 0.8, "Hull": 0.2}),
        *(
            '", "total":',
            {" 1": 0.5},
            {"2": 0.5},
            ', "paid":',
            {" true": 0.6, " false": 0.2, "x": 0.2},
        ),
        *(', "items": ["', {"a": 0.9}, {'"]': 0.7, '",': 0.3}, "}\n```"),
    ]
    outcome = await rated(tokens, schema=ORDER, free_text=["note"])
    wanted = {"city": 0.8, "total": 0.25, "paid": 0.75, "items[0]": 0.9, "items": 0.7}
    assert outcome.fields == pytest.approx(wanted)
    assert outcome.confidence == pytest.approx(0.8 * 0.25 * 0.75 * 0.9 * 0.7)


@pytest.mark.parametrize(
    ("tokens", "unsure"),
    [
        (['{"city', '":', {' "': 0.5, " null": 0.5}, "York", '"}'], "city"),
        (['{"city": "', "New", {'"}': 0.5, " York": 0.5}], "city"),
        (['{"total', '":', {" ": 0.5, " -": 0.5}, "4", "}"], "total"),
        (['{"total": ', "4", {"}": 0.5, ".": 0.5}], "total"),
        (['{"paid": true', {"}": 0.5, ",": 0.5}], "items"),
        (['{"', {"total": 0.5, "city": 0.5}, '": 4}'], "city"),
        (['{"total": ', {"4": 0.5}, ', "unasked": ', {"7": 0.1}, "}"], "total"),
    ],
)
async def test_a_field_is_decided_by_the_tokens_around_it_too(tokens, unsure):
    outcome = await rated(tokens, schema=ORDER, free_text=["note"])
    assert {path: it for path, it in outcome.fields.items() if it < 1} == pytest.approx(
        {unsure: 0.5}
    )


@pytest.mark.parametrize(
    ("tokens", "how"),
    [
        (["I cannot say."], {}),
        (["```python\nx = 1\n```"], {"kind": "code"}),
        (["{'city': 'York',}"], {"schema": ORDER}),
    ],
)
async def test_what_cannot_be_rated_has_no_confidence(tokens, how):
    assert (await rated(tokens, **how)).confidence is None


async def test_a_real_model_s_label_is_rated():
    how = {"labels": ["fruit", "vehicle"], "strategy": "single", "temperature": 0}
    outcome = await solve("An apple", models=f"local:{SOURCE}", logprobs=True, **how)
    assert 0.3 < outcome.confidence < 1
