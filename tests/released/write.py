"""Record the installed release in a new folder here, for every later one to be tested against.

Run it on the commit that is released, with `temporal` on the path, and commit the folder:

    TEST_POSTGRES_URL=postgresql+psycopg:// PYTHONPATH=tests \
        pg_virtualenv -t .venv/bin/python -m released.write

Records are never written again. If a test of them fails, the change has broken a promise.
"""

import gzip
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import sqlalchemy as sa
from conftest import PROVIDERS, SETTINGS
from loopback import wait_until
from released import dump, interface, records, scenarios, surroundings

import assay


def main():
    release = records.HERE / f"v{assay.__version__.replace('.', '_')}"
    if release.exists():
        sys.exit(f"{release} exists. Set the new __version__ first.")
    for name in [name for name in os.environ if name.startswith(SETTINGS + PROVIDERS)]:
        del os.environ[name]
    os.environ["ASSAY_EMBEDDER"] = "none"
    with tempfile.TemporaryDirectory() as folder, postgresql() as url:
        (draft := Path(folder, "release")).mkdir()
        with dump.saving_schema(draft):
            for location in (url, f"{folder}/first.db"):
                os.environ["ASSAY_STORE"] = location
                surroundings.printed("runs", "list")
        with surroundings.model_server() as server:
            runs = write_stored(draft, server)
            write_follow_ups(draft, server, runs)
            write_orders(draft, url)
        with chdir(folder):
            os.environ["ASSAY_STORE"] = f"{folder}/interface.db"
            records.write(draft / "interface.json", interface.describe())
        refuse_private(draft)
        shutil.copytree(draft, release)


def write_stored(release, server):
    """Returns the runs' ids."""
    server.respond, runs, results = surroundings.varied_replies(), {}, {}
    with surroundings.in_the_fixed_folder():
        scenarios.write_files()
        scenarios.prepare()
        for group, members in scenarios.STORED.items():
            made = {name: scenario(None) for name, scenario in members.items()}
            runs[group] = {name: run_id for name, (run_id, _) in made.items()}
            results[group] = {name: result for name, (_, result) in made.items()}
        scenarios.conclude(runs)
        (release / "files").mkdir()
        for file in Path().iterdir():
            if file.is_file() and file.name not in scenarios.FILES:
                shutil.copyfile(file, release / "files" / file.name)
    dump.save_rows(os.environ["ASSAY_STORE"], release)
    records.write(release / "runs.json", runs)
    records.write(release / "results.json.gz", results)
    return runs


def write_follow_ups(release, server, runs):
    server.respond, results = surroundings.reply, {}
    for group, members in scenarios.FOLLOW_UPS.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["ASSAY_STORE"] = location = f"{folder}/store.db"
            dump.load(release, location)
            scenarios.write_files(release)
            results[group] = {
                name: scenarios.follow_up(group, name, runs, server) for name in members
            }
    records.write(release / "follow_ups.json.gz", results)


def write_orders(release, url):
    """What jobs leave in the store for a worker, while none is there."""
    jobs = {
        "batch": "batch sums.csv --out new.jsonl --schema city.json --budget-usd 1",
        "batch with a policy": "batch sums.csv --out other.jsonl --policy vote.policy.toml",
        "compare": "compare sums.csv --type math --strategy mine.py:twice@openai:large",
    }
    os.environ["ASSAY_STORE"], found = url, {}
    with surroundings.in_the_fixed_folder(), temporal() as address:
        scenarios.write_files(release)
        for name, words in jobs.items():
            flags = *words.split(), "--limit", "1", "--temporal", address
            with running(sys.executable, "-m", "assay", *flags):
                wait_until(lambda: len(orders_in(url)) > len(found))
            found[name] = orders_in(url)[-1]
    records.write(release / "orders.json", found)


def orders_in(url):
    query = (
        "SELECT brief, b.spent, request FROM assay_briefs b JOIN assay_orders o ON o.job = b.job "
        "JOIN assay_runs r ON r.id = b.job WHERE request IS NOT NULL ORDER BY created_at"
    )
    with dump.connected(url) as connection:
        rows = connection.exec_driver_sql(query).all()
    return [dict(zip(("brief", "spent", "order"), map(json.loads, r), strict=True)) for r in rows]


def refuse_private(release):
    folders = records.HERE.parents[1], Path.home(), release
    # A short host name is also found inside words and base64.
    host = rf"(?<![\w+]){re.escape(socket.gethostname())}(?![\w+])"
    private = re.compile("|".join([host, *(re.escape(str(each)) for each in folders)]))
    for file in filter(Path.is_file, release.rglob("*")):
        data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        if found := private.search(data.decode()):
            sys.exit(f"{file.name} holds {found[0]}, which belongs to this machine.")


@contextmanager
def postgresql():
    """The URL of an empty schema."""
    url, schema = os.environ["TEST_POSTGRES_URL"], f"release_{secrets.token_hex(8)}"
    with dump.connected(url) as connection:
        connection.execute(sa.schema.CreateSchema(schema))
    try:
        own = sa.make_url(url).update_query_dict({"options": f"-csearch_path={schema}"})
        yield own.render_as_string(hide_password=False)
    finally:
        with dump.connected(url) as connection:
            connection.execute(sa.schema.DropSchema(schema, cascade=True))


@contextmanager
def temporal():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    flags = "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "never"
    with running("temporal", "server", "start-dev", *flags) as server:
        assert any(port in line for line in server.stdout)
        yield f"127.0.0.1:{port}"


@contextmanager
def running(*command):
    environment = os.environ | {"no_proxy": "127.0.0.1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


if __name__ == "__main__":
    main()
