import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withMemoryMaximum } from "../../src/sandbox/worker/memory-maximum.ts";
import { repository } from "../support/process.ts";

const folder = join(repository, "node_modules/quickjs-wasi");

test("the engine needs no compiler, and has no native code that could corrupt the host", () => {
  const { scripts, dependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  expect([Object.keys(scripts).filter((name) => name.endsWith("install")), dependencies]).toEqual([[], undefined]);
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  expect(files.filter((name) => /\.(node|gyp)$/.test(name))).toEqual([]);
});

test.each([30, 127, 128, 20_000])("its memory can be held to %d pages", (pages) => {
  const module = new WebAssembly.Module(withMemoryMaximum(readFileSync(join(folder, "quickjs.wasm")), pages * 65_536));
  const anything = new Proxy({}, { get: () => () => 0 });
  const memory: any = new WebAssembly.Instance(module, { env: anything, wasi_snapshot_preview1: anything }).exports
    .memory;
  memory.grow(pages - memory.grow(0));
  expect(() => memory.grow(1)).toThrow(RangeError);
});
