"""A worker understands what a released command tells it."""

import json
from pathlib import Path

import pytest
from released import records, scenarios, surroundings

from assay.cluster.order import JobBrief, WorkOrder
from assay.recipes.config import load_config
from assay.recipes.workers import WorkerRecipe


@pytest.mark.parametrize("release", records.RELEASES, ids=lambda folder: folder.name)
def test_a_brief_and_an_order_give_the_options_that_they_held(release):
    scenarios.write_files(release)
    text = (release / "orders.json").read_text().replace(str(surroundings.FOLDER), str(Path.cwd()))
    with surroundings.model_server():
        for posted in json.loads(text).values():
            setup = JobBrief.model_validate(posted["brief"]).setup
            here = WorkerRecipe.model_validate(setup).environment(load_config())
            order = WorkOrder.model_validate(posted["order"])
            assert here.find_strategy(order.strategy).name in order.strategy
            assert here.options.kind in (setup["recipe"]["kind"], "math")
            assert here.options.seed == setup["recipe"]["seed"]
            assert bool(here.options.verifier) == bool(setup["recipe"]["schemas"])
