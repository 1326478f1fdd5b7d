#!/usr/bin/env python3
"""Prints a trace whose outputs are updated with a chosen mode, to compare the modes."""

import argparse
import itertools
import random
from collections.abc import Callable, Iterator


def forces(mode: str) -> Iterator[str]:
    """Each pair of 64 blocks of bodies adds to the forces on both."""
    for block in range(64):
        yield f"data x{block} 32MiB\ndata f{block} 32MiB"
    for a, b in itertools.combinations(range(64), 2):
        yield f"task pair us=312 r:x{a} r:x{b} {mode}:f{a} {mode}:f{b}"


def scatter(mode: str) -> Iterator[str]:
    """Each of 60 inputs goes into each of 60 outputs, in no useful order."""
    for block in range(60):
        yield f"data x{block} 32MiB\ndata y{block} 32MiB"
    pairs = list(itertools.product(range(60), repeat=2))
    random.Random(1).shuffle(pairs)
    for output, source in pairs:
        yield f"task scatter us=312 r:x{source} {mode}:y{output}"


def histogram(mode: str) -> Iterator[str]:
    """512 inputs go into one small output, which the host then reads."""
    yield "data counts 1MiB"
    for block in range(512):
        yield f"data x{block} 8MiB\ntask count us=312 r:x{block} {mode}:counts"
    yield "task look on=host r:counts"


PROGRAMS: dict[str, Callable[[str], Iterator[str]]] = {
    each.__name__: each for each in (forces, scatter, histogram)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=PROGRAMS)
    parser.add_argument("mode", choices=("rw", "c", "add"))
    arguments = parser.parse_args()
    print("\n".join(PROGRAMS[arguments.program](arguments.mode)))


if __name__ == "__main__":
    main()
