"""The embedded model against plain batched `generate`, on 32 requests of mixed length.

python benchmarks/embedded_speed.py GSM8K_TRAIN.jsonl sanitized-mbpp.json [MODEL]

Both decode greedily with the same cap. A useful token is one of a reply, padding apart.
Each has a process of its own, and loading is not timed.
"""

import asyncio
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from assay import Message, Request
from assay.providers.local import int8
from assay.providers.local.model import LocalModel
from assay.providers.local.weights import _dtype

CAP = 320


def prompts_from(gsm8k, mbpp):
    """From the training parts of both sets, in turn."""
    sums = [json.loads(line)["question"] for line in Path(gsm8k).read_text().splitlines()[:16]]
    code = [each["prompt"] for each in json.loads(Path(mbpp).read_text()) if each["task_id"] > 600]
    return [prompt for pair in zip(sums, code[:16], strict=True) for prompt in pair]


def apart(side, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(side, *arguments).result()


def embedded(name, prompts):
    return asyncio.run(all_at_once(name, prompts))


async def all_at_once(name, prompts):
    model = LocalModel(name)
    requests = [Request((Message("user", each),), max_tokens=CAP) for each in prompts]
    await model.input_bound(requests[0])
    started = time.perf_counter()
    replies = await asyncio.gather(*map(model.complete, requests))
    return [reply.tokens.output for reply in replies], time.perf_counter() - started


@torch.inference_mode()
def plain(name, prompts):
    """Also how often 8-bit weights choose the same next token, along these replies."""
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=_dtype(torch.device("cpu")))
    chats = [[{"role": "user", "content": each}] for each in prompts]
    batch = tokenizer.apply_chat_template(
        chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
    )
    started = time.perf_counter()
    written = model.generate(**batch, max_new_tokens=CAP, do_sample=False)
    seconds = time.perf_counter() - started

    int8.quantise(model)
    lengths, same = [], 0
    for row, mask in zip(written.tolist(), batch["attention_mask"], strict=True):
        prompt, reply = row[len(mask) - int(mask.sum()) : len(mask)], row[len(mask) :]
        if tokenizer.eos_token_id in reply:
            reply = reply[: reply.index(tokenizer.eos_token_id) + 1]
        logits = model(torch.tensor([prompt + reply[:-1]]), logits_to_keep=len(reply)).logits
        same += int((logits[0].argmax(-1) == torch.tensor(reply)).sum())
        lengths.append(len(reply))
    return lengths, seconds, same / sum(lengths)


def main(gsm8k, mbpp, name="HuggingFaceTB/SmolLM2-1.7B-Instruct"):
    prompts = prompts_from(gsm8k, mbpp)
    lengths, seconds, agreement = apart(plain, name, prompts)
    baseline = sum(lengths) / seconds

    def report(title, lengths, seconds):
        rate, spread = sum(lengths) / seconds, f"{min(lengths)} to {max(lengths)} a reply"
        took = f"{sum(lengths)} tokens ({spread}) in {seconds:.0f} s"
        print(f"{title}: {took}, {rate:.1f} a second, {rate / baseline:.2f}x", flush=True)

    report(f"generate, {_dtype(torch.device('cpu'))}", lengths, seconds)
    report("embedded, 8 bits", *apart(embedded, name, prompts))
    print(f"8-bit weights choose the same next token {agreement:.1%} of the time")


if __name__ == "__main__":
    main(*sys.argv[1:])
