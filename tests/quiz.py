"""Numbered questions, and scripted models that are right on the ones that they know."""

import re
import zlib

from assay import Price
from assay.testing import ScriptedModel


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
