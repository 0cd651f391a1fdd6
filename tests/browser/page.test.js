// The example's page, built by examples/web/build, gives the pixels that a plain Sobel filter gives.

import assert from "node:assert/strict";
import { test } from "node:test";

import { ORIGIN, openPage } from "./chromium.js";

function sobel({ width, height, data }) {
  return data.map((_, index) => {
    const [channel, x, y] = [index % 4, (index >> 2) % width, Math.floor(index / 4 / width)];
    const at = (right, down) => {
      const isInside = x + right >= 0 && x + right < width && y + down >= 0 && y + down < height;
      return isInside ? data[index + 4 * (down * width + right)] : 0;
    };
    const across = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    const along = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    return channel === 3 ? 255 : Math.min(255, Math.floor(Math.sqrt(across * across + along * along)));
  });
}

function pixels(canvas) {
  const { width, height, data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return { width, height, data: [...data] };
}

/** The status that `action` leads to. */
async function statusAfter(page, action) {
  const status = page.getByRole("status");
  const old = (await status.count()) ? await status.textContent() : "Loading…";
  await action();
  return status.filter({ hasNotText: old }).textContent({ timeout: 120_000 });
}

async function assertFiltered(page) {
  const [before, after] = [await page.$eval("#before", pixels), await page.$eval("#after", pixels)];
  const expected = sobel(before);
  assert.ok(new Set(expected).size > 100, "the image has edges of many strengths");
  assert.deepEqual([after.width, after.height], [before.width, before.height]);
  const wrong = expected.findIndex((value, index) => value !== after.data[index]);
  assert.equal(wrong, -1, `byte ${wrong} is ${after.data[wrong]}, and must be ${expected[wrong]}`);
}

test("the page filters its sample, refuses what is no image, and filters a chosen file", async (context) => {
  const page = await openPage(context);
  assert.equal(await statusAfter(page, () => page.goto(`${ORIGIN}/index.html`)), "Filtered 403 × 301 pixels.");
  await assertFiltered(page);

  const choose = (buffer) => page.setInputFiles("#file", { name: "café.png", mimeType: "image/png", buffer });
  assert.match(await statusAfter(page, () => choose(Buffer.from("no image"))), /^Failed: /);

  const shot = await page.screenshot({ clip: { x: 20, y: 20, width: 333, height: 217 } });
  assert.equal(await statusAfter(page, () => choose(shot)), "Filtered 333 × 217 pixels.");
  await assertFiltered(page);
});
