"""Vector building blocks in LLVM IR. They are portable: LLVM splits them to fit the target."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.extending import intrinsic

from kurves.arrays import Array

I16, I32, I64 = ir.IntType(16), ir.IntType(32), ir.IntType(64)
F32, F64 = ir.FloatType(), ir.DoubleType()
LANES = 16  # The int32 keys in the widest register, of 512 bits.
_CACHE_LINE_BYTES = 64

Number = TypeVar("Number")
# An intrinsic is called with Numba's types, and returns its signature and what emits its code.
Emit = Callable[[BaseContext, ir.IRBuilder, Signature, Sequence[ir.Value]], ir.Value]
Definition = tuple[Signature, Emit]


def aligned(shape: tuple[int, ...]) -> Array:
    """Float32 zeros that start on a cache line, so that no vector straddles two."""
    size, item_bytes = math.prod(shape), np.dtype(np.float32).itemsize
    memory = np.zeros(size + _CACHE_LINE_BYTES // item_bytes, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES // item_bytes
    return memory[start : start + size].reshape(shape)


def _has(context: BaseContext, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _multiplies_bytes(context: BaseContext) -> bool:
    """In registers as wide as the tile's."""
    return _has(context, "avx512vnni" if _has(context, "avx512f") else "avxvnni")


@functools.cache
def narrow_bits() -> tuple[int, ...]:
    """The sizes of the integers that the processor has wide instructions to multiply."""
    context = cpu_target.target_context
    return (16,) * _has(context, "avx2") + (8,) * _multiplies_bytes(context)


class Emitter:
    """Shorthand for emitting vector code in an intrinsic. Arrays in `arguments` are pointers."""

    def __init__(
        self,
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> None:
        self.builder, self._context = builder, context
        self.multiplies_bytes = _multiplies_bytes(context)
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def has(self, feature: str) -> bool:
        return _has(self._context, feature)

    def at(self, pointer: ir.Value, offset: ir.Value | int) -> ir.Value:
        return self.builder.gep(pointer, [I64(offset) if isinstance(offset, int) else offset])

    def load(self, pointer: ir.Value, element: ir.Type, lanes: int) -> ir.Value:
        vector = ir.VectorType(element, lanes)
        return self.builder.load(self.builder.bitcast(pointer, vector.as_pointer()), align=1)

    def store(self, vector: ir.Value, pointer: ir.Value) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=1)

    def splat(self, scalar: ir.Value, lanes: int) -> ir.Value:
        """A vector with `scalar` in every lane."""
        empty = ir.VectorType(scalar.type, lanes)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(I32, lanes)(None))

    def call(self, name: str, *vectors: ir.Value) -> ir.Value:
        """Apply one of LLVM's own functions, such as "fabs", to each lane."""
        kind = vectors[0].type
        suffix = f"v{kind.count}{kind.element.intrinsic_name}"
        declared = ir.FunctionType(kind, [kind] * len(vectors))
        function = cgutils.get_or_insert_function(
            self.builder.module, declared, f"llvm.{name}.{suffix}"
        )
        return self.builder.call(function, vectors)

    def pick(self, comparison: str, left: ir.Value, right: ir.Value) -> ir.Value:
        """The larger (">") or smaller ("<") of each pair of lanes."""
        return self.builder.select(self.builder.fcmp_ordered(comparison, left, right), left, right)

    def total(self, vector: ir.Value) -> ir.Value:
        """The sum of the lanes, by halves: the same order on every target."""
        while vector.type.count > 1:
            half = vector.type.count // 2
            positions = ir.VectorType(I32, half)
            lower = self.builder.shuffle_vector(vector, vector, positions(list(range(half))))
            upper = self.builder.shuffle_vector(
                vector, vector, positions(list(range(half, 2 * half)))
            )
            vector = self.builder.fadd(lower, upper)
        return self.builder.extract_element(vector, I32(0))

    def bits(self, flags: ir.Value) -> ir.Value:
        """An int64 with one bit for each lane of a comparison."""
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(flags.type.count)), I64)


@intrinsic
def lowest_bit(_: object, word: types.Type) -> Definition:
    """The position of the lowest set bit of a word that is not 0."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def count_at_most(_: object, keys: types.Type, start: types.Type, limit: types.Type) -> Definition:
    """How many of the LANES int32 keys from flat position `start` are at most `limit`."""

    def emit(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        code = Emitter(context, builder, signature, arguments)
        keys, start, limit = code.arguments
        loaded = code.load(code.at(keys, start), I32, LANES)
        return builder.ctpop(code.bits(builder.icmp_signed("<=", loaded, code.splat(limit, LANES))))

    return types.int64(keys, types.int64, types.int32), emit


def _reinterpretation(source: types.Type, target: types.Type) -> Callable[..., Number]:
    """An intrinsic that reads the bits of a `source` as a `target`."""

    def define(_: object, value: types.Type) -> Definition:
        def emit(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: Signature,
            arguments: Sequence[ir.Value],
        ) -> ir.Value:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), emit

    return intrinsic(define)


# Floats that are not negative sort as their bits do, and integers are easier to bisect.
to_key: Callable[[float | np.float32], np.int32] = _reinterpretation(types.float32, types.int32)
from_key: Callable[[np.int32], np.float32] = _reinterpretation(types.int32, types.float32)
float_bits: Callable[[float], np.uint64] = _reinterpretation(types.float64, types.uint64)
from_bits: Callable[[np.uint64], float] = _reinterpretation(types.uint64, types.float64)
