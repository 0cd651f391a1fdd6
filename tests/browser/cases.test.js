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

/** The page's tools, and a way to give it files, which its `bytes(number)` then reads. */
async function open(context) {
  const page = await openPage(context, pathToFileURL(`${process.env.PACKAGE}/`));
  // A model is too large for an answer to a request, which would go through Playwright's pipe.
  await page.setContent('<input type="file" multiple>');
  const tools = await page.evaluateHandle(async () => {
    const { default: load, Cases, Folder } = await import("/cases.js");
    await load();
    const bytes = async (number) => new Uint8Array(await document.querySelector("input").files[number].arrayBuffer());
    return { cases: await Cases.open(), models: Cases.models(), Folder, bytes };
  });
  return { tools, choose: (files) => page.setInputFiles("input", files) };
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
  const [{ tools, choose }, lines] = [await open(context), []];
  await choose(files);
  const run = async ({ cases, bytes }, [number, path]) => cases.run_ops(path, await bytes(number));
  for (const entry of files.entries()) lines.push(...(await tools.evaluate(run, entry)));
  judge(context, lines);
});

test("the models' data sets", async (context) => {
  const [{ tools, choose }, lines] = [await open(context), []];
  const run = async ({ cases, Folder, bytes }, { number, names }) => {
    const [folder, lines] = [Folder.empty(), []];
    for (const [file, name] of names.entries()) folder.add(name, await bytes(file));
    const sets = new Set(names.map((name) => name.split("/")[0]).filter((name) => name.startsWith("test_data_set_")));
    for (const set of sets) lines.push(await cases.run_model(number, folder, set));
    folder.free();
    return lines.length ? lines : [`FAILED: model ${number} has no data set`];
  };
  for (const [number, model] of (await tools.evaluate(({ models }) => models)).entries()) {
    const files = filesBelow(dirname(model));
    await choose(files);
    lines.push(...(await tools.evaluate(run, { number, names: files.map((path) => relative(dirname(model), path)) })));
  }
  judge(context, lines);
});
