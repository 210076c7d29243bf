"""Products of a tall matrix and a small one, from tiles held in AVX-512's 32 registers.

The BLAS in torch's wheels uses half the vector width on AMD processors. Widths here are multiples of `LANES`.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from dgl_hvgae.graph.arrays import Floats
from dgl_hvgae.kernels.backend import kernel, prange
from dgl_hvgae.kernels.simd import FAST, LANES, SCALAR, VECTOR, address, intrinsic, load, spread, store

TILE_ROWS = 8
STRIP = 64  # rows of the tall matrix that are worked on together


def _tile_product(vectors: int) -> Any:
    """out[at...] (+)= left @ right[start...], for up to `TILE_ROWS` rows and `vectors` vectors of columns.

    `walk` is left's first offset, its step to the next row, its step along a row, the rows and the depth.
    """

    def typed(_: Any, out: Any, at: Any, left: Any, walk: Any, right: Any, start: Any, width: Any, keep: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            first, row_step, depth_step, rows, depth = cgutils.unpack_tuple(builder, args[3])
            number, stride = rows.type, args[6]
            target, factors = address(context, builder, out, *args[:2]), address(context, builder, left, args[2], first)
            columns = address(context, builder, right, args[4], args[5])
            # A tile that overhangs repeats its last row, which then stores the same values again.
            last = builder.sub(rows, number(1))
            wanted = map(number, range(TILE_ROWS))
            lines = [builder.select(builder.icmp_signed("<", row, rows), row, last) for row in wanted]
            offsets = [number(vector * LANES) for vector in range(vectors)]
            places = [[builder.add(builder.mul(line, stride), offset) for offset in offsets] for line in lines]
            sums = [[cgutils.alloca_once_value(builder, VECTOR(None)) for _ in offsets] for _ in lines]
            cells = [cell for row in zip(sums, places, strict=True) for cell in zip(*row, strict=True)]
            with builder.if_then(args[7]):
                for total, place in cells:
                    builder.store(load(builder, target, place, VECTOR), total)
            with cgutils.for_range(builder, depth) as loop:
                down, along = builder.mul(loop.index, stride), builder.mul(loop.index, depth_step)
                values = [load(builder, columns, builder.add(down, offset), VECTOR) for offset in offsets]
                for line, totals in zip(lines, sums, strict=True):
                    entry = builder.add(builder.mul(line, row_step), along)
                    factor = spread(builder, load(builder, factors, entry, SCALAR))
                    for value, total in zip(values, totals, strict=True):
                        product = builder.fmul(factor, value, flags=FAST)
                        builder.store(builder.fadd(builder.load(total), product, flags=FAST), total)
            for total, place in cells:
                store(builder, target, place, builder.load(total))

        index = types.intp
        return types.void(out, index, left, types.UniTuple(index, 5), right, index, index, types.boolean), emit

    return intrinsic(typed)


_narrow_tile, _middle_tile, _wide_tile = map(_tile_product, (1, 2, 3))


@kernel
def _panel(out: Floats, at: Any, left: Floats, walk: tuple[int, ...], right: Floats, start: Any, keep: Any) -> None:
    first, row_step, depth_step, rows, depth = walk
    width = right.shape[1]
    for row in range(0, rows, TILE_ROWS):
        tile = first + row * row_step, row_step, depth_step, rows - row, depth
        for column in range(0, width, 3 * LANES):
            if width - column >= 3 * LANES:
                _wide_tile(out, at + row * width + column, left, tile, right, start + column, width, keep)
            elif width - column == 2 * LANES:
                _middle_tile(out, at + row * width + column, left, tile, right, start + column, width, keep)
            else:
                _narrow_tile(out, at + row * width + column, left, tile, right, start + column, width, keep)


@kernel(parallel=True)
def tall_times_small(tall: Floats, small: Floats, out: Floats, keep: bool) -> None:
    """out = tall @ small; with `keep`, it is added."""
    rows, depth = tall.shape
    for strip in prange((rows + STRIP - 1) // STRIP):
        top = np.int64(strip) * STRIP
        walk = top * depth, depth, 1, min(STRIP, rows - top), depth
        _panel(out, top * small.shape[1], tall, walk, small, np.int64(0), keep)


@kernel(parallel=True)
def tall_across_tall(left: Floats, right: Floats, out: Floats) -> None:
    """Add left.T @ right to `out`, in shares along its first axis."""
    shares, height, width = out.shape
    for share in prange(shares):
        for top in range(np.int64(share) * STRIP, len(left), shares * STRIP):
            walk = top * height, 1, height, height, min(STRIP, len(left) - top)
            _panel(out, np.int64(share) * height * width, left, walk, right, top * width, np.bool_(True))
