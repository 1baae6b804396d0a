"""The embedded model, with the real SmolLM2-135M."""

import asyncio
import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import assay
from assay import Workflow, agent, parallel

pytestmark = [pytest.mark.embedded, pytest.mark.usefixtures("torch")]
SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL = f"local:{SOURCE}"


async def text_of(prompt, **options):
    try:
        return await agent(prompt, **options)
    except assay.RequestError as error:
        return error.text


def test_the_command_verifies_code_that_a_real_model_wrote(cli, tmp_path):
    (tmp_path / "test_add.py").write_text(
        "from solution import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
    )
    task = "Write a Python function add(a, b) that returns the sum of a and b."
    done = cli("solve", task, "--tests", "test_add.py", "--model", MODEL, "--seed", "1", "--json")
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    assert outcome["status"] == "verified"
    assert outcome["answer"].count("def add(") == 1
    assert outcome["usage"]["output_tokens"] > 5
    assert outcome["usage"]["cost_usd"] == 0


async def test_decoding_keeps_to_the_schema():
    class Pet(BaseModel):
        species: Literal["zebu", "quokka"]
        legs: int = Field(ge=11, le=13)

    run = Workflow(lambda: agent("Write a poem.", schema=Pet, max_attempts=1), model=MODEL)
    assert (await run.run()).legs in (11, 12, 13)


async def test_a_seed_repeats_a_sample_and_samples_differ():
    def sample(seed):
        script = lambda: text_of("Invent a name.", temperature=1.5, max_tokens=12, seed=seed)  # noqa: E731
        return Workflow(script, model=MODEL).run()

    assert await sample(1) == await sample(1) != await sample(2)


async def test_a_seeded_request_is_computed_the_same_whatever_came_before(torch):
    """Bit for bit, since the least difference in rounding can change a later token."""

    async def logits():
        seen = []

        def keep(module, inputs, output):
            if hasattr(output, "logits"):
                seen.append(output.logits.clone())

        script = lambda: text_of("Name a colour.", max_tokens=2, seed=1)  # noqa: E731
        with torch.nn.modules.module.register_module_forward_hook(keep):
            await Workflow(script, model=MODEL).run()
        return torch.cat(seen)

    assert torch.equal(await logits(), await logits())


async def test_a_token_budget_is_used_to_the_last_token():
    run = Workflow(
        lambda: agent("Write a long story."), model=MODEL, budget_total=60, budget_unit="tokens"
    )
    with pytest.raises(assay.BudgetExhausted):
        await run.run()
    assert run.usage.input_tokens + run.usage.output_tokens == 60


async def test_a_prompt_past_the_context_names_both_sizes():
    with pytest.raises(assay.PromptTooLong, match=r"has 9,0\d\d tokens.*8,192"):
        await Workflow(lambda: agent("word " * 9000), model=MODEL).run()


async def test_a_missing_folder_is_named():
    with pytest.raises(assay.ProviderError, match="no folder"):
        await Workflow(lambda: agent("q"), model="local:./nothing").run()


SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
ARCHITECTURES = {
    "full attention": ("LlamaConfig", {}, True),
    "sliding window": ("MistralConfig", {"sliding_window": 8}, True),
    "recurrent": ("Lfm2Config", {"layer_types": ["conv", "full_attention"]}, False),
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
async def test_rows_that_join_and_leave_a_batch_write_what_generate_writes(
    architecture, tmp_path, monkeypatch, torch, transformers
):
    """A tiny random model, so that any slip in masks or positions changes its output."""
    # A plain processor gets float32, where rounding does not depend on the batch enough to show.
    monkeypatch.setenv("ASSAY_LOCAL_INT8", "false")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    name, options, shares = ARCHITECTURES[architecture]
    config = getattr(transformers, name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SOURCE)
    torch.manual_seed(0)
    settings = config(vocab_size=len(tokenizer), initializer_range=0.5, **SMALL, **HEADS, **options)
    reference = transformers.AutoModelForCausalLM.from_config(settings).eval()
    reference.save_pretrained(tmp_path / "tiny")
    tokenizer.save_pretrained(tmp_path / "tiny")
    requests = [("one " * 30, 12), ("two", 40), ("three " * 9, 5), ("four " * 600, 25)]
    requests += [("one " * 30, 7), ("one " * 30 + "more", 9)]

    def generate(prompt, cap):
        messages = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        output = reference.generate(**inputs, max_new_tokens=cap, do_sample=False)
        return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    expected = [generate(*request) for request in requests]
    widths, read = [], []

    def count_rows(module, inputs):
        if isinstance(module, torch.nn.Embedding):
            read.append(inputs[0].numel())
        elif getattr(module, "out_features", 0) == len(tokenizer):
            widths.append(inputs[0].shape[1])

    async def ask(index, prompt, cap):
        while len(widths) < 3 * index:  # join a batch that is under way
            await asyncio.sleep(0.001)
        return await text_of(prompt, max_tokens=cap)

    def script():
        return parallel(lambda i=i, r=r: ask(i, *r) for i, r in enumerate(requests))

    with torch.nn.modules.module.register_module_forward_pre_hook(count_rows):
        run = Workflow(script, model=f"local:{tmp_path / 'tiny'}")
        assert await run.run() == expected
    assert (max(widths) > 1) == shares
    assert (sum(read) < run.usage.input_tokens + run.usage.output_tokens - 120) == shares


def test_8_bit_layers_stay_close_despite_a_huge_activation_and_ignore_their_batch(torch):
    from assay.providers.local import int8

    if not int8.is_available():
        pytest.skip("this processor has no 8-bit kernels")
    torch.manual_seed(0)
    exact, inputs = torch.nn.Linear(384, 64), torch.randn(1, 5, 384)
    exact.weight.data[:, 7], inputs[0, :, 7] = 0, 60
    inputs[0, 4] *= 1000
    small = int8.Int8Linear(exact)
    errors = (small(inputs) - exact(inputs)).norm(dim=-1) / exact(inputs).norm(dim=-1)
    assert errors.max() < 0.06
    assert torch.allclose(small(inputs)[:, :1], small(inputs[:, :1]), atol=0.01)
