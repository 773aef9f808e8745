"""Sixteen numbers at once: an explicit SIMD type for numba.

LLVM vectorises a loop only when it can prove that safe and worthwhile, which it rarely can for splatting
or patch matching. A kernel written on lanes reads like scalar code for one pixel, and always compiles to
the machine's vector instructions: AVX-512, AVX2 or NEON.

Lanes hold float32, int32 or booleans. Python's operators work on them, and scalars are broadcast.
Memory access is by flat element offset into a C-contiguous array, and is **not bounds-checked**.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from backend.kernels.jit import FOR_GPU, inlined

WIDTH = 1 if FOR_GPU else 16
"""On a GPU each thread is one lane, and the hardware runs them side by side."""

Lanes: TypeAlias = Any
"""For annotations: the type itself exists only inside compiled code."""

ATOMIC_ADD = "fewview_atomic_add"
"""A function that `ptx` replaces. Compiled for a CPU first, the GPU's one instruction would become a loop."""

_FAST = ("nsz", "arcp", "contract", "reassoc")
_INT32 = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


FLOATS, INTS, MASK = LanesType(types.float32), LanesType(types.int32), LanesType(types.boolean)
_VECTORS = {
    FLOATS: ir.VectorType(ir.FloatType(), WIDTH),
    INTS: ir.VectorType(_INT32, WIDTH),
    MASK: ir.VectorType(ir.IntType(1), WIDTH),
}


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        super().__init__(manager, lanes_type, _VECTORS[lanes_type])


def _common_type(*operands: Any) -> LanesType:
    dtypes = [getattr(operand, "dtype", operand) for operand in operands]
    if any(isinstance(dtype, types.Float) for dtype in dtypes):
        return FLOATS
    return MASK if all(isinstance(dtype, types.Boolean) for dtype in dtypes) else INTS


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT32(0)), empty, _VECTORS[INTS](None))


def _convert(context: Any, builder: Any, value: Any, source: Any, target: LanesType) -> Any:
    if not isinstance(source, LanesType):
        return _repeat(builder, context.cast(builder, value, source, target.dtype))
    if source == target:
        return value
    cast = {(INTS, FLOATS): builder.sitofp, (FLOATS, INTS): builder.fptosi, (MASK, FLOATS): builder.uitofp}
    return cast[source, target](value, _VECTORS[target])


def _call(builder: Any, name: str, returns: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=flags)


def _lower(returns: Any, given: tuple, wanted: tuple, emit: Callable[..., Any]) -> tuple:
    """An intrinsic's signature and code. Arguments arrive as the lanes, or the array's data, that `wanted` names."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for value, source, target in zip(values, signature.args, wanted, strict=True):
            if isinstance(target, LanesType):
                arguments.append(_convert(context, builder, value, source, target))
            elif isinstance(target, types.Array):
                arguments.append(context.make_array(source)(context, builder, value).data)
            else:
                arguments.append(context.cast(builder, value, source, target))
        result = emit(builder, *arguments)
        return context.get_dummy_value() if returns == types.void else result

    return returns(*given), generate


def _define_operator(
    functions: tuple, on_floats: Callable | None, on_ints: Callable | None, returns: LanesType | None = None
) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> tuple:
        common = _common_type(a, b) if on_ints else FLOATS
        emit = on_floats if common == FLOATS else on_ints
        assert emit is not None
        return _lower(returns or common, (a, b), (common, common), emit)

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba wants the signature of the lambda
        return (lambda a, b: apply(a, b)) if isinstance(a, LanesType) or isinstance(b, LanesType) else None

    for function in functions:
        overload(function, jit_options={"forceinline": True})(choose)


def _instruction(name: str, *leading: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(*leading, a, b, **options)


def _pick(compare: Callable[..., Any]) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(compare(builder, a, b), a, b)


for _name in ("add", "sub", "mul"):
    _functions = getattr(operator, _name), getattr(operator, "i" + _name)
    _define_operator(_functions, _instruction("f" + _name, flags=_FAST), _instruction(_name))
_define_operator((operator.truediv,), _instruction("fdiv", flags=_FAST), None)
for _function, _name in ((operator.and_, "and_"), (operator.or_, "or_"), (operator.xor, "xor")):
    _define_operator((_function,), None, _instruction(_name))
for _function, _name in ((operator.lshift, "shl"), (operator.rshift, "lshr")):
    _define_operator((_function,), None, _instruction(_name))
for _function, _choice, _name in ((operator.lt, min, "<"), (operator.gt, max, ">")):
    _tests = _instruction("fcmp_ordered", _name), _instruction("icmp_signed", _name)
    _define_operator((_function,), *_tests, returns=MASK)
    # A NaN on the left gives the right operand, so max(x, low) makes any x safe to index with.
    _define_operator((_choice,), _pick(_tests[0]), _pick(_tests[1]))


@intrinsic
def floats(_: Any, value: Any) -> tuple:
    """A scalar broadcast, or integer or boolean lanes converted."""
    return _lower(FLOATS, (value,), (FLOATS,), lambda builder, value: value)


@intrinsic
def ints(_: Any, value: Any) -> tuple:
    """A scalar broadcast, or float lanes rounded towards zero."""
    return _lower(INTS, (value,), (INTS,), lambda builder, value: value)


@intrinsic
def lane_numbers(_: Any) -> tuple:
    """0 to 15."""
    return _lower(INTS, (), (), lambda builder: _VECTORS[INTS](list(range(WIDTH))))


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> tuple:
    common = _common_type(a, b)
    return _lower(common, (mask, a, b), (MASK, common, common), lambda builder, *values: builder.select(*values))


@intrinsic
def any_lane(_: Any, mask: Any) -> tuple:
    def emit(builder: Any, mask: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.or.v{WIDTH}i1", ir.IntType(1), mask)

    return _lower(types.boolean, (mask,), (MASK,), emit)


@intrinsic
def total(_: Any, value: Any) -> tuple:
    """The sum over the lanes."""

    def emit(builder: Any, value: Any) -> Any:
        scalar = ir.FloatType()
        return _call(builder, f"llvm.vector.reduce.fadd.v{WIDTH}f32", scalar, scalar(0), value, flags=_FAST)

    return _lower(types.float32, (value,), (FLOATS,), emit)


def _define_function(name: str) -> Any:
    @intrinsic
    def apply(_: Any, value: Any) -> tuple:
        return _lower(FLOATS, (value,), (FLOATS,), lambda b, v: _call(b, f"llvm.{name}.v{WIDTH}f32", v.type, v))

    return apply


sqrt, magnitude, floor = _define_function("sqrt"), _define_function("fabs"), _define_function("floor")


@intrinsic
def _reinterpret(_: Any, value: Any) -> tuple:
    other = INTS if value == FLOATS else FLOATS
    return _lower(other, (value,), (value,), lambda builder, value: builder.bitcast(value, _VECTORS[other]))


def _lanes_of(array: Any) -> LanesType:
    if array.layout != "C":
        raise TypeError("Lanes address C-contiguous arrays only")
    return {types.float32: FLOATS, types.int32: INTS}[array.dtype]


def _address(builder: Any, data: Any, offset: Any, kind: LanesType) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _VECTORS[kind].as_pointer())


@intrinsic(prefer_literal=True)
def stack_room(_: Any, count: Any) -> tuple:
    """An array of a constant number of floats, which lasts until the kernel returns."""

    def generate(context: Any, builder: Any, signature: Any, _: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.FloatType(), count.literal_value)
        room.align = 4 * WIDTH
        array = context.make_array(signature.return_type)(context, builder)
        length, step = (context.get_constant(types.intp, size) for size in (count.literal_value, 4))
        context.populate_array(array, data=room, shape=[length], strides=[step], itemsize=step, meminfo=None)
        return array._getvalue()

    return types.float32[::1](count), generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> tuple:
    """Sixteen consecutive elements."""
    kind = _lanes_of(array)

    def emit(builder: Any, data: Any, offset: Any) -> Any:
        return builder.load(_address(builder, data, offset, kind), align=4)

    return _lower(kind, (array, offset), (array, types.intp), emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> tuple:
    kind = _lanes_of(array)

    def emit(builder: Any, data: Any, offset: Any, value: Any) -> None:
        builder.store(value, _address(builder, data, offset, kind), align=4)

    return _lower(types.void, (array, offset, value), (array, types.intp, kind), emit)


@intrinsic
def add_atomically(_: Any, array: Any, offset: Any, value: Any) -> tuple:
    """Adds every lane to one element, which other threads may be adding to as well."""

    def emit(builder: Any, data: Any, offset: Any, value: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [data.type, ir.FloatType()])
        add = cgutils.get_or_insert_function(builder.module, kind, ATOMIC_ADD)
        if add.is_declaration:
            add.linkage, body = "weak", ir.IRBuilder(add.append_basic_block())
            body.atomic_rmw("fadd", add.args[0], add.args[1], "monotonic")
            body.ret_void()
        for lane in map(_INT32, range(WIDTH)):
            builder.call(add, [builder.gep(data, [offset]), builder.extract_element(value, lane)])

    return _lower(types.void, (array, offset, value), (array, types.intp, FLOATS), emit)


@intrinsic
def broadcast(_: Any, array: Any, offset: Any) -> tuple:
    """One element in every lane."""

    def emit(builder: Any, data: Any, offset: Any) -> Any:
        return _repeat(builder, builder.load(builder.gep(data, [offset])))

    return _lower(_lanes_of(array), (array, offset), (array, types.intp), emit)


@intrinsic
def gather(_: Any, array: Any, offsets: Any) -> tuple:
    """One element for each lane's offset. Plain loads, since hardware gathers are no faster on most CPUs."""
    kind = _lanes_of(array)

    def emit(builder: Any, data: Any, offsets: Any) -> Any:
        result = _VECTORS[kind](ir.Undefined)
        for lane in map(_INT32, range(WIDTH)):
            offset = builder.zext(builder.extract_element(offsets, lane), ir.IntType(64))
            result = builder.insert_element(result, builder.load(builder.gep(data, [offset])), lane)
        return result

    return _lower(kind, (array, offsets), (array, INTS), emit)


@intrinsic
def scatter(_: Any, array: Any, offsets: Any, value: Any) -> tuple:
    def emit(builder: Any, data: Any, offsets: Any, value: Any) -> None:
        for lane in map(_INT32, range(WIDTH)):
            offset = builder.zext(builder.extract_element(offsets, lane), ir.IntType(64))
            builder.store(builder.extract_element(value, lane), builder.gep(data, [offset]))

    return _lower(types.void, (array, offsets, value), (array, INTS, _lanes_of(array)), emit)


@inlined
def clamp(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """NaN becomes `low`."""
    return min(max(value, low), high)


@inlined
def exp2(power: Lanes) -> Lanes:
    """2 ** power for powers up to 127, within a relative 1e-5."""
    power = max(power, -100.0)
    whole = floor(power)
    x = power - whole
    mantissa = 1.0 + x * (0.69304401 + x * (0.24141275 + x * (0.05201146 + x * 0.01352603)))
    return _reinterpret(_reinterpret(mantissa) + (ints(whole) << 23))


@inlined
def log2(value: Lanes) -> Lanes:
    """For positive values, within 1e-4."""
    bits = _reinterpret(value)
    mantissa = _reinterpret((bits & 0x7FFFFF) | 0x3F800000)
    x = (mantissa - 1.0) / (mantissa + 1.0)
    square = x * x
    return floats((bits >> 23) - 127) + x * (2.88539008 + square * (0.96179669 + square * 0.62))


@inlined
def next_random(state: Lanes) -> tuple[Lanes, Lanes]:
    """The next state, and floats uniform in [0, 1). Neighbouring states give unrelated numbers."""
    state = state + 0x3C6EF35F
    bits = (state ^ (state >> 16)) * 0x21F0AAAD
    bits = (bits ^ (bits >> 15)) * 0x735A2D97
    return state, floats((bits ^ (bits >> 15)) >> 8) * 2.0**-24
