// The example's page, built by examples/web/build, draws what a plain version of its model does.

import assert from "node:assert/strict";
import { test } from "node:test";

import { ORIGIN, openPage } from "./chromium.js";

const [BLUR, SLOPE] = [[1, 4, 6, 4, 1].map((own) => own / 16), [-1, -2, 0, 2, 1].map((own) => own / 3)];
const clamp = (value, most) => Math.max(0, Math.min(most, value));

/** examples/outline.py, for a picture that is as wide as the model's input, and has white bars if it is less high. */
function outline({ width, height, data }) {
  const at = (x, y, channel) => {
    const row = height < 480 ? y : clamp(y, 479);
    return row < 0 || row >= height ? 1 : data[4 * (row * width + clamp(x, width - 1)) + channel] / 255;
  };
  const drawing = [];
  for (let i = 0; i < width * height; i++) {
    const [x, y, slopes] = [i % width, Math.floor(i / width), Array(6).fill(0)];
    for (let tap = 0; tap < 75; tap++) {
      const [right, down, channel] = [tap % 5, Math.floor(tap / 5) % 5, Math.floor(tap / 25)];
      const value = at(x + right - 2, y + down - 2, channel);
      slopes[channel] += SLOPE[right] * BLUR[down] * value;
      slopes[channel + 3] += BLUR[right] * SLOPE[down] * value;
    }
    const paper = clamp(1.5 - 6 * Math.hypot(...slopes), 1);
    drawing.push(...[0, 1, 2].map((channel) => 255 * paper * (0.5 + 0.5 * at(x, y, channel))), 255);
  }
  return drawing;
}

async function pixels(canvas) {
  const { width, height } = canvas;
  const copy = new OffscreenCanvas(width, height).getContext("2d");
  copy.drawImage(await createImageBitmap(await (await fetch(canvas.toDataURL())).blob()), 0, 0);
  const bytes = copy.getImageData(0, 0, width, height).data;
  return { width, height, text: Array.from(bytes, (byte) => String.fromCharCode(byte)).join("") };
}

/** The status that `action` leads to. */
async function statusAfter(page, action) {
  const status = page.getByRole("status");
  const old = (await status.count()) ? await status.textContent() : "Loading…";
  await action();
  return status.filter({ hasNotText: old }).textContent({ timeout: 120_000 });
}

async function assertDrawn(page) {
  const read = async (id) => {
    const { text, ...size } = await page.$eval(id, pixels);
    return { ...size, data: Buffer.from(text, "latin1") };
  };
  const [before, after] = [await read("#before"), await read("#after")];
  const expected = outline(before);
  assert.ok(new Set(expected.map(Math.round)).size > 200, "the picture has edges of many strengths");
  assert.deepEqual([after.width, after.height], [before.width, before.height]);
  const wrong = expected.findIndex((value, index) => !(Math.abs(value - after.data[index]) <= 0.6));
  assert.equal(wrong, -1, `byte ${wrong} is ${after.data[wrong]}, and must be ${expected[wrong]}`);
}

const visit = (page) => statusAfter(page, () => page.goto(`${ORIGIN}/index.html`));

test("the page draws its sample, refuses what is no picture, and draws a chosen file", async (context) => {
  const page = await openPage(context);
  assert.equal(await visit(page), "Drew 640 × 480 pixels.");
  assert.deepEqual(await page.$eval("progress", ({ value, hidden }) => [value, hidden]), [1, true]);
  await assertDrawn(page);

  const choose = (buffer) => page.setInputFiles("#file", { name: "café.png", mimeType: "image/png", buffer });
  assert.match(await statusAfter(page, () => choose(Buffer.from("no picture"))), /^Failed: /);

  const shot = await page.screenshot({ clip: { x: 20, y: 20, width: 640, height: 217 } });
  assert.equal(await statusAfter(page, () => choose(shot)), "Drew 640 × 217 pixels.");
  await assertDrawn(page);
});

test("the page says so if the model doesn't load, or there is no WebGPU", async (context) => {
  const page = await openPage(context);
  await page.route("**/*.onnx", (route) => route.fulfill({ status: 404 }));
  assert.match(await visit(page), /^Failed: pkg\/outline.onnx didn't load/);
  await page.addInitScript(() => delete Navigator.prototype.gpu);
  assert.match(await visit(page), /^Failed: this browser has no WebGPU/);
});
