"""How well memory finds Chinese examples, with each embedder. It calls no model.

    python benchmarks/chinese_recall.py FOLDER

FOLDER holds mgsm_en.tsv and mgsm_zh.tsv of MGSM (Google Research, CC BY 4.0): the same 250 word
problems in English and Chinese. Digits are removed, since they would give each problem away.
"""

import argparse
import asyncio
import re
import tempfile
from pathlib import Path
from statistics import fmean

from assay import Memory

SETTINGS = {
    "no embedder": "none",
    "the default": "Xenova/all-MiniLM-L6-v2",
    "multilingual": "multilingual",
}


def problems(path):
    lines = path.read_text("utf-8").splitlines()
    return [re.sub(r"\d[\d,.]*", " ", each.partition("\t")[0]) for each in lines]


def tasks(folder):
    """By name: pairs of what is stored and the query that should find it."""
    english, chinese = (problems(folder / f"mgsm_{each}.tsv") for each in ("en", "zh"))
    parts = (re.fullmatch(r"(.+[。，])(.{4,})", each.strip()) for each in chinese)
    return {
        "Chinese, by its last clause": [each.groups() for each in parts if each],
        "English, by its Chinese": list(zip(english, chinese, strict=True)),
    }


async def main(folder, store):
    print(f"{'stored and found':30} {'pairs':>5} {'embedder':14} {'first':>6} {'in five':>8}")
    for number, (name, pairs) in enumerate(tasks(folder).items()):
        for setting, embedder in SETTINGS.items():
            memory = Memory(f"{number}/{embedder}", store=store, embedder=embedder)
            rows = [{"question": text, "answer": at} for at, (text, _) in enumerate(pairs)]
            ids = await memory.teach(rows)
            hits = [[hit.id for hit in await memory.search(query, 5)] for _, query in pairs]
            first, in_five = (
                100 * fmean(id in found[:k] for id, found in zip(ids, hits, strict=True))
                for k in (1, 5)
            )
            print(f"{name:30} {len(pairs):5} {setting:14} {first:6.1f} {in_five:8.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(parser.parse_args().folder, Path(scratch, "store.db")))
