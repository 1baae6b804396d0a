"""Tiny random models with SmolLM2's tokenizer, and a way to make a model write given replies."""

from contextlib import contextmanager
from functools import cache

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TAGS = "<think>", "</think>", "<tool_call>", "</tool_call>", "<code>"
BEFORE_A_REPLY = "", "<think>", "<think>\n\n</think>"
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
# As SmolLM3's does, it tells the date, thinks by default, and explains calls but writes none.
THINKER = """<|im_start|>system
Today is {{ strftime_now("%d %B %Y") }}.
{% if tools %}{{ tools | tojson }} Call one so:
<tool_call>{"name": <name>, "arguments": <object>}</tool_call>{% endif %}<|im_end|>
{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}<|im_end|>
{% endfor %}<|im_start|>assistant
{% if enable_thinking is false %}<think>

</think>
{% endif %}"""


def tiny_model(
    folder, kind="LlamaConfig", template=None, tags=(), special=False, generation=None, **options
):
    """Saves one in `folder`, and returns its name. Any slip in computing it changes its output."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(
        SOURCE, clean_up_tokenization_spaces=True
    )
    tokenizer.chat_template = template or tokenizer.chat_template
    tokenizer.add_tokens(list(tags), special_tokens=special)
    tokenizer.save_pretrained(folder)
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2, "vocab_size": len(tokenizer)}
    config = getattr(transformers, kind)(
        **SIZES | HEADS | ids | {"initializer_range": 0.5} | options
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.generation_config.update(**generation or {})
    model.save_pretrained(folder)
    return f"local:{folder}"


@cache
def tokenizer_of(model):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(model.removeprefix("local:"))


def prompt_tokens(tokenizer, prompt):
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]


@contextmanager
def steered(model, *replies, on_token=lambda count: None):
    """Makes requests, sent one by one, all but sure to start with `replies`. Yields their prompts.

    A token that a grammar bars is passed over, and the model is pushed toward the next.
    """
    import torch

    tokenizer, prompts, read = tokenizer_of(model), [], []
    waiting, wanted, start = list(replies), [], 0

    def steer(module, _, inputs, output):
        nonlocal wanted, start
        if not hasattr(module, "lm_head"):
            return
        places, new = inputs["position_ids"][0].tolist(), inputs["input_ids"][0].tolist()
        read[:] = inputs["pasts"][0].tokens + new
        text = tokenizer.decode(read, clean_up_tokenization_spaces=False)
        turn = text.rpartition("<|im_start|>assistant")[2].strip()
        is_guess = len(inputs["logits_to_keep"]) > 1
        has_begun = read[start:] == wanted[:1] == tokenizer.encode("<think>")
        if waiting and not is_guess and not has_begun and turn in BEFORE_A_REPLY:
            prompts.append(text)
            wanted, start = tokenizer.encode(waiting.pop(0)), len(read)
        for logits, at in zip(output.logits[0], inputs["logits_to_keep"], strict=True):
            if 0 <= (count := places[at] + 1 - start) < len(wanted):
                on_token(count)
                logits[wanted[count]] += 1000

    with torch.nn.modules.module.register_module_forward_hook(steer, with_kwargs=True):
        yield prompts


VISION_SOURCE = "HuggingFaceTB/SmolVLM-256M-Instruct"
EYES = SIZES | {"num_attention_heads": 4, "image_size": 32, "patch_size": 8}
# As LLaVA's does, it leaves out system messages, and content that is not a list of parts.
PARTS_ONLY = """{% for m in messages if m.role != "system" %}{{ m.role }}: \
{% for part in m.content %}{{ PICTURE if part.type == "image" else part.text }}{% endfor %}
{% endfor %}assistant
"""


def tiny_vision_model(folder, kind):
    """Saves a random Idefics3, Llava or Gemma3 with SmolVLM's tokenizer, and returns its name."""
    import torch
    import transformers

    markers = {"image_token": "<image>", "boi_token": "<boi>", "eoi_token": "<eoi>"}
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        VISION_SOURCE, extra_special_tokens=markers
    )
    square, options = {"height": 32, "width": 32}, {"initializer_range": 0.5}
    text = SIZES | HEADS | options | {"vocab_size": len(tokenizer), "max_position_embeddings": 512}
    text |= {"bos_token_id": 1, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": 2}
    parts = {"text_config": text | {"head_dim": 8}, "vision_config": EYES | options, **options}
    if kind == "Idefics3":
        eyes = transformers.Idefics3ImageProcessorPil(
            size={"longest_edge": 64}, max_image_size={"longest_edge": 32}
        )
        processor = transformers.Idefics3Processor(eyes, tokenizer, 4, tokenizer.chat_template)
        config = transformers.Idefics3Config(
            **parts, image_token_id=tokenizer.image_token_id, pad_token_id=2
        )
    elif kind == "Llava":
        eyes = transformers.LlavaImageProcessorPil(size=square, crop_size=square)
        template = PARTS_ONLY.replace("PICTURE", '"<image>"')
        processor = transformers.LlavaProcessor(
            eyes, tokenizer, 8, "default", template, num_additional_image_tokens=1
        )
        config = transformers.LlavaConfig(**parts, image_token_index=tokenizer.image_token_id)
    else:
        eyes = transformers.Gemma3ImageProcessorPil(size=square)
        template = PARTS_ONLY.replace("PICTURE", '"<boi>"')
        processor = transformers.Gemma3Processor(eyes, tokenizer, template, 4)
        parts["text_config"] |= {"sliding_window": 8, "tie_word_embeddings": False}
        config = transformers.Gemma3Config(
            **parts,
            mm_tokens_per_image=4,
            image_token_index=tokenizer.image_token_id,
            tie_word_embeddings=False,
        )
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    for name, weight in model.named_parameters():
        if "mm_input_projection" in name:  # Gemma's starts at zero, which would hide the picture
            torch.nn.init.normal_(weight)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return f"local:{folder}"
