"""Machine operations that numba has no name for. Kernels of other files inline them: see `jit.kernel` on changes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointer: Any) -> Any:
    array, index = signature.args
    start = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [context.cast(builder, arguments[1], index, types.intp)]), pointer)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading the element at the flat `index` of a contiguous array. This never faults."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_close, of_data = word(0), word(3), word(1)
        address = _address(context, builder, signature, arguments, pointer)
        builder.call(function, [address, for_reading, keep_close, of_data])
        return context.get_dummy_value()

    return types.void(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def word_at(typing_context: Any, array: Any, index: Any) -> Any:
    """Eight bytes from `index` on, aligned or not."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.uint64), generate
