// The runtime where a browser differs: nothing can wait, and errors come late. .ci/browser builds runtime/ into PACKAGE.

import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { openPage } from "./chromium.js";

const RUNS = 100_000;
// A submission takes SwiftShader about a millisecond, so CI makes fewer.
const RUNS_PER_FRAME = Number(process.env.RUNS_PER_FRAME ?? 20);

/** What `scenario` gives in a fresh page. It gets a device, and helpers that turn a step's end into plain data. */
async function inPage(context, scenario, { argument, mayLog = false } = {}) {
  const page = await openPage(context, pathToFileURL(`${process.env.PACKAGE}/`));
  const crashes = [];
  page.on("pageerror", (error) => crashes.push(error.message));
  page.on("console", (message) => mayLog || crashes.push(message.text()));
  const tools = await page.evaluateHandle(async () => {
    const { default: load, Device } = await import("/runtime.js");
    const { memory } = await load();
    const outcome = (step) => (async () => step())().then(() => "Ok", (error) => error.message.split(":")[0]);
    return {
      gpu: await Device.open(),
      outcome,
      values: (tensor) => tensor.read().then((words) => [...words], (error) => error.message.split(":")[0]),
      bytesInUse: () => (gc(), { wasm: memory.buffer.byteLength, script: performance.memory.usedJSHeapSize }),
    };
  });
  const result = await tools.evaluate(scenario, argument);
  assert.deepEqual(crashes, []);
  return result;
}

/** A frame is some runs and a submission. Memory is measured after a fifth of them, and after all. */
async function frames({ gpu, values, bytesInUse }, { runs, perFrame, waits }) {
  const count = gpu.upload([0]);
  const plan = gpu.counter(count, gpu.upload([1]));
  // The browser's own count of the submissions that haven't finished.
  let [submitted, finished, lag, early] = [0, 0, 0, null];
  const submit = GPUQueue.prototype.submit;
  GPUQueue.prototype.submit = function (buffers) {
    submit.call(this, buffers);
    const number = ++submitted;
    if (waits && number % 16 === 0) this.onSubmittedWorkDone().then(() => (finished = number));
    lag = Math.max(lag, submitted - finished);
  };
  for (let run = 1; run <= runs; run++) {
    if (run === runs / 5) early = bytesInUse();
    plan.run();
    if (run % perFrame) continue;
    gpu.flush();
    if (waits) await gpu.ready();
  }
  return { early, late: bytesInUse(), lag, count: await values(count) };
}

for (const waits of [false, true]) {
  test(`${RUNS} runs with no read leave memory flat, ${waits ? "awaiting ready" : "in one task"}`, async (context) => {
    const argument = { runs: RUNS, perFrame: RUNS_PER_FRAME, waits };
    const { early, late, lag, count } = await inPage(context, frames, { argument });
    context.diagnostic(JSON.stringify({ early, late, lag }));
    assert.deepEqual(count, [RUNS]);
    // Under seven bytes a run.
    assert.ok(late.wasm - early.wasm < 500_000 && late.script - early.script < 500_000);
    if (waits) assert.ok(lag <= 48, `${lag} submissions were in flight`);
  });
}

test("10,000 frames of new textures and polled reads leave memory flat", async (context) => {
  const { early, late, reads, wrong } = await inPage(context, async ({ gpu, bytesInUse }) => {
    let [loop, early, reads, wrong, started] = [gpu.frame_loop(), null, 0, 0, null];
    for (let frame = 0; frame < 10_000; frame++) {
      if (frame === 2000) early = bytesInUse();
      started ??= frame % 256;
      const gray = loop.frame(frame % 256);
      if (gray !== undefined) [reads, wrong, started] = [reads + 1, wrong + (Math.round(gray) !== started), null];
      await gpu.ready();
    }
    return { early, late: bytesInUse(), reads, wrong };
  });
  context.diagnostic(JSON.stringify({ early, late, reads }));
  assert.ok(reads > 100 && wrong === 0, `${wrong} of ${reads} reads were wrong`);
  assert.ok(late.wasm - early.wasm < 200_000 && late.script - early.script < 500_000);
});

test("running out of memory fails the work since, and the Gpu goes on", async (context) => {
  const seen = await inPage(context, async ({ gpu, outcome, values }) => {
    const [one, count] = [gpu.upload([1]), gpu.upload([0])];
    const [before, plan] = [one.plus(one), gpu.counter(count, one)];
    const rounds = [];
    // The second round shows that the buffer which was never made isn't handed out again.
    for (let round = 0; round < 2; round++) {
      await gpu.check();
      const largest = gpu.largest();
      const [uploaded, since] = [gpu.upload([7]), before.plus(one)];
      plan.run();
      const failed = [await values(since), await values(count), await values(largest)];
      failed.push(await outcome(() => plan.run()));
      largest.free();
      count.write([10]);
      plan.run();
      const kept = [await values(before), await values(uploaded), await values(before.plus(one)), await values(count)];
      rounds.push({ failed, kept, check: await outcome(() => gpu.check()) });
    }
    return rounds;
  });
  const round = { failed: Array(4).fill("OutOfMemory"), kept: [[2], [7], [3], [11]], check: "Ok" };
  assert.deepEqual(seen, [round, round]);
});

test("a page that never reads hears once of running out of memory", async (context) => {
  const seen = await inPage(context, async ({ gpu, outcome, values }) => {
    const [one, errors] = [gpu.upload([1]), []];
    gpu.largest().free();
    for (let frame = 0; frame < 200; frame++) {
      errors.push(await outcome(() => (one.plus(one).free(), gpu.flush(), gpu.ready())));
    }
    return [errors.filter((kind) => kind !== "Ok"), await values(one.plus(one))];
  });
  assert.deepEqual(seen, [["OutOfMemory"], [2]]);
});

test("a long task can't hide that it ran out of memory", async (context) => {
  const scenario = async ({ gpu, values }) => {
    const [one, count] = [gpu.upload([1]), gpu.upload([0])];
    const plan = gpu.counter(count, one);
    for (let run = 0; run < 1000; run++) {
      if (run === 900) gpu.largest().free();
      plan.run();
      gpu.flush();
    }
    return [await values(count), await values(one.plus(one))];
  };
  // So deep into a task, a submission has no error scope, and the browser logs the one that it refuses.
  assert.deepEqual(await inPage(context, scenario, { mayLog: true }), ["OutOfMemory", [2]]);
});

test("a buffer that the application destroyed fails the work since, and the Gpu goes on", async (context) => {
  const seen = await inPage(context, async ({ gpu, outcome, values }) => {
    const [one, gone] = [gpu.upload([1]), gpu.upload([5])];
    gone.destroy();
    return [await values(gone.plus(one)), await values(one.plus(one)), await outcome(() => gpu.check())];
  });
  assert.deepEqual(seen, ["Invalid", [2], "Ok"]);
});

test("after warming for any shape, no shape compiles a kernel", async (context) => {
  const { added, norms } = await inPage(context, async ({ gpu }) => {
    gpu.warm_norms();
    const [warmed, norms] = [gpu.pipelines(), []];
    for (const side of [1, 3, 32, 1001]) norms.push(Math.round(await gpu.norm(side * side)));
    return { added: gpu.pipelines() - warmed, norms };
  });
  assert.deepEqual([added, norms], [0, [1, 3, 32, 1001]]);
});

test("a compiled model loads from bytes, and reads back as it runs", async (context) => {
  const scenario = async ({ gpu }) => [...(await gpu.up_to_best(new Float32Array(20).fill(0.5).fill(99, 3, 4)))];
  assert.deepEqual(await inPage(context, scenario), [0.5, 1.5, 2.5]);
});
