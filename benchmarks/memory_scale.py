"""Memory's speed and size as it grows, beside SQLite's FTS5, which does only the BM25 stage.

    python benchmarks/memory_scale.py [--sizes 10000 100000]

Entries are generated: a title, 60 words and 6 names, each drawn by Zipf's law. A query has the
title and 8 words of one. Vectors are random and have 384 dimensions, so embedding is left out.
"""

import argparse
import asyncio
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import zlib
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles

QUERIES, ADDS = 200, 50
FTS = "select title from notes where notes match ? order by rank limit 5"


class RandomVectors:
    name = "random"

    def embed(self, text):
        import numpy

        return numpy.random.default_rng(zlib.crc32(text.encode())).normal(size=384)


def generate(count):
    chance = random.Random(0)
    words = ["".join(chance.choices("abcfhklmnptuvwz", k=7)) for _ in range(100_000)]
    names = [" ".join(chance.choices(words, k=2)).title() for _ in range(count)]
    # The commonest words of real text are stop words, which are not indexed.
    zipf = list(accumulate(1 / (rank + 20) for rank in range(max(count, len(words)))))
    of_words, of_names = zipf[: len(words)], zipf[:count]
    for title in names:
        parts = chance.choices(words, cum_weights=of_words, k=60)
        for place, name in enumerate(chance.choices(names, cum_weights=of_names, k=6)):
            parts.insert(10 * place + 5, name)
        yield {"title": title, "text": f"{title} {' '.join(parts)}."}


def open_memory(folder):
    from assay import Memory

    memory = Memory(store=folder / "assay.db", embedder=RandomVectors())
    return memory.add, memory.search


def open_peer(folder):
    database = sqlite3.connect(folder / "fts5.db")
    database.executescript(
        "pragma journal_mode=wal; pragma synchronous=normal;"
        "create virtual table if not exists notes using fts5(title, text)"
    )

    async def add(notes):
        with database:
            database.executemany("insert into notes values (:title, :text)", notes)

    async def search(query):
        return database.execute(FTS, [" OR ".join(query.split())]).fetchall()

    return add, search


SYSTEMS = {"assay": open_memory, "fts5": open_peer}


async def milliseconds(work, items):
    taken = []
    for item in items:
        started = time.perf_counter()
        await work(item)
        taken.append(1000 * (time.perf_counter() - started))
    return taken


async def measure(name, folder, notes):
    add, search = SYSTEMS[name](folder)
    chance = random.Random(1)
    queries = [
        " ".join([each["title"], *chance.sample(each["text"][:-1].split(), 8)])
        for each in chance.sample(notes, QUERIES)
    ]
    (bulk,) = await milliseconds(add, [notes[:-ADDS]])
    adding = await milliseconds(add, [[each] for each in notes[-ADDS:]])
    searching = await milliseconds(search, queries)
    started = time.perf_counter()
    command = [sys.executable, __file__, "--child", name, folder, *queries]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        first = time.perf_counter() - started
        peak = int(child.stdout.readline())
    return {
        "add all, s": bulk / 1000,
        "add one, median ms": median(adding),
        "search, p95 ms": quantiles(searching, n=20)[-1],
        "new process to first result, s": first,
        "its peak memory, MB": peak / 1024,
        "on disk, MB": (folder / f"{name}.db").stat().st_size / 2**20,
    }


async def child(name, folder, *queries):
    _, search = SYSTEMS[name](Path(folder))
    print(len(await search(queries[0])), flush=True)
    await milliseconds(search, queries)
    print(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


async def main(sizes):
    for size in sizes:
        notes = list(generate(size))
        with tempfile.TemporaryDirectory() as scratch:
            own, peer = [await measure(name, Path(scratch), notes) for name in SYSTEMS]
        print(f"\n{f'{size:,} entries':32} {'Assay':>8} {'FTS5':>8} {'ratio':>6}")
        for row in own:
            print(f"{row:32} {own[row]:8.2f} {peer[row]:8.2f} {own[row] / peer[row]:6.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    asyncio.run(child(*options.child) if options.child else main(options.sizes))
