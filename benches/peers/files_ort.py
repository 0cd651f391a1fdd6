"""files_ort.py ID [--first-result] CASE: times one of files.py's model cases on ONNX Runtime's WebGPU provider."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort
import onnxruntime_ep_webgpu as plugin
from onnx import helper, numpy_helper, version_converter

import bench_ort
import timing
import vulkan
from file_workloads import WORKLOADS, Array
from timing import Action


def arrays(case: Path, side: str) -> list[Array]:
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(case.glob(f"*/{side}_*.pb"))]


def fixed_dims(graph: Any, inputs: list[Array]) -> dict[str, int]:
    """With these, its optimiser folds the arithmetic of shapes away."""
    ports = [port.type.tensor_type.shape.dim for port in graph.input]
    pairs = (pair for dims, own in zip(ports, inputs, strict=True) for pair in zip(dims, own.shape, strict=True))
    return {dim.dim_param: length for dim, length in pairs if dim.dim_param}


def tidied(model: Any) -> Any:
    """An old file as it would be exported today. The provider has no Sum, and folds no weight that is an input too."""
    if max(opset.version for opset in model.opset_import) > 9:
        return model
    model = version_converter.convert_version(model, 17)
    weights = {tensor.name for tensor in model.graph.initializer}
    for port in [own for own in model.graph.input if own.name in weights]:
        model.graph.input.remove(port)
    for node in (own for own in model.graph.node if own.op_type == "Sum" and len(own.input) == 2):
        node.op_type = "Add"
    return model


def kept_on_gpu(model: Any) -> Any:
    """PyTorch's export without what the provider lacks: IsNaN, which finds none, and GatherND of bools."""
    tests = {node.output[0] for node in model.graph.node if node.op_type == "IsNaN"}
    bools = {own.name for own in model.graph.value_info if own.type.tensor_type.elem_type == onnx.TensorProto.BOOL}
    nodes = []
    for node in (own for own in model.graph.node if own.op_type != "IsNaN"):
        if node.op_type == "Where" and node.input[0] in tests:
            nodes.append(helper.make_node("Identity", node.input[2:], node.output))
        elif node.op_type == "GatherND" and node.output[0] in bools:
            wide, picked = (f"{node.output[0]}.{name}" for name in ["wide", "picked"])
            nodes.append(helper.make_node("Cast", node.input[:1], [wide], to=onnx.TensorProto.FLOAT))
            nodes.append(helper.make_node("GatherND", [wide, node.input[1]], [picked]))
            nodes.append(helper.make_node("Cast", [picked], node.output, to=onnx.TensorProto.BOOL))
        else:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def open_session(model: bytes | Path, dims: dict[str, int], layout: str, is_alone: bool, replays: bool) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level, options.enable_mem_pattern = 4, False
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(is_alone)))
    for name, length in dims.items():
        options.add_free_dimension_override_by_name(name, length)
    devices = [device for device in ort.get_ep_devices() if device.ep_name == plugin.get_ep_name()]
    settings = {"powerPreference": "high-performance", "preferredLayout": layout}
    settings |= {"enableInt64": str(int(is_alone)), "enableGraphCapture": str(int(replays))}
    options.add_provider_for_devices(devices[:1], settings)
    return ort.InferenceSession(model, options, enable_fallback=False)


def runner(session: Any, case: Path, downloads: bool) -> Action:
    feeds = {port.name: own for port, own in zip(session.get_inputs(), arrays(case, "input"), strict=True)}
    if downloads:
        return lambda: session.run(None, feeds)
    binding = session.io_binding()

    def like(array: Array) -> Any:
        return session.create_ortvalue_from_shape_and_type(list(array.shape), array.dtype.type, "webgpu")

    for name, array in feeds.items():
        (value := like(array)).update_inplace(array)
        binding.bind_ortvalue_input(name, value)
    for port, array in zip(session.get_outputs(), arrays(case, "output"), strict=True):
        binding.bind_ortvalue_output(port.name, like(array))
    return lambda: session.run_with_iobinding(binding)


def first_result(case: Path, dims: dict[str, int]) -> dict[str, float]:
    """From the file to the outputs on the host. Nodes may fall back to the CPU, which spares them their shaders."""
    inputs, start = arrays(case, "input"), time.perf_counter()
    session = open_session(case / "model.onnx", dims, "NHWC", is_alone=False, replays=False)
    loaded = time.perf_counter()
    session.run(None, {port.name: own for port, own in zip(session.get_inputs(), inputs, strict=True)})
    end = time.perf_counter()
    if plugin.get_ep_name() not in session.get_providers():
        raise SystemExit("ONNX Runtime ran without its WebGPU provider")
    return {"millis": (end - start) * 1e3, "load_millis": (loaded - start) * 1e3}


def main() -> None:
    (workload,), case = (own for own in WORKLOADS if own.id == sys.argv[1]), Path(sys.argv[-1])
    print(vulkan.preferred_adapter(), flush=True)
    bench_ort.register_provider()
    wait, model = bench_ort.make_wait(), kept_on_gpu(tidied(onnx.load(case / "model.onnx")))
    dims, file = fixed_dims(model.graph, arrays(case, "input")), model.SerializeToString()
    if "--first-result" in sys.argv:
        # The device that this has made is every session's.
        wait()
        print(json.dumps(first_result(case, dims)))
        return
    outcomes: dict[str, float | str] = {}
    # The first way that works counts. A run that ends on the host can't be replayed.
    ways = [(True, not workload.downloads), *[(False, True)] * (not workload.downloads), (False, False)]
    for layout in ["NHWC"] if workload.embeds else ["NHWC", "NCHW"]:
        for is_alone, replays in ways:
            way = layout + ", partly on the CPU" * (not is_alone) + ", replayed" * replays
            try:
                run = runner(open_session(file, dims, layout, is_alone, replays), case, workload.downloads)
                outcomes[way] = timing.median_micros(run, wait)
                break
            except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no base)
                outcomes[way] = timing.reason(error)[:80]
    best = timing.fastest(outcomes)
    print(json.dumps({"micros": round(best.micros, 1), "note": best.note or next(iter(outcomes))}))


if __name__ == "__main__":
    main()
