"""Answers from language models that you can trust, at the lowest cost, with proof.

Names load on first use, so `import assay` is quick. What `__all__` lists here, and in
`assay.events`, `assay.testing`, `assay.tools` and `assay.verifiers`, is public;
every other module may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from assay import events as events
    from assay import testing as testing
    from assay import tools as tools
    from assay import verifiers as verifiers
    from assay.api import *  # noqa: F403
else:
    _MODULES = ("events", "testing", "tools", "verifiers")

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"assay.{name}")
        if name == "__all__" or not name.startswith("_"):
            api = import_module("assay.api")
            if name == "__all__" or name in api.__all__:
                globals()[name] = getattr(api, name)
                return globals()[name]
        raise AttributeError(f"module 'assay' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted([*__getattr__("__all__"), *_MODULES, "__version__"])
