"""The ways in which a graph grows. Each tries something, and the builder rejects what doesn't hold."""

from collections.abc import Callable
from typing import Any

from builder import Builder, Value, port
from onnx import helper

Step = Callable[[Builder], object]
STEPS: list[Step] = []


def step(function: Step) -> Step:
    STEPS.append(function)
    return function


def length(g: Builder) -> Value:
    """A list of one small number that comes from a shape."""
    x = g.pick("fib", 1)
    shape = g.add("Shape", x)
    if g.random.random() < 0.5:
        value = g.add("Gather", shape, g.constant([g.axis(x)]))
    else:
        value = g.listed("Unsqueeze", g.add("Gather", shape, g.constant(g.axis(x))), 13, {"axes": [0]})
    op = g.random.choice(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "", "", "Cast"])
    if op == "Cast":
        scaled = g.add("Mul", g.add("Cast", value, to=1), g.constant(g.random.choice([0.5, 1.5]), "f4"))
        return g.add("Cast", g.add(g.random.choice(["Floor", "Ceil", "Identity"]), scaled), to=7)
    return g.add(op, value, g.constant(g.random.randint(1, 3))) if op else value


def scalar(g: Builder, value: Value) -> Value:
    return g.listed("Squeeze", value, 13, {"axes": [0]})


def lengths(g: Builder, count: int, fixed: list[int]) -> Value:
    parts = [length(g) if g.random.random() < 0.5 else g.constant([g.random.choice(fixed)]) for _ in range(count)]
    return g.add("Concat", *parts, axis=0)


def operand(g: Builder, like: Value) -> Value:
    if g.random.random() < 0.6:
        other = g.pick("fi", exact=like.dtype.kind != "f")
        return (
            g.add("Cast", other, to=helper.np_dtype_to_tensor_dtype(like.dtype)) if other.dtype != like.dtype else other
        )
    shape = [g.random.choice([1, own]) for own in like.samples[0].shape[g.random.randint(0, like.rank) :]]
    return g.constant(g.noise(shape, like.dtype), like.dtype)


@step
def unary(g: Builder) -> object:
    return g.add(g.random.choice(["Neg", "Abs", "Relu", "Sigmoid", "Tanh", "Erf", "Identity", "Dropout"]), g.pick())


@step
def binary(g: Builder) -> object:
    x = g.pick()
    return g.add(g.random.choice(["Add", "Sub", "Mul", "Max", "Min", "Sum"]), *g.random.sample([x, operand(g, x)], 2))


@step
def jump(g: Builder) -> object:
    x = g.pick(exact=True)
    if g.random.random() < 0.5:
        return g.add("Cast", x, to=g.random.choice([1, 6, 7, 9]))
    return g.add(g.random.choice(["Floor", "Ceil", "Round", "Sign"]), x)


@step
def choose(g: Builder) -> object:
    x, y = g.pick(exact=True), g.pick()
    test = g.add(g.random.choice(["Less", "Greater", "Equal", "LessOrEqual"]), x, g.constant(g.noise([]), x.dtype))
    return g.add("Where", test, y, operand(g, y))


@step
def reduce(g: Builder) -> object:
    x, op = g.pick(least_rank=1), g.random.choice(["ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd"])
    return g.listed(op, x, 13 if op == "ReduceSum" else 18, {"axes": [g.axis(x)]}, keepdims=g.random.randint(0, 1))


@step
def along_an_axis(g: Builder) -> object:
    x = g.pick("f", 1, exact=True)
    return g.add(g.random.choice(["Softmax", "LogSoftmax", "Hardmax", "Flatten", "ArgMax"]), x, axis=g.axis(x))


@step
def reshape(g: Builder) -> object:
    rest = g.add(
        "Concat", *g.random.sample([lengths(g, g.random.randint(1, 2), [0, 1, 2]), g.constant([-1])], 2), axis=0
    )
    return g.add("Reshape", g.pick("fib"), rest)


@step
def widen(g: Builder) -> object:
    x = g.pick("fib")
    if g.random.random() < 0.5:
        return g.add("Tile", x, lengths(g, x.rank or 1, [1, 1, 2]))
    shape = lengths(g, g.random.randint(1, 3), [1, 1, -1])
    return g.add("Expand", x, g.add("Where", g.add("Equal", shape, g.constant(-1)), g.constant(1), shape))


@step
def generate(g: Builder) -> object:
    if g.random.random() < 0.5:
        return g.add(
            "Range", g.constant(g.random.randint(-1, 1)), scalar(g, length(g)), g.constant(g.random.randint(1, 2))
        )
    value = helper.make_tensor("value", g.random.choice([1, 6, 7]), [1], [2])
    return g.add("ConstantOfShape", lengths(g, g.random.randint(1, 3), [1, 2]), value=value)


@step
def move(g: Builder) -> object:
    x = g.pick("fib", 1)
    if g.random.random() < 0.5:
        return g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))
    return g.listed(g.random.choice(["Squeeze", "Unsqueeze"]), x, 13, {"axes": [g.axis(x)]})


@step
def cut(g: Builder) -> object:
    x, bounds = g.pick("fib", 1), [0, 1, -1, -2, 2, 2**63 - 1, -(2**63) + 1]
    if g.opset < 10:
        return g.add("Slice", x, starts=[g.random.choice(bounds)], ends=[g.random.choice(bounds)], axes=[g.axis(x)])
    steps = g.constant([g.random.choice([1, 1, 2])])
    return g.add("Slice", x, lengths(g, 1, bounds), lengths(g, 1, bounds), g.constant([g.axis(x)]), steps)


@step
def join_or_split(g: Builder) -> object:
    x = g.pick("fib", 1)
    if g.random.random() < 0.6:
        return g.add("Concat", x, g.random.choice([x, g.pick(x.dtype.kind, 1)]), axis=g.axis(x))
    count: dict[str, Any] = {"num_outputs": 2} if g.opset >= 18 else {}
    return g.add_many("Split", 2, x, axis=g.axis(x), **count)


@step
def gather(g: Builder) -> object:
    x = g.pick("fib", 1)
    indices = g.pick("i") if g.random.random() < 0.5 else g.constant(g.random.choice([0, [0, 0], [[1], [0]]]))
    return g.add("Gather", x, indices, axis=g.axis(x))


@step
def pad(g: Builder) -> object:
    x = g.pick("f", 1)
    pads = [g.random.choice([0, 0, 1, 2]) for _ in range(2 * x.rank)]
    return g.listed("Pad", x, 11, {"pads": pads}, mode=g.random.choice(["constant", "edge"]))


@step
def multiply(g: Builder) -> object:
    x = g.pick("f", 1)
    if x.rank > 1 and g.random.random() < 0.4:
        return g.add("MatMul", x, g.add("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]))
    return g.add("MatMul", x, g.constant(g.noise([x.samples[0].shape[-1], g.random.randint(1, 6)]), "f4"))


@step
def window(g: Builder) -> object:
    x = g.pick("f", 3)
    sizes, op = [g.random.randint(1, 3)] * (x.rank - 2), g.random.choice(["Conv", "MaxPool", "AveragePool", "Resize"])
    if op == "Resize":
        scales = g.constant([1, 1, *sizes], "f4")
        return g.add("Upsample" if g.opset < 10 else op, x, *[g.constant([], "f4")] * (g.opset > 10), scales)
    weights = [g.constant(g.noise([2, x.samples[0].shape[1], *sizes]), "f4")] if op == "Conv" else []
    return g.add(op, x, *weights, kernel_shape=sizes, pads=[size // 2 for size in sizes] * 2)


@step
def by_data(g: Builder) -> object:
    x = g.pick("fi", 1, exact=True)
    return g.add("NonZero", x) if g.random.random() < 0.5 else g.add_many("TopK", 2, x, length(g), axis=g.axis(x))


def combine(op: str, inputs: list[str], output: str) -> Any:
    return helper.make_node(op, inputs, [output], axis=0 if op == "Concat" else None)


def branch(g: Builder, x: Value) -> Any:
    name, op = g.name(), g.random.choice(["Identity", "Neg", "Concat", "Add"])
    node = combine(op, [x.name] * (1 + (op in ("Concat", "Add"))), name)
    return helper.make_graph([node], name, [], [port(name, x.dtype)])


@step
def fork(g: Builder) -> object:
    x = g.pick()
    number = length(g) if g.random.random() < 0.6 else g.add("ReduceMax", g.pick(exact=True), keepdims=0)
    test = g.add("Greater", number, g.constant(g.random.randint(1, 3), number.dtype))
    return g.add("If", test, then_branch=branch(g, x), else_branch=branch(g, g.pick(x.dtype.kind)))


@step
def repeat(g: Builder) -> object:
    x, (i, on, state, again, following, item) = g.pick(), [g.name() for _ in range(6)]
    grows = x.rank > 0 and g.random.random() < 0.4
    nodes = [
        helper.make_node("Identity", [on], [again]),
        combine("Concat" if grows else "Add", [state, x.name], following),
        helper.make_node("Neg", [i if grows else state], [item]),
    ]
    inputs = [port(i, "i8", []), port(on, "?", []), port(state, x.dtype)]
    outputs = [port(again, "?", []), port(following, x.dtype), port(item, "i8" if grows else x.dtype)]
    rounds = g.add("Add", g.add("Abs", scalar(g, length(g))), g.constant(1))
    return g.add_many("Loop", 2, rounds, g.constant(True, "?"), x, body=helper.make_graph(nodes, i, inputs, outputs))
