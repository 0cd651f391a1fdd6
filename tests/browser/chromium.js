// Headless Chromium with WebGPU on its software adapter, and a folder served to it.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

const EXAMPLE = new URL("../../examples/web/page/", import.meta.url);
// WebGPU needs a secure origin, and localhost is one. Playwright answers its requests, so nothing listens.
export const ORIGIN = "http://localhost";
// These give a page `gc()`, and its true size in `performance.memory`.
const MEASURING = ["--js-flags=--expose-gc", "--enable-precise-memory-info"];
// Without these, drawing to a canvas loses the device.
const DRAWING = ["--use-angle=swiftshader", "--enable-features=Vulkan", "--use-vulkan=swiftshader"];

/** A page at an empty document of `ORIGIN`. The browser closes when the test `context` ends. */
export async function openPage(context, site = EXAMPLE) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", ...MEASURING, ...DRAWING],
  });
  context.after(() => browser.close());
  const page = await browser.newPage();
  await page.route("**/*", (route) => {
    const path = new URL(route.request().url()).pathname.slice(1);
    return route.fulfill(path ? { path: fileURLToPath(new URL(path, site)) } : { contentType: "text/html", body: "" });
  });
  await page.goto(ORIGIN);
  return page;
}
