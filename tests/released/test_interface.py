"""A later release may add to the interface of an earlier one, and never takes from it."""

import asyncio
from pathlib import Path

import pytest
from released import interface, records, surroundings
from released.surroundings import command

import assay

# These two only ever grow.
SETTINGS_FILE = """
model = "lab:small"
generator = "lab:small"
judge = "lab:large"
store = "runs.db"
strategy = "vote:n=3"
criteria = "low upkeep"
entailment = "none"
tools = ["read"]
memory = "frozen"
namespace = "shop"
embedder = "none"
local_int8 = false
concurrency = 4
request_timeout = 30
retries = 1
disable_thinking = true
context_cache = true
context_cache_min_tokens = 2000
worker_timeout = 60
budget = { calls = 10, tokens = 5000, usd = 0.25 }
sandbox = { timeout = 30, memory_mb = 1024, bubblewrap = false }
prompts = { "vote.ending" = "End on Answer:" }
prices."lab:small" = { input = 0.5, output = 1.5, cached = 0.1 }

[endpoints.lab]
url = "http://models.invalid/v1"
api = "openai"
key_variable = "LAB_KEY"
concurrency = 2
requests_per_minute = 60
tokens_per_minute = 90000
prices.large = { input = 5, output = 15 }

[mcp.shop]
command = ["python", "shop.py"]
only = ["stock"]
prefix = "shop_"
env = { REGION = "north" }
timeout = 10

[mcp.remote]
url = "http://tools.invalid/mcp"
key_variable = "TOOLS_KEY"

[experts.pharmacist]
looks_for = "doses"
returns = { risks = "list" }
listens = true
model = "lab:large"
"""
CHECKED_VARIABLES = [
    *("ASSAY_MEMORY", "ASSAY_LOCAL_INT8", "ASSAY_CONCURRENCY", "ASSAY_REQUEST_TIMEOUT"),
    *("ASSAY_RETRIES", "ASSAY_DISABLE_THINKING", "ASSAY_CONTEXT_CACHE"),
    *("ASSAY_CONTEXT_CACHE_MIN_TOKENS", "ASSAY_WORKER_TIMEOUT"),
]


def snapshots(part):
    return {each.name: records.read(each / "interface.json")[part] for each in records.RELEASES}


@pytest.mark.parametrize("part", interface.PARTS)
def test_all_that_was_released_is_still_there(part):
    now = records.as_json(interface.PARTS[part]())
    lost = [
        line for it in snapshots(part).items() for line in records.differences(it[1], now, it[0])
    ]
    assert not lost, "\n".join(lost)


def test_no_call_needs_an_argument_that_it_did_not_need():
    now = interface.required_parameters()
    for released in snapshots("required").values():
        new = {name: {*now.get(name, "").split()} - {*it.split()} for name, it in released.items()}
        assert {name: needed for name, needed in new.items() if needed} == {}


def test_every_released_key_of_the_settings_file_is_accepted():
    Path("assay.toml").write_text(SETTINGS_FILE)
    done = command("runs", "list")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("variable", CHECKED_VARIABLES)
def test_a_released_variable_is_still_read(variable, monkeypatch):
    monkeypatch.setenv(variable, "nonsense")
    done = command("runs", "list")
    assert done.returncode == 2
    assert variable in done.stderr


def test_the_released_variables_still_name_the_models_and_the_memory(monkeypatch):
    monkeypatch.setenv("GENERATOR_MODEL_CONFIG", "openai:writer")
    monkeypatch.setenv("JUDGE_MODEL_CONFIG", "openai:critic")
    monkeypatch.setenv("ASSAY_NAMESPACE", "shop")
    with surroundings.model_server() as server:
        outcome = assay.solve_sync("Rent or buy?", strategy="best-of:n=2", seed=1)
    assert {each["model"] for each in server.requests} == {"writer", "critic"}
    assert asyncio.run(assay.feedback(outcome.run_id, correct=True)).namespace == "shop"
