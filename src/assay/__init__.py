"""Answers from language models that you can trust, at the lowest cost, with proof.

The public names are listed in `__init__.pyi`, and each loads on first use. Those in `__all__` of
`assay.events`, `assay.testing`, `assay.tools` and `assay.verifiers` are public too. Every other
module may change.
"""

import lazy_loader

__version__ = "0.7.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
