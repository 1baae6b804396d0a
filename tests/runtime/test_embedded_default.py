"""Which model answers when none is named. Scripted ones stand in for the embedded models."""

import pytest
from quiz import questions

from assay import Workflow, agent, compare, solve
from assay.runtime.embedded import META_KEY, announce
from assay.store.database import open_database
from assay.store.runs import meta_of
from assay.store.tables import runs
from assay.testing import ScriptedModel

OLD, NEW = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct", "local:HuggingFaceTB/SmolLM3-3B"


@pytest.fixture
def asked(monkeypatch):
    """The name of the model that each request went to."""
    names = []

    def opened(provider, name, settings):
        model = ScriptedModel(lambda _: names.append(model.name) or "Answer: 1")
        model.name = model._origin = f"{provider}:{name}"
        return model

    monkeypatch.setattr("assay.runtime.models._open", opened)
    announce.cache_clear()
    return names


async def workflow(size, run_id):
    async def script():
        return [await agent(f"q{n}") for n in range(size)]

    await (run := Workflow(script, resume_run_id=run_id)).run()
    return run.run_id


async def vote(size, run_id):
    return (await solve("q", strategy=f"vote:n={size},stop=fixed", resume_run_id=run_id)).run_id


async def comparison(size, run_id):
    return (await compare(questions(size), ["single"], resume_run_id=run_id)).run_id


@pytest.mark.parametrize("start", [workflow, vote, comparison])
async def test_a_run_of_an_earlier_release_keeps_its_model(start, asked, store, capsys):
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr("assay.runtime.embedded.EMBEDDED", OLD)
        run_id = await start(2, None)
    announce.cache_clear()
    with open_database(str(store)) as database:
        meta = meta_of(database, run_id)
        del meta[META_KEY]
        with database.transaction(write=True) as connection:
            connection.execute(runs.update().where(runs.c.id == run_id).values(meta=meta))
    for size in (3, 4):
        await start(size, run_id)
    assert asked == [OLD] * 4
    assert "with which this run began" in capsys.readouterr().err


@pytest.mark.parametrize("start", [workflow, vote, comparison])
async def test_a_new_run_has_the_default_and_keeps_it(start, asked):
    await start(3, await start(2, None))
    assert asked == [NEW] * 3


async def test_a_model_that_is_named_beats_the_stored_one(asked, monkeypatch):
    run_id = await workflow(1, None)
    monkeypatch.setenv("DEFAULT_MODEL_CONFIG", "local:mine")
    await workflow(1, run_id)
    assert asked == [NEW, "local:mine"]
