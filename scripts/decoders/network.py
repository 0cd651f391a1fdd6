"""A Llama-like decoder with seeded weights, in the nodes that ONNX Runtime GenAI's model builder writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from onnx import TensorProto, helper, numpy_helper

MICROSOFT = "com.microsoft"
Array: TypeAlias = np.ndarray[Any, Any]


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    heads: int
    kv_heads: int
    size: int
    hidden: int
    vocabulary: int
    positions: int = 8192
    dtype: str = "float16"
    # 0 is for matrices of floats.
    bits: int = 4
    block: int = 32
    # Whether the output layer's weights are the embeddings too.
    is_tied: bool = False
    is_packed: bool = True
    has_zero_points: bool = False
    has_bias: bool = False
    activation: str = "Swish"
    # How many elements of a head turn. Unset, all do.
    turning: int | None = None
    options: tuple[tuple[str, float], ...] = ()
    accuracy_level: int = 4
    # Whether each norm is one node with the products after it, as ONNX Runtime's optimiser writes for WebGPU.
    is_joined: bool = False


class Network:
    """With a file for `data`, the weights go there."""

    def __init__(self, shape: Shape, seed: int, data: Path | None = None) -> None:
        self.shape, self.bits = shape, np.random.PCG64(seed)
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.data = data
        if data:
            data.write_bytes(b"")

    def bytes(self, *dims: int) -> Array:
        """These are the same in every version of NumPy, which its distributions are not."""
        count = int(np.prod(dims))
        words: Array = self.bits.random_raw(-(-count // 8))
        return words.view(np.uint8)[:count].reshape(dims)

    def floats(self, centre: float, spread: float, *dims: int) -> str:
        levels = centre + spread * (np.arange(256) - 127.5) / 128
        return self.weight(levels.astype(self.shape.dtype)[self.bytes(*dims)])

    def weight(self, array: Array) -> str:
        name = f"weight_{len(self.weights)}"
        if not self.data or array.nbytes < 1024:
            self.weights.append(numpy_helper.from_array(array, name))
            return name
        tensor = TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        with self.data.open("ab") as file:
            place = {"location": self.data.name, "offset": file.tell(), "length": array.nbytes}
            array.tofile(file)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.weights.append(tensor)
        return name

    def ints(self, values: int | list[int]) -> str:
        return self.weight(np.array(values, np.int64))

    def add(self, op: str, *inputs: str, domain: str = "", outputs: list[str] | None = None, **attributes: Any) -> str:
        name = f"{op}_{len(self.nodes)}"
        outputs = [own if own != "*" else name for own in outputs or ["*"]]
        self.nodes.append(helper.make_node(op, inputs, outputs, name, domain=domain, **attributes))
        return outputs[0]

    def quantised(self, depth: int, columns: int) -> list[str]:
        """Codes, scales of either sign, and perhaps zero points."""
        bits, block = self.shape.bits, self.shape.block
        blocks = -(-depth // block)
        codes = self.weight(self.bytes(columns, blocks, block * bits // 8))
        scales = self.floats(0, 4 / 2**bits / depth**0.5, columns, blocks)
        zero_points = self.weight(self.bytes(columns, -(-blocks * bits // 8))) if self.shape.has_zero_points else ""
        return [codes, scales, zero_points]

    def linear(self, x: str, depth: int, columns: int, has_bias: bool = False, weights: list[str] | None = None) -> str:
        own = self.shape
        if own.bits:
            sizes: dict[str, Any] = {"K": depth, "N": columns, "bits": own.bits, "block_size": own.block}
            given = filter(None, weights or self.quantised(depth, columns))
            y = self.add("MatMulNBits", x, *given, domain=MICROSOFT, accuracy_level=own.accuracy_level, **sizes)
        else:
            y = self.add("MatMul", x, self.floats(0, depth**-0.5, depth, columns))
        return self.add("Add", y, self.floats(0, 0.5, columns)) if has_bias else y

    def norm(self, x: str, change: str) -> tuple[str, str]:
        """The norm of their sum, and the sum."""
        scale = self.floats(1, 0.5, self.shape.width)
        if not change:
            return self.add("SimplifiedLayerNormalization", x, scale, epsilon=1e-5, axis=-1, stash_type=1), x
        total = f"sum_{len(self.nodes)}"
        op = "SkipSimplifiedLayerNormalization"
        return self.add(op, x, change, scale, domain=MICROSOFT, outputs=["*", "", "", total], epsilon=1e-5), total

    def joined(self, op: str, x: str, change: str, widths: list[int], count: int, **attributes: Any) -> list[str]:
        """Its `count` results, and the sum. It draws the weights that the nodes which it stands for would."""
        own, inputs = self.shape, [x, change, self.floats(1, 0.5, self.shape.width)]
        for columns in widths:
            inputs += [*self.quantised(own.width, columns)[:2], self.floats(0, 0.5, columns) if own.has_bias else ""]
        outputs = [f"{op}_{len(self.nodes)}_{i}" for i in range(count + bool(change))]
        attributes |= {"K": own.width, "bits": own.bits, "block_size": own.block, "epsilon": 1e-5}
        self.add(op, *inputs, domain=MICROSOFT, outputs=outputs, **attributes)
        return outputs if change else [*outputs, x]

    def attention(self, layer: int, x: str, change: str, shared: list[str]) -> tuple[str, str]:
        """Takes and gives the residual stream, and what is still to be added to it."""
        own = self.shape
        widths = [own.heads * own.size, own.kv_heads * own.size, own.kv_heads * own.size]
        if own.is_joined:
            *parts, x = self.joined("MatMulNBitsQkv", x, change, widths, 3, Nq=widths[0], Nkv=widths[1])
        else:
            normed, x = self.norm(x, change)
            parts = [
                self.linear(normed, own.width, n, own.has_bias) for n in ([sum(widths)] if own.is_packed else widths)
            ]
        past, present = (
            [f"{side}.{layer}.{kind}" for kind in ("key", "value")] for side in ("past_key_values", "present")
        )
        settings: dict[str, Any] = {
            "num_heads": own.heads,
            "kv_num_heads": own.kv_heads,
            "do_rotary": int(own.turning != 0),
        }
        inputs = [*[*parts, "", ""][:3], *past, *shared]
        y = self.add(
            "GroupQueryAttention", *inputs, domain=MICROSOFT, outputs=["*", *present], **settings | dict(own.options)
        )
        return x, self.linear(y, widths[0], own.width)

    def feed_forward(self, x: str, change: str) -> tuple[str, str]:
        own = self.shape
        if own.is_joined:
            y, x = self.joined("MatMulNBitsMlp", x, change, [own.hidden] * 2, 1, N=own.hidden, activation="silu")
            return x, self.linear(y, own.hidden, own.width)
        normed, x = self.norm(x, change)
        gate, up = (self.linear(normed, own.width, own.hidden, own.has_bias) for _ in range(2))
        match own.activation:
            case "Swish":
                gate = self.add("Mul", gate, self.add("Sigmoid", gate))
            case "FastGelu":
                gate = self.add("Gelu", gate, approximate="tanh")
            case other:
                gate = self.add(other, gate)
        return x, self.linear(self.add("Mul", gate, up), own.hidden, own.width)

    def lengths_and_angles(self) -> list[str]:
        """What every layer's attention takes after its past."""
        own = self.shape
        count = self.add("ReduceSum", "attention_mask", self.ints([1]), keepdims=0)
        last = self.add("Cast", self.add("Sub", count, self.ints([1])), to=TensorProto.INT32)
        total = self.add("Gather", self.add("Shape", "attention_mask"), self.ints(1), axis=0)
        pairs = (own.size if own.turning is None else own.turning) // 2
        # Noise serves for the tables, and has the same bits on every machine.
        tables = [self.floats(0, 1, own.positions, pairs) for _ in range(2 if pairs else 0)]
        return [last, self.add("Cast", total, to=TensorProto.INT32), *tables]

    def model(self) -> Any:
        own = self.shape
        shared, head = self.lengths_and_angles(), self.quantised(own.width, own.vocabulary) if own.is_tied else None
        if head:
            rows = self.add("Reshape", head[0], self.ints([own.vocabulary, -1]))
            given = filter(None, [rows, "input_ids", *head[1:]])
            x = self.add("GatherBlockQuantized", *given, domain=MICROSOFT, bits=own.bits, block_size=own.block)
        else:
            x = self.add("Gather", self.floats(0, 1, own.vocabulary, own.width), "input_ids")
        change = ""
        for layer in range(own.layers):
            x, change = self.feed_forward(*self.attention(layer, x, change, shared))
        self.linear(self.norm(x, change)[0], own.width, own.vocabulary, weights=head)
        self.nodes[-1].output[0] = "logits"

        port, kind = helper.make_tensor_value_info, helper.np_dtype_to_tensor_dtype(np.dtype(own.dtype))
        caches = [f"{layer}.{part}" for layer in range(own.layers) for part in ("key", "value")]
        inputs = [
            port("input_ids", TensorProto.INT64, ["batch_size", "sequence_length"]),
            port("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"]),
            *(
                port(
                    f"past_key_values.{name}",
                    kind,
                    ["batch_size", own.kv_heads, "past_sequence_length", "kv_cache_dim"],
                )
                for name in caches
            ),
        ]
        outputs = [
            port("logits", kind, ["batch_size", "sequence_length", own.vocabulary]),
            *(port(f"present.{name}", kind, ["batch_size", own.kv_heads, None, "kv_cache_dim"]) for name in caches),
        ]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 22), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
