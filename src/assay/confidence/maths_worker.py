"""A program that reads pairs of formulas, a line of JSON each, and says whether they are equal."""

import json
import resource
import sys
from contextlib import suppress

MEMORY_BYTES = 2**30


def main() -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    from math_verify import LatexExtractionConfig, parse, verify

    print("ready", flush=True)
    for line in sys.stdin:
        first, second = (
            parse(f"$\\boxed{{{formula}}}$", [LatexExtractionConfig()], "no_fallback")
            for formula in json.loads(line)
        )
        # It is lenient towards the second of a pair, and by default rounds to six places.
        both = verify(first, second, 12) and verify(second, first, 12)
        print("equal" if both else "unequal", flush=True)


if __name__ == "__main__":
    main()
