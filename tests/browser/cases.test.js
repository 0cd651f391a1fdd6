// Op cases and model cases give the right results in Chromium. PACKAGE has the wasm of cases/, with the models in it.
// CASE_PATHS has files and folders of op cases, a line each.

import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { openPage } from "./chromium.js";

function filesBelow(path) {
  return statSync(path).isDirectory() ? readdirSync(path).sort().flatMap((name) => filesBelow(join(path, name))) : [path];
}

/** The page's tools. Its `bytes(number)` fetches one of `files`. */
async function open(context, files) {
  const page = await openPage(context, pathToFileURL(`${process.env.PACKAGE}/`));
  await page.route("**/files/*", (route) => route.fulfill({ path: files[route.request().url().split("/").pop()] }));
  return page.evaluateHandle(async () => {
    const { default: load, Cases, Folder } = await import("/cases.js");
    await load();
    const bytes = async (number) => new Uint8Array(await (await fetch(`/files/${number}`)).arrayBuffer());
    return { cases: await Cases.open(), models: Cases.models(), Folder, bytes };
  });
}

/** Each line starts with an outcome. SwiftShader has no f16. */
function judge(context, lines) {
  const others = lines.filter((line) => !line.startsWith("passed"));
  const wrong = others.filter((line) => !line.includes("float16 needs the device feature SHADER_F16"));
  context.diagnostic(`${lines.length - others.length} passed, ${wrong.length} failed, ${others.length - wrong.length} need f16`);
  assert.ok(wrong.length === 0 && lines.length > others.length, wrong.join("\n"));
}

test("the ops' cases", async (context) => {
  const files = process.env.CASE_PATHS.split("\n").filter(Boolean).flatMap(filesBelow).filter((path) => path.endsWith(".json"));
  const [tools, lines] = [await open(context, files), []];
  const run = async ({ cases, bytes }, [number, path]) => cases.run_ops(path, await bytes(number));
  for (const entry of files.entries()) lines.push(...(await tools.evaluate(run, entry)));
  judge(context, lines);
});

test("the models' data sets", async (context) => {
  const [files, lines] = [[], []];
  const tools = await open(context, files);
  const run = async ({ cases, Folder, bytes }, { number, names }) => {
    const [folder, lines] = [Folder.empty(), []];
    for (const [file, name] of names.entries()) folder.add(name, await bytes(file));
    const sets = new Set(names.map((name) => name.split("/")[0]).filter((name) => name.startsWith("test_data_set_")));
    for (const set of sets) lines.push(await cases.run_model(number, folder, set));
    folder.free();
    return lines.length ? lines : [`FAILED: model ${number} has no data set`];
  };
  for (const [number, model] of (await tools.evaluate(({ models }) => models)).entries()) {
    files.splice(0, Infinity, ...filesBelow(dirname(model)));
    lines.push(...(await tools.evaluate(run, { number, names: files.map((path) => relative(dirname(model), path)) })));
  }
  judge(context, lines);
});
