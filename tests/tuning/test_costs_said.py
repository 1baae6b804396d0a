"""A tuning speaks of money only where it knows the prices."""

import pytest
from quiz import PARITY, knowing, labelled, number_in, questions, rating

from assay import tune


@pytest.mark.parametrize(("price", "unit"), [(1, "cost"), (None, "tokens")])
async def test_without_prices_it_speaks_of_tokens(price, unit):
    model = rating("m", price=price)
    found = await tune(labelled(60), models=model, labels=PARITY, samples=1, max_error=0.3)
    assert f"The frontier of coverage against {unit}" in str(found)
    assert ("cost" in found.choice, "tokens" in found.choice) == (bool(price), not price)


async def test_the_figures_of_a_call_that_is_too_dear_are_those_of_one_model():
    models = [knowing("dear", price=90), knowing("cheap", price=3)]
    found = await tune(questions(40), models=models, samples=1, mean_usd=1e-9)
    assert "The nearest, one call to cheap, takes about" in found.summary


async def test_a_function_that_made_no_call_has_an_unknown_cost():
    async def outside(task):
        return f"Answer: {number_in(task.question)}"

    how = {"models": knowing("m"), "samples": 1, "max_error": 0.3, "strategies": [outside]}
    found = await tune(questions(30), **how)
    assert any("outside, so its cost is unknown" in each for each in found.warnings)
