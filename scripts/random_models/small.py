"""Steps through the small dtypes and the packed formats. Their expected values are those of ONNX's reference."""

from typing import Any

import numpy as np
from builder import Builder, Rejected, Value
from onnx import TensorProto, helper
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS
from steps import Step

FLOATS = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT4E2M1"]
INTEGERS = ["INT4", "UINT4", "INT2", "UINT2"]
# The others need codebooks.
FORMATS = [name for name in GGUF_FORMATS if not name.startswith(("gguf:iq1", "gguf:iq2", "gguf:iq3"))]


def singles(g: Builder) -> Value:
    """NumPy counts some of the small dtypes as floats."""
    if (x := g.pick("f", 1, exact=True)).dtype != np.float32:
        raise Rejected
    return x


def cast_and_move(g: Builder) -> object:
    to = TensorProto.DataType.Value(g.random.choice([*FLOATS, "BFLOAT16"]))
    x = g.add("Mul", singles(g), g.constant(g.random.choice([1.25, 5.5, 0.75]), "f4"))
    return g.add("Cast", g.add("Transpose", g.add("Cast", x, to=to)), to=TensorProto.FLOAT)


def quantise(g: Builder) -> object:
    name = g.random.choice(FLOATS + INTEGERS)
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    factors = g.constant(g.random.choice([0.125, 0.5, 1.5]), "f4"), g.constant(int(name in INTEGERS), dtype)
    return g.add("DequantizeLinear", g.add("QuantizeLinear", singles(g), *factors), *factors)


def pack(g: Builder) -> object:
    x, radix = g.pick("i", 1), g.random.choice([2, 3, 5, 8])
    options: dict[str, Any] = {"radix": radix, "group_size": g.random.randint(1, 20), "axis": g.axis(x)}
    codes = g.add("Cast", g.add("Mod", x, g.constant(radix, x.dtype)), to=TensorProto.UINT8)
    count = g.add("Gather", g.add("Shape", x), g.constant(options["axis"]))
    return g.add("Unpack", g.add("Pack", codes, **options), count, **options)


def decode_blocks(g: Builder) -> object:
    name = g.random.choice(FORMATS)
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    # Higher bytes make scales that are too large to compare.
    blocks = g.rounded([])
    blocks.samples = [np.array([g.random.randrange(32) for _ in range(2 * size)], "u1")] * g.sets
    return g.add("DequantizePacked", blocks, format=name, shape=[2, elements])


SMALL: list[Step] = [cast_and_move, quantise, pack, decode_blocks]
