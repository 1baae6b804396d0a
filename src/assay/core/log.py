"""The library's one logger. Only the command gives it a handler."""

import logging

logger = logging.getLogger("assay")
