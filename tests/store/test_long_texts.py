import json
import random
import subprocess
import threading
import tracemalloc
from pathlib import Path

import launch
import pytest
import sqlalchemy as sa
from released import dump, records

from assay import StoreError, Workflow, agent, solve, solve_many
from assay.store import runs, tables
from assay.store.chunks import compressed, cut, joined
from assay.store.database import open_database
from assay.store.deleting import delete_run
from assay.store.full_disk import size_of_file
from assay.store.shrinking import size_of_tables
from assay.testing import ScriptedModel


def noise(size, seed=0):
    """Text that hardly compresses, so that only keeping it once can make a store small."""
    letters = [chr(code) for code in range(40, 123) if chr(code) not in "\\"]
    return "".join(random.Random(seed).choices(letters, k=size))


def size_of(location):
    if "://" not in location:
        return size_of_file(Path(location))
    with open_database(location) as database, database.transaction() as connection:
        return size_of_tables(connection)


def chunks_in(location):
    with open_database(location) as database, database.transaction() as connection:
        return connection.scalars(sa.select(tables.chunks.c.data)).all()


def asked(prompt, reply="ok"):
    run = Workflow(lambda: agent(prompt), model=ScriptedModel([reply]))
    run.run_sync()
    return run.run_id


def prompts_of(location, run_id):
    with open_database(location) as database:
        steps = runs.run_steps(database, run_id)
    return [each.input["messages"][-1]["content"] for each in steps if each.kind == "model"]


@pytest.mark.parametrize(
    "text",
    ["", "a" * 50_000, "答案 🙂\0" * 9000, noise(50_000)],
    ids=["none", "one", "wide", "any"],
)
def test_chunks_join_to_the_text(text):
    reference, chunks = cut(text)
    assert joined(reference, {name: compressed(it) for name, it in chunks.items()}) == text


def test_a_passage_is_cut_alike_wherever_it_stands():
    passage = noise(200_000)
    one, other = cut(f"{passage} The end.")[1], cut(noise(777, 1) + passage)[1]
    assert sum(len(other[each]) for each in other.keys() - one.keys()) < 15_000


def test_a_large_prompt_that_is_voted_on_is_stored_once(server, cli, location):
    server.respond = lambda body: "Answer: 4"
    prompt = noise(1_000_000)
    vote = "--type", "math", "--strategy", "vote:n=24,stop=fixed", "--model", "openai:test"
    run_id = json.loads(cli("solve", "-", *vote, "--json", stdin=prompt.encode()).stdout)["run_id"]
    assert size_of(location) < 3_000_000
    assert [prompt in each for each in prompts_of(location, run_id)] == [True] * 24
    assert cli("runs", "resume", run_id).returncode == 0  # from its recipe
    assert len(server.requests) == 24


async def test_the_rows_of_a_batch_share_a_long_template(location):
    rows = [{"ticket": f"number {number}"} for number in range(30)]
    template = noise(50_000) + " {ticket} " + noise(50_000, 1)
    await solve_many(rows, prompt=template, models=[ScriptedModel("ok")], strategy="single")
    assert size_of(location) < 2_000_000  # the prompts alone are 3 MB


async def test_a_reply_is_shared_with_its_outcome_and_with_the_prompt_that_quotes_it(location):
    reply = noise(100_000)
    outcome = await solve("q", strategy="single", models=[ScriptedModel([reply])])
    asked(f"Is this right? {reply}")
    assert sum(map(len, chunks_in(location))) < 130_000
    with open_database(location) as database:
        assert runs.find_run(database, outcome.run_id).result["answer"] == reply


def test_a_key_is_masked_before_a_text_is_cut(location, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdefghij")
    run_id = asked(prompt := key.join(noise(30, seed) for seed in range(2000)))
    assert prompts_of(location, run_id) == [prompt.replace(key, "[key]")]


def test_a_text_goes_with_the_last_run_that_uses_it(location):
    text = noise(30_000)
    first, second = asked(text), asked(f"{text} Why?")
    with open_database(location) as database:
        delete_run(database, first)
        assert prompts_of(location, second) == [f"{text} Why?"]
        delete_run(database, second)
    assert chunks_in(location) == []


def test_a_text_is_not_freed_under_a_run_that_is_taking_it_up(location):
    text, faults = noise(30_000), []

    def churn():
        try:
            for _ in range(12):
                run_id = asked(text)
                assert prompts_of(location, run_id) == [text]
                with open_database(location) as database:
                    delete_run(database, run_id)
        except Exception as error:
            faults.append(error)

    threads = [threading.Thread(target=churn) for _ in range(3)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert (faults, chunks_in(location)) == ([], [])


def test_a_missing_chunk_is_an_error_and_not_a_shorter_text(location):
    run_id = asked(noise(30_000))
    with open_database(location) as database, database.transaction(write=True) as connection:
        one = connection.scalar(sa.select(tables.chunks.c.digest).limit(1))
        connection.execute(tables.chunks.delete().where(tables.chunks.c.digest == one))
    with pytest.raises(StoreError, match="missing from the store"):
        prompts_of(location, run_id)


def old_store(location, prompt, times):
    """The first release's store, in which that many requests had this prompt. Gives their runs."""
    dump.load(records.RELEASES[0], location)
    steps = sa.table("assay_steps", *map(sa.column, ("run_id", "seq", "kind", "input")))
    request = json.dumps({"messages": [{"role": "user", "content": prompt}]})
    with dump.connected(location) as connection:
        query = sa.select(steps.c.run_id, steps.c.seq).where(steps.c.kind == "model").limit(times)
        for run_id, seq in (found := connection.execute(query).all()):
            this = steps.c.run_id == run_id, steps.c.seq == seq
            connection.execute(steps.update().where(*this).values(input=request))
    return {run_id for run_id, _ in found}


MIGRATION = """
import os, signal, sys, sqlalchemy as sa
from assay.store.database import open_database
left = [10]

def count(connection, cursor, statement, *_):
    left[0] -= statement.startswith("UPDATE assay_steps")
    if not left[0]:
        print(flush=True)
        signal.pause()

sa.event.listen(sa.Engine, "after_cursor_execute", count)
with open_database(os.environ["ASSAY_STORE"]) as database, database.transaction():
    pass
"""


def test_an_old_store_gives_up_its_repeated_text_even_after_a_kill_half_way(location):
    prompt = noise(400_000)
    run_ids = old_store(location, prompt, 40)
    with launch.python("-c", MIGRATION, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == "\n"
        process.kill()
    with open_database(location) as database:
        assert database.format() < "0005"
        import alembic.command  # noqa: F401  (not the migration's memory)

        tracemalloc.start()
        with database.transaction():
            peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 10_000_000  # the texts are 16 MB
    assert sum(prompts_of(location, each).count(prompt) for each in run_ids) == 40
    assert sum(map(len, chunks_in(location))) < 700_000
    assert "://" in location or size_of(location) < 5_000_000
