#!/usr/bin/env python3
"""Print one of ten programs of different shapes as a trace. With no name, list them."""

import argparse
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product

MIB = 1 << 20
TILE = 32 * MIB

Tasks = Iterator[str]  # Each is a trace's `task` statement without its first two words.


def attention(blocks: int = 64) -> Tasks:
    """Each block of queries attends to the keys and values up to its own."""
    for i, j in product(range(blocks), repeat=2):
        if j <= i:
            yield f"us=200 r:Q{i} r:K{j} w:s{i}_{j}"
            yield f"us=200 r:s{i}_{j} r:V{j} rw:O{i}"


def bodies(blocks: int = 96) -> Tasks:
    """The forces between every two blocks of particles."""
    return (f"us=600 r:X{i} r:X{j} rw:F{i} rw:F{j}" for i, j in combinations(range(blocks), 2))


def paths(n: int = 16) -> Tasks:
    """Floyd and Warshall's shortest paths."""
    for k in range(n):
        others = [i for i in range(n) if i != k]
        yield f"us=400 rw:D{k}_{k}"
        for i in others:
            yield f"us=400 r:D{k}_{k} rw:D{k}_{i}"
            yield f"us=400 r:D{k}_{k} rw:D{i}_{k}"
        yield from (f"us=400 r:D{i}_{k} r:D{k}_{j} rw:D{i}_{j}" for i, j in product(others, repeat=2))


def alignment(n: int = 64) -> Tasks:
    """A wavefront over two sequences, with small edges between the blocks."""
    for i, j in product(range(n), repeat=2):
        yield f"us=300 r:A{i} r:B{j} rw:R{i} rw:C{j}"


def training(depth: int = 40, batches: int = 48) -> Tasks:
    """Gradients summed over small batches, forwards and then backwards."""
    for b in range(batches):
        yield f"us=50 r:X{b} w:a{b}_0"
        yield from (f"us=300 r:W{k} r:a{b}_{k} w:a{b}_{k + 1}" for k in range(depth))
        yield from (f"us=600 r:W{k} r:a{b}_{k} rw:a{b}_{depth} rw:G{k}" for k in reversed(range(depth)))


def filters(n: int = 28, stages: int = 5) -> Tasks:
    """An image passes through nine-point filters, one after another."""
    names = ["I", *(f"t{stage}_" for stage in range(1, stages)), "O"]
    for stage, i, j in product(range(stages), range(n), range(n)):
        near = product(range(max(i - 1, 0), min(i + 2, n)), range(max(j - 1, 0), min(j + 2, n)))
        yield f"us=400 {' '.join(f'r:{names[stage]}{k}_{m}' for k, m in near)} w:{names[stage + 1]}{i}_{j}"


def powers(rows: int = 300, steps: int = 12) -> Tasks:
    """A sparse matrix, with an uneven band, applied again and again."""
    pick = random.Random(1)
    columns = [{i, *(min(max(i + pick.randint(-3, 3), 0), rows - 1) for _ in range(3))} for i in range(rows)]
    for t, i in product(range(steps), range(rows)):
        yield f"us=150 r:M{i} {' '.join(f'r:X{t}_{j}' for j in sorted(columns[i]))} w:X{t + 1}_{i}"


def products(n: int = 12) -> Tasks:
    """(A B) C, through a temporary."""
    for left, right, out in (("A", "B", "t"), ("t", "C", "D")):
        for i, j, k in product(range(n), repeat=3):
            yield f"us=312 r:{left}{i}_{k} r:{right}{k}_{j} {'rw' if k else 'w'}:{out}{i}_{j}"


def clusters(blocks: int = 100, models: int = 8, rounds: int = 4) -> Tasks:
    """Several k-means runs over the same points, each of which moves its centres on the host."""
    for m, _ in product(range(models), range(rounds)):
        yield from (f"us=200 r:P{i} r:C{m} w:s{m}_{i}" for i in range(blocks))
        yield f"us=3000 on=host {' '.join(f'r:s{m}_{i}' for i in range(blocks))} w:C{m}"


def mosaic(frames: int = 1000) -> Tasks:
    """Frames are decoded on the host, cleaned, compared with their neighbours and summed."""
    yield from (f"us=100 on=host r:J{i} w:f{i}" for i in range(frames))
    yield from (f"us=400 r:f{i} w:c{i}" for i in range(frames))
    yield from (f"us=300 r:c{i} r:c{i + 1} w:D{i}" for i in range(frames - 1))
    yield from (f"us=200 r:c{i} r:D{min(i, frames - 2)} rw:S{i // 50}" for i in range(frames))


@dataclass
class Shape:
    tasks: Callable[[], Tasks]
    capacity_tiles: int
    sizes: dict[str, int] = field(default_factory=dict)  # By a datum's first letter. The others are tiles.

    def trace(self) -> str:
        """A datum with a name in lower case is a temporary."""
        tasks = list(self.tasks())
        names = sorted({word.split(":")[1] for task in tasks for word in task.split() if ":" in word})
        data = [f"data {name} {self.sizes.get(name[0], TILE)}{' temp' * name[0].islower()}" for name in names]
        return "\n".join(data + [f"task t {task}" for task in tasks])


SHAPES = {
    "attention": Shape(attention, 32, {"s": 8 * MIB}),
    "bodies": Shape(bodies, 40),
    "paths": Shape(paths, 64),
    "alignment": Shape(alignment, 20, {"R": MIB // 16, "C": MIB // 16}),
    "training": Shape(training, 48, {"a": 2 * MIB, "X": 2 * MIB}),
    "filters": Shape(filters, 120),
    "powers": Shape(powers, 48, {"X": MIB}),
    "products": Shape(products, 60),
    "clusters": Shape(clusters, 32, {"C": MIB // 16, "s": MIB // 16}),
    "mosaic": Shape(mosaic, 24, {"J": 3 * MIB, "f": 24 * MIB, "D": MIB}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", choices=SHAPES)
    name = parser.parse_args().name
    if name:
        print(SHAPES[name].trace())
    else:
        for each, shape in SHAPES.items():
            print(f"{each:16}--capacity {shape.capacity_tiles * TILE}")


if __name__ == "__main__":
    main()
