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
            # A recipe of version 1 has its options at the top. Later ones list those that were set.
            held = setup["recipe"].get("options", setup["recipe"])
            assert here.options.kind in (held.get("kind", "general"), "math")
            assert here.options.seed == held.get("seed")
            is_a_check = setup["recipe"].get("schema_is_a_check", True)
            check = here.options.verifier if is_a_check else here.options.schema
            assert bool(check) == bool(setup["recipe"]["schemas"])
