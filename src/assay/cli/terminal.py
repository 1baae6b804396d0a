"""Write to the terminal, without control characters."""

import json
import sys
from typing import Any

from assay.core.describe import CONTROL, printable


def tell(text: str) -> None:
    """Progress and errors go to stderr."""
    print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """Results go to stdout, as UTF-8 whatever the locale."""
    sys.stdout.buffer.write(printable(text).encode() + b"\n")
    sys.stdout.flush()


def show_json(data: Any) -> None:
    text = json.dumps(data, indent=2, ensure_ascii=False)
    show(CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text))
