"""Imported once, by the process that `launch` forks."""

import gc
import importlib
import pkgutil
import re
from contextlib import suppress

import assay

LIBRARIES = [
    *("alembic.command", "genai_prices.data", "psycopg", "rich.markdown", "rich.progress"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"),
]
# Those that run when they are imported, and those with a large library that few commands use.
LEFT_OUT = r"\.(__main__|migrations|anthropic|gemini\w*|google|local|mcp|native)\b"

gc.disable()
modules = (each.name for each in pkgutil.walk_packages(assay.__path__, "assay."))
for name in [*LIBRARIES, *(each for each in modules if not re.search(LEFT_OUT, each))]:
    with suppress(ImportError):  # of an extra
        importlib.import_module(name)
gc.freeze()  # or each fork's collections would copy all of it
gc.enable()
