import copy
import datetime
import json
import random
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

from assay import Memory, UsageError, compare_sync, solve, solve_sync, tune_sync
from assay.answers.record.grading import graded_fields
from assay.answers.record.shape import Shape
from assay.answers.record.vote import merged, support
from assay.testing import ScriptedModel


class Address(BaseModel):
    city: str
    postcode: str


class Item(BaseModel):
    name: str
    quantity: int
    price: float


class Invoice(BaseModel):
    vendor: str
    due: datetime.date
    address: Address
    items: list[Item]
    currency: str = "EUR"
    summary: str | None = None


class Sum(BaseModel):
    a: int
    b: int
    total: int


class CheckedSum(Sum):
    @model_validator(mode="after")
    def adds_up(self):
        assert self.a + self.b == self.total
        return self


TRUTH = {
    "vendor": "Acme",
    "due": "2026-03-05",
    "address": {"city": "Leeds", "postcode": "LS1"},
    "items": [
        {"name": "bolt", "quantity": 2, "price": 0.5},
        {"name": "nut", "quantity": 9, "price": 0.25},
        {"name": "washer", "quantity": 4, "price": 0.1},
    ],
}
SLIPS = [
    lambda it: it.update(vendor="Acme Ltd"),
    lambda it: it["address"].update(city="York"),
    lambda it: it["items"].pop(0),
    lambda it: it["items"][1].update(price=25),
    lambda it: it["items"].insert(1, {"name": "postage", "quantity": 1, "price": 3}),
    lambda it: it["items"].reverse(),
    lambda it: it.update(currency="USD"),
    lambda it: it.update(due="2026-05-03"),
]
SHAPE, ANY = Shape.of(Invoice.model_json_schema()), Shape.of({})


def slipped(*slips):
    record = copy.deepcopy(TRUTH)
    for each in slips:
        each(record)
    return record


def voted(records, schema=Invoice, **how):
    model = ScriptedModel(map(json.dumps, records))
    strategy = f"vote:n={len(records)},stop=fixed"
    return solve_sync("The document.", schema=schema, strategy=strategy, models=model, **how)


def test_samples_that_are_each_wrong_somewhere_give_the_right_record():
    outcome = voted([slipped(each) for each in SLIPS[:4]])
    assert (outcome.value, outcome.status) == (Invoice(**TRUTH), "verified")
    assert Invoice.model_validate_json(outcome.answer) == outcome.value
    assert {path: share for path, share in outcome.fields.items() if share < 1} == dict.fromkeys(
        ["vendor", "address.city", "items", "items[1].price"]
        + [f"items[0].{name}" for name in Item.model_fields],
        0.75,
    )
    assert (outcome.confidence, outcome.fields["due"]) == (0.75, 1)
    assert outcome.to_dict()["value"]["due"] == "2026-03-05"


@pytest.mark.parametrize("seed", range(60))
def test_any_slips_that_only_a_minority_makes_are_outvoted(seed):
    chance = random.Random(seed)
    samples = [slipped(each) for each in chance.sample(SLIPS, chance.randint(3, 7))]
    assert merged(samples, SHAPE) == TRUTH
    assert all(each.margin > 0 for each in support(TRUTH, samples, SHAPE).values())


@pytest.mark.parametrize(
    ("samples", "result"),
    [
        ([["a", "b", "x"], ["a", "b"], ["a", "y", "b"]], ["a", "b"]),
        ([["a", "b"], ["b", "c"], ["a", "c"]], ["a", "b", "c"]),
        ([[1, 1, 2], [1, 1, 2], [1, 2]], [1, 1, 2]),
        ([[1, 7, 3], [1, 8, 3], [1, 9, 3]], [1, 7, 3]),
        ([[2, 1], [1, 2], [1, 2]], [1, 2]),
        ([[], [], ["a"]], []),
        ([["a"], ["b", "c"], ["d"]], ["a"]),
        ([{"a": 1}, {"a": True}, {"a": True}], {"a": True}),
        ([{"a": None}, {"a": {"b": 1}}, {"a": {"b": 2}}], {"a": {"b": 1}}),
        ([{"a": 1}, {"b": 1}, {"c": 1}], {"a": 1}),
    ],
)
def test_lists_and_open_objects(samples, result):
    assert json.dumps(merged(samples, ANY)) == json.dumps(result)


def test_a_long_list_is_aligned_despite_a_missing_item():
    items = [{"id": n, "name": f"n{n}", "size": n % 7} for n in range(3000)]
    changed = [each | {"size": -1} for each in items]
    assert merged([items[1:], changed, items, items], ANY) == items


def test_free_text_has_no_vote_and_comes_from_the_nearest_sample(caplog):
    samples = [slipped(SLIPS[0]), TRUTH, slipped(SLIPS[1])]
    samples = [each | {"summary": f"Wording {n}"} for n, each in enumerate(samples)]
    outcome = voted(samples, free_text=["summary"])
    assert (outcome.value.summary, outcome.confidence) == ("Wording 1", 2 / 3)
    assert "summary" not in outcome.fields
    with pytest.raises(UsageError, match=r"no field 'items\.nmae'. Choose from name"):
        voted(samples, free_text=["items.nmae"])

    model = ScriptedModel(json.dumps(TRUTH | {"summary": str(n)}) for n in range(24))
    assert solve_sync("?", schema=Invoice, strategy="vote", models=model).confidence < 0.2
    assert "No two samples agree on summary" in caplog.text


@pytest.mark.parametrize(
    "how",
    [
        {"schema": CheckedSum},
        {"schema": Sum, "verifier": lambda text: CheckedSum.model_validate_json(text) and True},
    ],
)
def test_a_merged_record_that_breaks_a_rule_gives_way_to_a_sample(how):
    samples = [Sum(a=a, b=b, total=a + b).model_dump() for a, b in [(1, 2), (1, 4), (3, 2)]]
    outcome = voted(samples, **how)
    assert (outcome.status, outcome.confidence) == ("verified", 1 / 3)
    assert outcome.value.model_dump() in samples


def test_the_schema_comes_first_and_a_reply_that_breaks_it_is_repaired():
    model = ScriptedModel(['{"a": 1}', '{\n  "a": 1,\n  "b": 2,\n  "total": 3\n}'])
    outcome = solve_sync("The document.", schema=Sum, models=model)
    assert (outcome.answer, outcome.value.total) == ('{"a": 1, "b": 2, "total": 3}', 3)
    prompt = model.requests[0].prompt
    assert prompt.endswith("The document.")
    assert prompt.count('"properties"') == 1
    assert model.requests[0].schema == Sum.model_json_schema()


def test_a_strategy_of_ones_own_cannot_return_an_invalid_value():
    async def careless(task):
        return '{"a": "one"}'

    outcome = solve_sync("?", schema=Sum, strategy=careless, models=ScriptedModel([]))
    assert (outcome.status, outcome.value) == ("failed", None)


async def test_fitting_a_schema_teaches_memory_nothing():
    model, memory = ScriptedModel(["{}", '{"a": 1, "b": 2, "total": 9}']), Memory()
    assert (await solve("?", schema=Sum, memory=memory, models=model)).status == "verified"
    assert not await memory.entries("lesson")


@pytest.mark.parametrize(
    ("value", "gold", "right"),
    [
        (12.5, "12.50", True),
        ("ACME  Ltd", "Acme Ltd", True),
        ("5 March 2026", "2026-03-05", True),
        (-200, 200, False),
        (True, 1, False),
        (7, "007", False),
        ("Leeds", "York", False),
        ("2026-05-03", "2026-03-05", False),
        (None, 0, False),
        ("2026-03-05T10:00:00Z", "2026-03-05T11:00:00+01:00", True),
        ("2026-03-05", "2026-03-05 00:00:00", True),
        ("2026-03-05T10:00:00", "2026-03-05T22:00:00", False),
        ("14 High St", "12 High Street", False),
        ("INV-1001", "INV-1002", False),
        ("John Brown", "John Smith", False),
        ("12 High St", "12 High Street", None),
        ("USA", "United States", None),
        ("Acme", "Acme Ltd", None),
        ("1.10", "1.1", None),
        ("aB3", "Ab3", None),
        ("", None, None),
    ],
)
def test_a_field_is_right_wrong_or_undecided(value, gold, right):
    assert graded_fields({"f": value}, {"f": gold}, ANY, set()) == {"f": right}


def test_gold_records_are_graded_as_a_whole_and_by_field():
    replies = [TRUTH, slipped(SLIPS[1]), slipped(SLIPS[2]), slipped(SLIPS[5])]
    data = [{"question": f"Document {n}", "answer": TRUTH} for n in range(4)]
    model = ScriptedModel(lambda request: json.dumps(replies[int(request.prompt[-1])]))
    found = compare_sync(data, ["single"], schema=Invoice, models=model)
    (arm,) = found.arms
    assert (arm.score, arm.wrong, arm.undecided) == (0.25, 2, 1)
    assert (arm.fields["vendor"], arm.fields["address.city"]) == (1, 0.75)
    assert arm.fields["items[].price"] == pytest.approx(11 / 12)
    assert "not graded: currency, summary" in str(found)
    how = {"schema": Invoice, "models": model}
    found = compare_sync(data, ["single"], grader="fields:vendor,address", **how)
    assert (found.arms[0].score, found.arms[0].wrong) == (pytest.approx(11 / 12), 1)
    with pytest.raises(UsageError, match="No gold answer has the field 'currency'"):
        compare_sync(data, ["single"], grader="fields:currency", **how)
    with pytest.raises(UsageError, match=r"field 'address\.town', which the schema lacks"):
        compare_sync([{"question": "?", "answer": {"address": {"town": "x"}}}], ["single"], **how)


def test_a_field_that_other_golds_have_must_not_be_made_up():
    golds = [{"vendor": "Acme"}, {"vendor": "Acme", "currency": "USD"}]
    data = [{"question": str(n), "answer": json.dumps(each)} for n, each in enumerate(golds)]
    model = ScriptedModel(json.dumps(slipped(SLIPS[6])))
    found = compare_sync(data, ["single"], schema=Invoice, models=model)
    assert [each.answers[0].score for each in found.questions] == [0, 1]


def sums(count):
    return [
        {"question": f"Sum {n}", "answer": {"a": n, "b": 1, "total": n + 1}} for n in range(count)
    ]


def one_field_wrong(fields=("a", "b", "total")):
    """No sample is right, and each errs in its own way."""

    def reply(request):
        n, turn = int(request.prompt.split()[-1]), len(model.requests)
        turns[n] = turns.get(n, -1) + 1
        return json.dumps({"a": n, "b": 1, "total": n + 1, fields[turns[n] % len(fields)]: -turn})

    model, turns = ScriptedModel(reply), {}
    return model


def test_a_policy_votes_by_field_as_its_tuning_did():
    model = one_field_wrong()
    found = tune_sync(sums(30), schema=Sum, models=model, max_error=0.2, samples=6)
    assert (found.measured.wrong, found.measured.coverage, found.baselines[0].accuracy) == (0, 1, 0)
    found.policy.save("p.toml")
    outcome = solve_sync("Sum 70", policy="p.toml", models=model)
    assert (outcome.value, outcome.calibrated) == ({"a": 70, "b": 1, "total": 71}, True)
    assert (outcome.usage.calls, outcome.fields.keys()) == (
        found.measured.calls,
        {"a", "b", "total"},
    )
    assert solve_sync("Sum 71", policy=found.policy).value == Sum(a=71, b=1, total=72)


def test_a_promise_can_be_about_fields():
    how = {"schema": Sum, "models": one_field_wrong(["b"]), "min_accuracy": 0.4, "samples": 2}
    assert not tune_sync(sums(60), **how).certified
    says = tune_sync(sums(60), **how, grader="fields").summary
    assert "67% of the fields of such records right; at least 40%, with 90% confidence" in says


def test_a_policy_needs_the_rules_that_it_was_tuned_with():
    how = {"models": ScriptedModel(lambda it: json.dumps(sums(99)[int(it.prompt[-2:])]["answer"]))}
    tune_sync(sums(30), schema=CheckedSum, max_error=0.2, **how).policy.save("p.toml")
    assert solve_sync("Sum 70", policy="p.toml", schema=CheckedSum, **how).calibrated
    with pytest.raises(UsageError, match="tuned with the class of its schema"):
        solve_sync("Sum 70", policy="p.toml", **how)
    tune_sync(sums(30), schema=Sum, verifier=bool, max_error=0.2, **how).policy.save("p.toml")
    with pytest.raises(UsageError, match="tuned with a check"):
        solve_sync("Sum 70", policy="p.toml", **how)


@pytest.mark.parametrize(
    ("reply", "right", "undecided"),
    [
        ('Not {"a": 2}, then.\nAnswer: {"a": 1.0}', 1, False),
        ('Answer: {"a": 1, "b": 2}', 0, False),
        ("Answer: a is one", 0, True),
    ],
)
def test_a_gold_record_needs_no_schema(reply, right, undecided):
    data = [{"question": "?", "answer": {"a": 1}}]
    (graded,) = compare_sync(data, ["single"], models=ScriptedModel(reply)).questions[0].answers
    assert (graded.score, graded.undecided) == (right, undecided)


def test_an_edited_validator_is_noticed_on_a_resume():
    def schema(most):
        return Annotated[int, AfterValidator(lambda n: n if n <= most else int("too many"))]

    data, how = [{"question": "?", "answer": 7}], {"models": ScriptedModel("7")}
    first = compare_sync(data, ["single"], schema=schema(9), **how)
    again = compare_sync(data, ["single"], schema=schema(5), resume_run_id=first.run_id, **how)
    assert (first.arms[0].score, again.arms[0].score, again.usage.calls) == (1, 0, 1)
    solved = solve_sync("?", strategy="single", schema=schema(5), **how)
    again = solve_sync("?", strategy="single", schema=schema(9), resume_run_id=solved.run_id, **how)
    assert (solved.status, again.status, again.value) == ("failed", "verified", 7)


def line(name):
    return {"name": name, "quantity": 1, "price": ord(name), "currency": "USD"}


@pytest.mark.parametrize("seed", range(100))
def test_a_list_has_just_the_items_that_most_samples_have_however_alike_they_are(seed):
    chance, samples = random.Random(seed), []
    for junk in "vwxyz":
        names = [each for each in "abcd" if chance.random() < 0.8]
        samples.append(names + [junk] * (chance.random() < 0.4))
    most = [each for each in "abcd" if sum(each in it for it in samples) > 2]
    if len(set(map(len, samples))) > 1:
        assert merged([list(map(line, each)) for each in samples], ANY) == list(map(line, most))


def test_a_list_is_not_confident_if_most_samples_have_more():
    outcome = voted([["a", "b"], ["a", "c", "d"], ["a", "e"], ["a"]], list[str])
    assert (outcome.value, outcome.confidence) == (["a"], 0.25)


class Payment(BaseModel, populate_by_name=True):
    country: Annotated[str, AfterValidator(lambda it: it.replace("UK", "GB"))]
    paid: bool = Field(alias="isPaid")
    amount: Decimal
    unit: Literal["mW", "MW"] = "mW"
    tags: list[str] = Field(default_factory=list)
    id: UUID = Field(default_factory=uuid4)
    pin: SecretStr = Field("0", exclude=True)


PAYMENT = {"country": "GB", "isPaid": True, "amount": 12.5, "unit": "mW", "tags": [], "pin": "0"}


def test_votes_and_grades_are_of_the_validated_value():
    spelled = [
        {"country": "UK", "paid": "yes", "amount": "12.50"},
        {"country": "GB", "isPaid": 1, "amount": 12.5},
        {"country": "UK", "isPaid": True, "amount": "12.5", "tags": []},
    ]
    other = {"country": "FR", "isPaid": False, "amount": "99.00", "tags": ["a"], "unit": "MW"}
    outcome = voted([other | {"pin": "1"}] * 2 + spelled, Payment)
    assert (outcome.value.amount, outcome.fields) == (12.5, dict.fromkeys(PAYMENT, 0.6))
    for gold in (PAYMENT, PAYMENT | {"country": "UK", "isPaid": "yes"}):
        for reply, score in [(spelled[0], 1), (spelled[0] | {"unit": "MW"}, 0)]:
            how = {"schema": Payment, "models": ScriptedModel(json.dumps(reply))}
            found = compare_sync([{"question": "?", "answer": gold}], ["single"], **how)
            assert found.arms[0].score == score


def test_a_validator_is_not_applied_twice_to_a_merged_record():
    class Price(BaseModel):
        cents: Annotated[int, AfterValidator(lambda it: it * 100)]
        a: int
        b: int

    samples = [{"cents": 2, "a": a, "b": b} for a, b in [(1, 0), (0, 1), (1, 2), (2, 1)]]
    assert voted(samples, Price).value.cents == 200


@pytest.mark.parametrize("gold", [{"a": "$12"}, {"a": "1,200"}, {"a": [1]}, {"state": "Done"}])
def test_a_gold_value_that_no_answer_could_have_is_refused(gold):
    schema = {"properties": {"a": {"type": "number"}, "state": {"enum": ["open", "closed"]}}}
    how = {"schema": schema, "models": ScriptedModel([])}
    with pytest.raises(UsageError, match="which the schema rules out"):
        compare_sync([{"question": "?", "answer": gold}], ["single"], **how)


def test_each_item_too_many_costs_its_fields():
    found = graded_fields([line(each) for each in "axy"], [line("a")], ANY, set())
    assert (sum(found.values()), len(found)) == (4, 13)


def test_grades_number_items_as_the_answer_does():
    found = graded_fields([line("x"), line("a"), line("b")], [line("a"), line("b")], ANY, set())
    assert [found[f"[{at}].name"] for at in range(3)] == [False, True, True]
