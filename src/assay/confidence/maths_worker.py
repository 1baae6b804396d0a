"""A program that reads pairs of formulas, a line of JSON each, and says whether they are equal."""

import json
import resource
import sys
from contextlib import suppress
from dataclasses import replace

MEMORY_BYTES = 2**30


def main() -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    from math_verify import LatexExtractionConfig, parse, verify

    latex = LatexExtractionConfig()
    # By default it drops units, which makes 5 km equal to 5 cm.
    latex = replace(latex, normalization_config=replace(latex.normalization_config, units=False))
    print("ready", flush=True)
    for line in sys.stdin:
        first, second = (
            parse(f"$\\boxed{{{formula}}}$", [latex], "no_fallback") for formula in json.loads(line)
        )
        # It is lenient towards the second of a pair, and by default rounds to six places.
        both = verify(first, second, 12) and verify(second, first, 12)
        print("equal" if both else "unequal", flush=True)


if __name__ == "__main__":
    main()
