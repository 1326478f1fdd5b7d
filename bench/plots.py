#!/usr/bin/env python3
"""Draw the plots in the docs from fresh runs: plots.py BIN_FOLDER PICTURES_FOLDER."""

import argparse
import heapq
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

TILES = 32
TILE_BYTES = 32 << 20
Task = tuple[list[str], str]  # the tiles that it reads, and the one that it updates


def cholesky() -> Iterator[Task]:
    for k in range(TILES):
        yield [], f"A{k}_{k}"
        for i in range(k + 1, TILES):
            yield [f"A{k}_{k}"], f"A{i}_{k}"
        for i in range(k + 1, TILES):
            yield [f"A{i}_{k}"], f"A{i}_{i}"
            for j in range(k + 1, i):
                yield [f"A{i}_{k}", f"A{j}_{k}"], f"A{i}_{j}"


def floor_tiles(tasks: list[Task], capacity: int) -> int:
    """The tiles that Belady's rule moves in this order."""
    uses: dict[str, list[int]] = {}
    for index, (inputs, output) in reversed(list(enumerate(tasks))):
        for tile in [*inputs, output]:
            uses.setdefault(tile, [len(tasks)]).append(index)
    dirty: dict[str, bool] = {}
    moved = 0
    for inputs, output in tasks:
        for tile in [*inputs, output]:
            moved += tile not in dirty
            dirty[tile] = dirty.get(tile, False) or tile == output
        for victim in heapq.nlargest(len(dirty) - capacity, dirty, key=lambda tile: uses[tile][-1]):
            moved += dirty.pop(victim)
        for tile in [*inputs, output]:
            uses[tile].pop()
    return moved + sum(dirty.values())


def replayed_tiles(programs: Path, tasks: list[Task], capacity: int, policy: str) -> int:
    lines = [f"data {tile} {TILE_BYTES}" for tile in dict.fromkeys(output for _, output in tasks)]
    lines += [" ".join(["task t", *(f"r:{t}" for t in inputs), f"rw:{output}"]) for inputs, output in tasks]
    flags = ["--backend", "sim", "--capacity", str(capacity * TILE_BYTES), "--policy", policy, "--json"]
    said = subprocess.check_output([programs / "sluice-replay", "-", *flags], input="\n".join(lines).encode())
    result: dict[str, int] = json.loads(said)
    return (result["loaded_bytes"] + result["stored_bytes"]) // TILE_BYTES


def draw_traffic(axes: Axes, programs: Path) -> None:
    tasks = list(cholesky())
    capacities = [16, 33, 66, 99, 132, 198, 264, 396, 528]
    for policy in ("lru", "hints", "reorder"):
        moved = [replayed_tiles(programs, tasks, capacity, policy) for capacity in capacities]
        axes.plot(capacities, moved, marker="o", label=policy)
    floor = [floor_tiles(tasks, capacity) for capacity in capacities]
    axes.plot(capacities, floor, "k--", label="floor for program order")
    axes.set(title="Cholesky of 528 tiles", xlabel="capacity (tiles)", ylabel="tiles moved, in + out")


def draw_throughput(axes: Axes, programs: Path) -> None:
    flags = ["--benchmark_filter=throughput/.*/[0-9]+", "--benchmark_format=json"]
    curves: dict[str, list[tuple[float, float, float]]] = {}
    for run in json.loads(subprocess.check_output([programs / "sluice-bench", *flags]))["benchmarks"]:
        _, backend, victims, size, *_ = run["name"].split("/")
        curves.setdefault(f"{backend}, {victims}", []).append(
            (int(size) / 1024, run["GBps"], run["raw_GBps"])
        )
    for name, points in curves.items():
        sizes, rates, raw_rates = zip(*points, strict=True)
        (line,) = axes.plot(sizes, rates, marker="o", label=name)
        axes.plot(sizes, raw_rates, "--", color=line.get_color(), label=f"{name}: raw copies")
    axes.set(title="Eviction throughput", xlabel="tile (KiB)", ylabel="GB/s, in + out", xscale="log")


def draw_timeline(command: list[str | Path], written: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(command, cwd=folder)
        events = json.loads(Path(folder, written).read_bytes())["traceEvents"]
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    samples = [event for event in events if event["ph"] == "C"]
    start = min(span["ts"] for span in spans)

    figure = plt.figure(figsize=(9, 3.2), layout="constrained")
    work = figure.add_subplot(2, 1, 1)
    names = sorted(
        lanes.values(), key=lambda name: (name != "disk reads", name != "uploads", name), reverse=True
    )
    for lane, name in lanes.items():
        bars = [((span["ts"] - start) / 1e3, span["dur"] / 1e3) for span in spans if span["tid"] == lane]
        colours = ("C4", "plum") if name.startswith("compute") else ("dimgrey", "darkgrey")
        work.broken_barh(bars, (names.index(name) - 0.4, 0.8), facecolors=colours)
    work.set_yticks(range(len(names)), names)
    work.margins(x=0)
    work.tick_params(labelbottom=False)
    memory = figure.add_subplot(2, 1, 2, sharex=work)
    kinds = list(samples[0]["args"])
    levels = [[sample["args"][kind] / (1 << 20) for sample in samples] for kind in kinds]
    times = [(sample["ts"] - start) / 1e3 for sample in samples]
    memory.stackplot(times, levels, labels=kinds, colors=("C4", "C1", "gold", "lightgrey"), step="post")
    memory.set(xlabel="ms", ylabel="MiB on the device")
    memory.margins(x=0)
    memory.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    figure.savefig(target, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("pictures", type=Path)
    args = parser.parse_args()
    for name, draw in (("traffic", draw_traffic), ("throughput", draw_throughput)):
        figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
        draw(axes, args.programs)
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(args.pictures / f"{name}.png", dpi=110)
    programs = args.programs.resolve()
    flags = ["--backend", "host", "-n", "4096", "-t", "512", "--timeline", "run.json"]
    draw_timeline([programs / "sluice-cholesky", *flags], "run.json", args.pictures / "timeline.png")
    for step in ("step1", "step2", "step3", "step4"):
        draw_timeline([programs / f"sluice-{step}"], f"{step}.json", args.pictures / f"{step}.png")


if __name__ == "__main__":
    main()
