"""What is said of costs, and how money is printed."""

import math
import re
from itertools import combinations

import pytest
from quiz import knowing, number_in, questions

from assay import Arm, Price, agent, compare_sync
from assay.core.describe import cost
from assay.core.usage import Usage
from assay.jobs.estimate import Estimate
from assay.reporting.plot import LABEL_RADIUS, label_places
from assay.reporting.table import Table, laid_out, money
from assay.testing import ScriptedModel


@pytest.mark.parametrize(
    ("usd", "shown"),
    [
        (0, "$0.00"),
        (0.0000002, "$0.0000002"),
        (0.00002, "$0.000020"),
        (0.0105, "$0.0105"),
        (0.0148, "$0.0148"),
        (0.104, "$0.104"),
        (0.5, "$0.50"),
        (0.99999, "$1.00"),
        (1234.567, "$1,234.57"),
    ],
)
def test_money_keeps_three_figures_everywhere(usd, shown):
    assert money(usd) == cost(Usage(cost_usd=usd)) == shown
    assert str(Estimate(usd=(usd, usd))).endswith(f" {shown}")


def test_amounts_in_a_column_line_up():
    column = [0.0000983, 0.0005, None]
    assert [money(each, column) for each in column] == ["$0.0000983", "$0.0005000", "unknown"]


def two_models(wordy, terse):
    """At those prices. Both are always right."""

    def arm(name, words, price):
        def reply(request):
            return f"{'So. ' * words}\nAnswer: {number_in(request.prompt)}"

        price = None if price is None else Price(price, price)
        return Arm("single", name=name, models=ScriptedModel(reply, name=name, price=price))

    arms = [arm("wordy", 20, wordy), arm("terse", 0, terse)]
    return compare_sync(questions(2), arms, baselines=False)


@pytest.mark.parametrize(
    ("prices", "advice"),
    [
        ((1, 100), "Use wordy for now: it costs least "),
        ((0, 1), "Use wordy for now: it costs least "),
        ((0, 0), "Use terse for now: it uses the fewest tokens "),
        ((1, None), "Use terse for now: it uses the fewest tokens "),
    ],
)
def test_only_known_prices_show_what_costs_least(prices, advice):
    found = two_models(*prices)
    assert found.advice.startswith(advice)
    assert any("money of terse is unknown" in it for it in found.warnings) == (None in prices)


def test_a_function_that_made_no_call_is_not_shown_as_free():
    async def outside(task):
        return "Answer: 0"

    found = compare_sync(questions(2), [outside, "single"], models=knowing("m"))
    assert re.search(r"outside .* unknown", str(found))


def test_plain_sampling_is_at_the_same_cost_only_if_it_was_matched():
    async def elsewhere(task):
        await agent(task.question, model=knowing("dear", price=10**4))
        return f"Answer: {number_in(task.question)}"

    model = knowing("m", lambda n: False, guesses=1)
    found = compare_sync(questions(8), [elsewhere], models=model, verifier=lambda text: True)
    assert found.advice.startswith("Use elsewhere")
    assert "at the same cost" not in found.advice


def test_a_far_cheaper_arm_does_not_cost_zero_times_as_much():
    assert "0.0004x" in str(two_models(1000, 0.7))


def test_one_call_names_only_the_model_that_it_asks():
    found = compare_sync(questions(1), ["single"], models=[knowing("a"), knowing("b")])
    assert found.arms[0].models == ["a"]


def test_a_long_name_does_not_push_the_verdict_out_of_a_terminal():
    rows = [["x" * 90, "better"], ["short", "worse"]]
    assert laid_out(Table("Pairs", ["pair", "verdict"], rows)).splitlines()[2:] == [
        "  " + "x" * 90,
        "          better",
        "  short    worse",
    ]


def test_the_labels_of_many_equal_points_keep_apart():
    labels = label_places([(410, 16)] * 40)
    assert min(math.dist(*pair) for pair in combinations(labels, 2)) > 2 * LABEL_RADIUS
