"""The register tile: approximate distances from 8 queries to a panel of 32 rows.

A panel holds one starting value for each row, then the rows column by column, in float32.
    p=2:  |x|^2 + sum(-2q * x)         is the squared distance less |q|^2
    p=1:  -sum(x) + sum(2 max(q, x))   is the distance plus sum(q)

The two narrow tiles are for p=2, and do two or four times as much with each instruction. Their rows
and queries are whole multiples of a step, in 32-bit words of two or four columns. Before those
words come the step, times -2 for a query, and what takes the bias of the bytes out of a sum.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from kurves.kernels.simd import F32, I16, I32, I64, LANES, Definition, Emitter

QUERIES, ROWS = 8, 32  # Their sums fill half of the 32 registers of AVX-512.
WORD_BITS = 64
WORDS = QUERIES * ROWS // WORD_BITS  # One bit for each pair of a query and a row.
PAIRS, BYTES = 16, 8  # In place of p, these name the narrow tiles by their bits.
BYTE_BIAS = 128  # The instruction takes one side without a sign, so rows have this added.


class _Block(NamedTuple):
    """The part of a tile whose sums fit the target's registers, of `lanes` values each."""

    lanes: int
    queries: int
    rows: int


def _block(context: BaseContext) -> _Block:
    triple, _, features = context.codegen().magic_tuple()
    if "+avx512f" in features:
        return _Block(lanes=16, queries=8, rows=32)
    if "+avx" in features:
        return _Block(lanes=8, queries=4, rows=16)
    return _Block(lanes=4, queries=4, rows=8 if triple.startswith("x86") else 16)


def _accumulate(
    code: Emitter,
    p: int,
    panel: ir.Value,
    queries: ir.Value,
    columns: ir.Value,
    cells: list[tuple[int, int]],
    lanes: int,
) -> list[ir.Value]:
    """Emit the loop over columns for some (query, first row) cells. Returns their sums."""
    builder = code.builder
    sums = [
        cgutils.alloca_once_value(builder, code.load(code.at(panel, row), F32, lanes))
        for _, row in cells
    ]
    with cgutils.for_range(builder, columns) as loop:
        column = code.at(panel, builder.mul(builder.add(loop.index, I64(1)), I64(ROWS)))
        coordinates = code.at(queries, builder.mul(loop.index, I64(QUERIES)))
        for (query, row), total in zip(cells, sums, strict=True):
            row_values = code.load(code.at(column, row), F32, lanes)
            query_value = code.splat(builder.load(code.at(coordinates, query)), lanes)
            if p == 2:
                factors = (query_value, row_values)
            else:
                factors = (code.pick(">", row_values, query_value), code.splat(F32(2), lanes))
            builder.store(code.call("fmuladd", *factors, builder.load(total)), total)
    return [builder.load(total) for total in sums]


def _products_of_pairs(code: Emitter, left: ir.Value, right: ir.Value) -> ir.Value:
    """Each lane holds two 16-bit numbers, and gets the sum of their products."""
    builder, lanes = code.builder, left.type.count
    halves = ir.VectorType(I16, 2 * lanes)
    factors = [builder.bitcast(vector, halves) for vector in (left, right)]
    if code.has("avx2") and (lanes < LANES or code.has("avx512bw")):
        name = "llvm.x86.avx512.pmaddw.d.512" if lanes == LANES else "llvm.x86.avx2.pmadd.wd"
        declared = ir.FunctionType(left.type, [halves, halves])
        return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), factors)
    # Other targets do not use the narrow tiles, but must be able to compile them.
    products = builder.mul(*(builder.sext(one, ir.VectorType(I32, 2 * lanes)) for one in factors))
    places = (left.type(list(range(first, 2 * lanes, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, one) for one in places))


def _add_products(
    code: Emitter, bits: int, total: ir.Value, rows: ir.Value, query: ir.Value
) -> ir.Value:
    if bits == PAIRS or not code.multiplies_bytes:
        return code.builder.add(total, _products_of_pairs(code, rows, query))
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.type.count}"
    declared = ir.FunctionType(total.type, [total.type] * 3)
    function = cgutils.get_or_insert_function(code.builder.module, declared, name)
    return code.builder.call(function, [total, rows, query])


def _accumulate_narrow(
    code: Emitter,
    bits: int,
    panel: ir.Value,
    queries: ir.Value,
    columns: ir.Value,
    cells: list[tuple[int, int]],
    lanes: int,
) -> list[ir.Value]:
    """As `_accumulate`. The sums are exact in 32 bits, and then become floats."""
    builder = code.builder

    def word_at(place: ir.Value) -> ir.Value:
        return code.splat(builder.load(builder.bitcast(place, I32.as_pointer())), lanes)

    def start(query: int) -> ir.Value:
        is_biased = bits == BYTES
        return (
            word_at(code.at(queries, QUERIES + query)) if is_biased else code.splat(I32(0), lanes)
        )

    dots = [cgutils.alloca_once_value(builder, start(query)) for query, _ in cells]
    with cgutils.for_range(builder, columns, start=I64(2)) as loop:
        column = code.at(panel, builder.mul(builder.add(loop.index, I64(1)), I64(ROWS)))
        coordinates = code.at(queries, builder.mul(loop.index, I64(QUERIES)))
        for (query, row), dot in zip(cells, dots, strict=True):
            factors = (
                code.load(code.at(column, row), I32, lanes),
                word_at(code.at(coordinates, query)),
            )
            builder.store(_add_products(code, bits, builder.load(dot), *factors), dot)
    sums = []
    for (query, row), dot in zip(cells, dots, strict=True):
        starts, steps = (code.load(code.at(panel, at), F32, lanes) for at in (row, ROWS + row))
        scaled = builder.fmul(builder.sitofp(builder.load(dot), steps.type), steps)
        query_step = code.splat(builder.load(code.at(queries, query)), lanes)
        sums.append(code.call("fmuladd", scaled, query_step, starts))
    return sums


def _record_hits(
    code: Emitter,
    sums: dict[tuple[int, int], ir.Value],
    bounds: ir.Value,
    hit_sums: ir.Value,
    words: list[ir.Value],
    lanes: int,
) -> None:
    """Emit the comparison with each query's bound. The sums leave registers only on a hit."""
    builder = code.builder

    def within(query: int, vector: ir.Value) -> ir.Value:
        bound = code.splat(builder.load(code.at(bounds, query)), lanes)
        return builder.fcmp_ordered("<=", vector, bound)

    least: dict[int, ir.Value] = {}
    for (query, _), total in sums.items():
        least[query] = code.pick("<", least[query], total) if query in least else total
    hit = reduce(builder.or_, (within(query, vector) for query, vector in least.items()))
    with builder.if_then(builder.icmp_unsigned("!=", code.bits(hit), I64(0))):
        for (query, row), total in sums.items():
            word, shift = divmod(query * ROWS + row, WORD_BITS)
            code.store(total, code.at(hit_sums, query * ROWS + row))
            found = builder.shl(code.bits(within(query, total)), I64(shift))
            builder.store(builder.or_(builder.load(words[word]), found), words[word])


def _tile(p: int) -> Callable[..., tuple[int, ...]]:
    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        panel, queries, columns, bounds, hit_sums = code.arguments
        block = _block(context)
        words = [cgutils.alloca_once_value(builder, I64(0)) for _ in range(WORDS)]
        for first_row in range(0, ROWS, block.rows):
            for first_query in range(0, QUERIES, block.queries):
                block_queries = range(first_query, first_query + block.queries)
                block_rows = range(first_row, first_row + block.rows, block.lanes)
                cells = list(product(block_queries, block_rows))
                accumulate = _accumulate_narrow if p in (PAIRS, BYTES) else _accumulate
                sums = accumulate(code, p, panel, queries, columns, cells, block.lanes)
                sum_of_cell = dict(zip(cells, sums, strict=True))
                _record_hits(code, sum_of_cell, bounds, hit_sums, words, block.lanes)
        return context.make_tuple(
            builder, signature.return_type, [builder.load(word) for word in words]
        )

    def tile(
        _: object,
        panel: types.Type,
        queries: types.Type,
        columns: types.Type,
        bounds: types.Type,
        hit_sums: types.Type,
    ) -> Definition:
        """Returns WORDS words, in which bit `query * ROWS + row` marks a sum within its bound.

        Parameters
        ----------
        panel : float32 (1 + columns, ROWS)
            The rows' starting values, then their columns.
        queries : float32 (columns, QUERIES)
            The queries, times -2 for p=2.
        bounds : float32 (QUERIES or more,)
            The largest sum that is a hit, for each query.
        hit_sums : float32 (QUERIES * ROWS,)
            Output: the sum of each hit, at the position of its bit.
        """
        return types.UniTuple(types.int64, WORDS)(
            panel, queries, types.int64, bounds, hit_sums
        ), emit

    return intrinsic(tile)


manhattan_tile, euclidean_tile, pairs_tile, bytes_tile = map(_tile, (1, 2, PAIRS, BYTES))
