// Tint, the WGSL compiler of Chrome, takes every kernel that a browser can select. It is stricter than naga.
// KERNELS names the output of `cargo run --example list_kernels browser`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { create } from "webgpu";

import { openPage } from "./chromium.js";

const kernels = JSON.parse(readFileSync(process.env.KERNELS, "utf8"));
const usesF16 = (kernel) => kernel.code.includes("enable f16;");

// naga accepts this, so it shows that the check can fail.
const DIVERGENT = {
  op: "Divergent",
  code: `@compute @workgroup_size(64)
    fn main(@builtin(local_invocation_index) thread: u32) { if thread == 0u { workgroupBarrier(); } }`,
  constants: {},
  bindings: [],
};

/** The errors and warnings of each kernel that has any. It also runs in the page, so it uses nothing outside itself. */
async function complaints({ kernels, features, pipelines, gpu = navigator.gpu }) {
  const adapter = await gpu.requestAdapter();
  const device = await adapter.requestDevice({ requiredFeatures: features });
  const found = [];
  for (const { op, code, constants, bindings, fitsDefaultLimits } of kernels) {
    device.pushErrorScope("validation");
    const module = device.createShaderModule({ code });
    if (pipelines && fitsDefaultLimits) {
      const kind = (layout) => (layout.type ? "buffer" : layout.format ? "storageTexture" : "texture");
      const entries = bindings.map((layout, binding) => ({ binding, [kind(layout)]: layout, visibility: 4 /* compute */ }));
      const layout = device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] });
      device.createComputePipeline({ layout, compute: { module, constants } });
    }
    const [error, { messages }] = await Promise.all([device.popErrorScope(), module.getCompilationInfo()]);
    const lines = messages.map(({ type, message, lineNum }) => `${type}: ${message}\n${code.split("\n")[lineNum - 1]}`);
    if (error || lines.length) found.push(`${op}: ${error?.message ?? lines.join("\n")}`);
  }
  device.destroy();
  return found;
}

async function assertAllCompile(context, kernels, check) {
  assert.match((await check([DIVERGENT])).join(), /uniform control flow/);
  assert.ok(kernels.length > 0);
  const found = await check(kernels);
  assert.ok(found.length === 0, `${found.length} kernels have faults:\n\n${found.join("\n\n")}`);
  context.diagnostic(`${kernels.length} kernels`);
}

test("Chromium compiles every kernel without f16, which its software adapter lacks", async (context) => {
  const page = await openPage(context);
  const check = (kernels) => page.evaluate(complaints, { kernels, features: ["subgroups"], pipelines: false });
  await assertAllCompile(context, kernels.filter((kernel) => !usesF16(kernel)), check);
});

test("Dawn compiles every kernel, and makes a pipeline of each that fits default limits", async (context) => {
  // The null back end validates as the others do, and needs no driver.
  const gpu = create(["backend=null"]);
  const check = (kernels) => complaints({ kernels, features: ["subgroups", "shader-f16"], pipelines: true, gpu });
  await assertAllCompile(context, kernels, check);
});
