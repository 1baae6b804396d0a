"""Numbered questions, and scripted models that are right on the ones that they know."""

import math
import random
import re
import zlib
from dataclasses import replace

from assay import Price, Reply, TokenLogprob, Tokens
from assay.testing import ScriptedModel

PARITY = ["even", "odd"]


def questions(count, start=0):
    return [{"question": f"Item {n}?", "answer": n} for n in range(start, start + count)]


def number_in(prompt):
    return int(re.findall(r"Item (\d+)\?", prompt)[-1])


def knowing(name, knows=lambda n: True, price=1, guesses=1000):
    """Elsewhere it guesses. With a seed, a reply depends only on the request."""

    def reply(request):
        n, seed = number_in(request.prompt), request.seed or len(model.requests)
        guess = 10**6 + zlib.crc32(f"{name}{n}{seed}".encode()) % guesses
        return f"Answer: {n if knows(n) else guess}"

    model = ScriptedModel(reply, name=name, price=Price(price, price))
    return model


def spelled(*tokens):
    """A reply of these tokens. Each is a text, or a dict of probabilities that has it first."""
    found = []
    for each in tokens:
        chances = each if isinstance(each, dict) else {each: 1.0}
        listed = tuple((text, math.log(it)) for text, it in chances.items())
        found.append(TokenLogprob(*listed[0], listed))
    return Reply("".join(each.token for each in found), Tokens(20, 5), logprobs=tuple(found))


def luck(*about):
    """A number from 0 to 1 that depends only on its arguments."""
    return random.Random(repr(about)).random()


def labelled(count, start=0):
    return [
        {"question": f"Item {n}?", "answer": PARITY[n % 2]} for n in range(start, start + count)
    ]


def rating(name, unsure=0.3, price=1):
    """It labels numbers by `PARITY`, and on a share of them guesses, with a low probability."""

    def reply(request):
        n = number_in(request.prompt)
        doubt = luck(name, n)
        is_wrong = doubt < unsure and luck(name, n, "guess") < 0.5
        said, other = PARITY[(n + is_wrong) % 2], PARITY[(n + is_wrong + 1) % 2]
        chance = 0.5 + doubt * 0.49
        found = spelled('{"label": "', {said: chance, other: 1 - chance}, '"}')
        return found if request.logprobs else replace(found, logprobs=None)

    return ScriptedModel(reply, name=name, price=price and Price(price, price))
