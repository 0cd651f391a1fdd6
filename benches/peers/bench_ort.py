"""Times the benchmark workloads on ONNX Runtime's WebGPU provider."""

import os
from functools import partial

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_webgpu as plugin

import ort_graphs
import timing
import vulkan
from ort_graphs import Array, Graph
from timing import Action, Timing, UnsupportedError
from workloads import Workload


def register_provider() -> None:
    # ONNX Runtime lists no GPU in containers that hide the display devices, and then
    # offers the provider only with this set. Dawn picks the adapter either way.
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())


def open_session(graph: Graph, copies: int) -> ort.InferenceSession:
    """A session with every node on the GPU. Several copies are captured for replay."""
    devices = [d for d in ort.get_ep_devices() if d.ep_name == plugin.get_ep_name()]
    if not devices:
        raise SystemExit("ONNX Runtime finds no WebGPU device")
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider_options = {
        "powerPreference": "high-performance",
        "enableInt64": "1",
        "enableGraphCapture": str(int(copies > 1)),
    }
    options.add_provider_for_devices(
        devices[:1], provider_options | graph.provider_options
    )
    try:
        return ort.InferenceSession(
            graph.model(copies),
            options,
            enable_fallback=False,
            disabled_optimizers=["CommonSubexpressionElimination"],
        )
    except Exception as error:
        if "fallback to CPU EP has been explicitly disabled" in str(error):
            raise UnsupportedError("no WebGPU kernel, so it needs the CPU") from error
        raise


class Runner:
    """A session whose inputs and outputs are bound to fixed buffers on the GPU."""

    def __init__(self, graph: Graph, copies: int = 1) -> None:
        self.session = open_session(graph, copies)
        self.binding = self.session.io_binding()
        inputs = {name: self._upload(array) for name, array in graph.feeds().items()}
        for name, value in inputs.items():
            self.binding.bind_ortvalue_input(name, value)
        for index, output in enumerate(self.session.get_outputs()):
            shared = graph.in_place.get(index % graph.outputs)
            if shared is None:
                dtype = output.type.removeprefix("tensor(").removesuffix(")")
                dtype = "float32" if dtype == "float" else dtype
                value = self._allocate(output.shape, dtype)
            else:
                value = inputs[f"x{shared}"]
            self.binding.bind_ortvalue_output(output.name, value)

    def _allocate(self, shape: list[int], dtype: str) -> ort.OrtValue:
        create = self.session.create_ortvalue_from_shape_and_type
        return create(shape, np.dtype(dtype).type, "webgpu")

    def _upload(self, array: Array) -> ort.OrtValue:
        value = self._allocate(list(array.shape), array.dtype.name)
        value.update_inplace(array)
        return value

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)


def make_wait() -> Action:
    """A wait for the GPU, which `run_with_iobinding` only submits work to.

    All sessions share one queue, so a read of four bytes ends after all earlier work.
    """
    fence = Runner(Graph("Neg", [np.zeros([1], np.float32)]))

    def wait() -> None:
        fence.run()
        fence.binding.copy_outputs_to_cpu()

    return wait


def attempt(graph: Graph, copies: int, wait: Action) -> float | str:
    """Microseconds per op, or why the graph does not run."""
    try:
        micros = timing.median_micros(Runner(graph, copies).run, wait)
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no base)
        return timing.reason(error)
    return micros / (copies * graph.chained)


def measure(workload: Workload, wait: Action) -> Timing:
    outcomes: dict[str, float | str] = {}
    for way, graph in ort_graphs.graphs(workload).items():
        eager = outcomes[way] = attempt(graph, 1, wait)
        if isinstance(eager, float) and timing.worth_replaying(workload, eager):
            outcomes[f"{way}, replayed"] = attempt(graph, timing.calls_to_record(eager), wait)
    return timing.fastest(outcomes)


def main() -> None:
    selected = timing.selected_workloads(__doc__)
    adapter = vulkan.preferred_adapter()
    register_provider()
    timing.report("ort", adapter, selected, partial(measure, wait=make_wait()))


if __name__ == "__main__":
    main()
