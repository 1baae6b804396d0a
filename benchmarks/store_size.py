"""How much of the store long texts take when they are repeated.

python benchmarks/store_size.py [POSTGRESQL_URL]

Each case runs the command against a loopback server, in a store of its own. The texts are the
sources of Python's standard library. With a URL, each store is a schema there, which is dropped.
"""

import json
import os
import secrets
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Server

SIZE = (
    "SELECT sum(pg_total_relation_size(oid)) FROM pg_class "
    "WHERE relkind = 'r' AND relnamespace = CAST(:schema AS regnamespace)"
)


def text_of(size: int) -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return "".join(each.read_text() for each in files)[:size]


@contextmanager
def measured_store(folder: str, url: str | None, title: str) -> Iterator[str]:
    if url is None:
        yield f"{folder}/store.db"
        size = sum(each.stat().st_size for each in Path(folder).glob("store.db*"))
    else:
        schema, engine = f"size_{secrets.token_hex(4)}", sa.create_engine(url)
        with engine.begin() as connection:
            connection.execute(sa.schema.CreateSchema(schema))
        own = engine.url.update_query_dict({"options": f"-csearch_path={schema}"})
        try:
            yield own.render_as_string(hide_password=False)
        finally:
            with engine.begin() as connection:
                size = int(connection.scalar(sa.text(SIZE), {"schema": schema}))
                connection.execute(sa.schema.DropSchema(schema, cascade=True))
    print(f"{title}: {size / 1e6:.2f} MB")


def measure(
    title: str, url: str | None, files: dict[str, str], *words: str, stdin: str = ""
) -> None:
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        server.respond = lambda body: "Answer: 4"
        for name, text in files.items():
            Path(folder, name).write_text(text)
        with measured_store(folder, url, title) as store:
            own = {"ASSAY_STORE": store, "OPENAI_BASE_URL": server.url, "ASSAY_EMBEDDER": "none"}
            command = [sys.executable, "-m", "assay", *words, "--model", "openai:test"]
            how = {"cwd": folder, "env": os.environ | own, "capture_output": True, "text": True}
            if (done := subprocess.run(command, input=stdin, **how)).returncode:
                sys.exit(done.stderr)


def main(url: str | None = None) -> None:
    vote = "solve", "-", "--type", "math", "--strategy", "vote:n=24,stop=fixed"
    measure("A 1 MB prompt, voted 24 times", url, {}, *vote, stdin=text_of(10**6))
    files = {
        "rows.jsonl": "".join(json.dumps({"ticket": f"Ticket {n}"}) + "\n" for n in range(500)),
        "prompt.txt": text_of(50_000).replace("{", "(").replace("}", ")") + "\n{ticket}",
    }
    batch = "batch", "rows.jsonl", "--prompt", "@prompt.txt", "--out", "out.jsonl"
    measure("500 rows under one 50 KB template", url, files, *batch, "--strategy", "single")


if __name__ == "__main__":
    main(*sys.argv[1:])
