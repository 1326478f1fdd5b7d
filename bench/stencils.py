"""Prints a trace of a stencil on a line of bands: stencils.py packed|edges|halos."""

import sys
from collections.abc import Iterator

BANDS = 32
SWEEPS = 24
BAND_BYTES = 8 << 20
HALO_BYTES = 32 << 10


def declarations(style: str, array: str) -> Iterator[str]:
    if style != "packed":
        yield f"data {array} {BANDS * BAND_BYTES}"
    for band in range(BANDS):
        begin, end = band * BAND_BYTES, (band + 1) * BAND_BYTES
        if style == "packed":
            yield f"data {array}{band} {BAND_BYTES}"
            yield f"data {array}t{band} {HALO_BYTES} temp"
            yield f"data {array}b{band} {HALO_BYTES} temp"
            continue
        yield f"part {array}{band} {array} {begin} {BAND_BYTES}"
        if style == "edges":
            yield f"part {array}t{band} {array} {begin} {HALO_BYTES}"
            yield f"part {array}b{band} {array} {end - HALO_BYTES} {HALO_BYTES}"
        else:
            begin, end = max(0, begin - HALO_BYTES), min(BANDS * BAND_BYTES, end + HALO_BYTES)
            yield f"part {array}h{band} {array} {begin} {end - begin}"


def accesses(style: str, old: str, new: str, band: int) -> Iterator[str]:
    yield f"r:{old}h{band}" if style == "halos" else f"r:{old}{band}"
    if style != "halos" and band > 0:
        yield f"r:{old}b{band - 1}"
    if style != "halos" and band + 1 < BANDS:
        yield f"r:{old}t{band + 1}"
    yield f"w:{new}{band}"
    if style == "packed":
        yield f"w:{new}t{band} w:{new}b{band}"


def trace(style: str) -> Iterator[str]:
    for array in "AB":
        yield from declarations(style, array)
    if style == "packed":
        yield from (f"task pack r:A{band} w:At{band} w:Ab{band}" for band in range(BANDS))
    for sweep in range(SWEEPS):
        old, new = ("A", "B") if sweep % 2 == 0 else ("B", "A")
        for band in range(BANDS):
            yield " ".join(["task relax us=100", *accesses(style, old, new, band)])


if __name__ == "__main__":
    if sys.argv[1:] not in (["packed"], ["edges"], ["halos"]):
        sys.exit(__doc__)
    print("\n".join(trace(sys.argv[1])))
