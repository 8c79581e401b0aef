"""A hint that lets a kernel's cache misses overlap with its work on earlier nodes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# How many entries of a list to look ahead.
AHEAD = 96


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """In a kernel, ``prefetch(array, index)`` starts loading that element of a contiguous array, and never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_close, of_data = word(0), word(3), word(1)
        builder.call(function, [builder.bitcast(address, pointer), for_reading, keep_close, of_data])
        return context.get_dummy_value()

    return types.void(array, index), generate
