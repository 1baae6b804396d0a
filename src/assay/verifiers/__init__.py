"""Checks that tell a right answer from a wrong one.

solve_sync("Write slugify(text).", verifier=all_of(regex("^def "), pytest_file("test_slug.py")))
"""

from assay.verifiers.asserts import asserts
from assay.verifiers.base import Verifier
from assay.verifiers.combine import all_of, any_of
from assay.verifiers.function import function
from assay.verifiers.judge import Grade, Judge, Preference
from assay.verifiers.sandbox import Sandbox
from assay.verifiers.shape import regex, schema
from assay.verifiers.shell import command
from assay.verifiers.tests import pytest_file

__all__ = [
    "Grade",
    "Judge",
    "Preference",
    "Sandbox",
    "Verifier",
    "all_of",
    "any_of",
    "asserts",
    "command",
    "function",
    "pytest_file",
    "regex",
    "schema",
]
