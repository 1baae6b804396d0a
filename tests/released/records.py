"""A release's folder of records, and how a later result is set against one."""

import gzip
import json
import math
from pathlib import Path

HERE = Path(__file__).parent
RELEASES = sorted(HERE.glob("v*_*_*"))


def read(path):
    data = path.read_bytes()
    return json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)


def write(path, value):
    data = json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n"
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def as_json(value):
    return json.loads(json.dumps(value))


def without(value, *keys):
    """The same data with these keys left out, at any depth."""
    if isinstance(value, dict):
        return {key: without(each, *keys) for key, each in value.items() if key not in keys}
    return [without(each, *keys) for each in value] if isinstance(value, list | tuple) else value


def differences(released, now, where=""):
    """A line for each thing that is gone or has changed. New keys are no difference."""
    if isinstance(released, dict) and isinstance(now, dict):
        gone = [f"{where}/{key} is gone" for key in released if key not in now]
        kept = ((each, now[key], f"{where}/{key}") for key, each in released.items() if key in now)
        return gone + [line for each in kept for line in differences(*each)]
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        pairs = enumerate(zip(released, now, strict=True))
        return [line for index, pair in pairs for line in differences(*pair, f"{where}/{index}")]
    # Floats are summed in another order by another database, or another Python.
    close = isinstance(released, float) and isinstance(now, float)
    if released == now or (close and math.isclose(released, now, rel_tol=1e-6, abs_tol=1e-12)):
        return []
    return [f"{where} was {released!r:.200}, and is {now!r:.200}"]
