#!/usr/bin/env python3
"""Multiply NumPy matrices in tiles through sluice's C interface: tiled_product.py [PATH_OF_LIBSLUICE].

The device has room for a quarter of the data. It is a host device, so NumPy can work on its memory.
"""

import ctypes as c
import itertools
import sys

import numpy as np
from numpy.typing import NDArray

N, TILE = 512, 128
HOST, FOR_EVER = c.c_uint32(0xFFFFFFFF), c.c_int64(-1)
READ, UPDATE, KEEP = 1, 3, 0

sluice = c.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libsluice.so.0")
sluice.sluice_last_error.restype = c.c_void_p
sluice.sluice_error_message.restype = c.c_char_p
sluice.sluice_grant_data.restype = c.POINTER(c.c_double)


# An options struct may stop after the last field that is set. The rest keep their defaults.
class DeviceOptions(c.Structure):
    _fields_ = [("struct_size", c.c_size_t), ("capacity_bytes", c.c_size_t)]


class DataOptions(c.Structure):
    _fields_ = [
        ("struct_size", c.c_size_t),
        ("name", c.c_char_p),
        ("read_only", c.c_bool),
        ("rows", c.c_size_t),
        ("pitch_bytes", c.c_size_t),
    ]


class RequestOptions(c.Structure):
    _fields_ = [
        ("struct_size", c.c_size_t),
        ("name", c.c_char_p),
        ("priority", c.c_int),
        ("landed", c.c_bool),
    ]


class Flow(c.Structure):
    _fields_ = [("data", c.c_void_p), ("use", c.c_uint32), ("next_use", c.c_uint64)]


def check(code: int) -> None:
    if code != 0:
        raise RuntimeError(sluice.sluice_error_message(c.c_void_p(sluice.sluice_last_error())).decode())


def wrap(context: c.c_void_p, tile: NDArray[np.float64]) -> c.c_void_p:
    """A datum whose home is a view into a larger array. Nothing is copied."""
    data = c.c_void_p()
    shape = DataOptions(c.sizeof(DataOptions), rows=tile.shape[0], pitch_bytes=tile.strides[0])
    home, row_bytes = c.c_void_p(tile.ctypes.data), c.c_size_t(tile[0].nbytes)
    check(sluice.sluice_wrap(context, HOST, home, row_bytes, c.byref(shape), c.byref(data)))
    return data


def add_product(context: c.c_void_p, device: c.c_uint32, flows: list[Flow]) -> None:
    grant = c.c_void_p()
    options = c.byref(RequestOptions(c.sizeof(RequestOptions), landed=True))
    array, count = (Flow * 3)(*flows), c.c_size_t(3)
    check(sluice.sluice_acquire_blocking(context, device, array, count, options, FOR_EVER, c.byref(grant)))
    addresses = (sluice.sluice_grant_data(grant, c.c_size_t(flow)) for flow in range(3))
    left, right, out = (np.ctypeslib.as_array(address, (TILE, TILE)) for address in addresses)
    out += left @ right
    check(sluice.sluice_grant_release_now(grant, None, None))


def main() -> None:
    matrices = np.random.default_rng(1).random((3, N, N))
    wanted = matrices[2] + matrices[0] @ matrices[1]

    context, backend, device = c.c_void_p(), c.c_void_p(), c.c_uint32()
    room = DeviceOptions(c.sizeof(DeviceOptions), capacity_bytes=matrices.nbytes // 4)
    check(sluice.sluice_context_create(None, c.byref(context)))
    check(sluice.sluice_host_device(None, c.byref(backend)))
    check(sluice.sluice_add_device(context, backend, c.byref(room), c.byref(device)))

    starts = range(0, N, TILE)
    tiles = {
        (matrix, i, j): wrap(context, matrices[matrix, i : i + TILE, j : j + TILE])
        for matrix, i, j in itertools.product(range(3), starts, starts)
    }
    for i, j, k in itertools.product(starts, repeat=3):
        flows = [Flow(tiles[0, i, k], READ), Flow(tiles[1, k, j], READ), Flow(tiles[2, i, j], UPDATE)]
        add_product(context, device, flows)

    for data in tiles.values():  # This brings each value home to its array.
        check(sluice.sluice_retire_blocking(context, data, KEEP, FOR_EVER))
        sluice.sluice_data_destroy(data)
    sluice.sluice_context_destroy(context)
    np.testing.assert_allclose(matrices[2], wanted)
    print("the result is right")


if __name__ == "__main__":
    main()
