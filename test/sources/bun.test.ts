import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bun } from "../../src/sources/bun/index.ts";
import { connectOfficial } from "../support/official.ts";
import { folderWith, run } from "../support/process.ts";
import { bunProject, list, pluginFile } from "./support/plugin.ts";

const $: any = bun.$;

describe.skipIf(process.platform === "win32")("commands", () => {
  test("$, spawn, file and write work on Node, and keep off the protocol's streams", async () => {
    const { root, value, expected } = bunProject();
    const { call } = await connectOfficial("2.6 on 2026-07-28", [root]);
    for (const [name, result] of Object.entries(expected)) {
      expect([name, (await call("bun", { name, value })).content[0].text]).toEqual([name, JSON.stringify(result)]);
    }
  });

  test("any value arrives as it is, in any kind of quotes", async () => {
    const unit = fc.constantFrom(..."'\"`$\\(){}[]*?!~#;&|<> \n\t\x01\x7f-=aé😀".split(/(?:)/u), "$(id)", "${x}");
    await fc.assert(
      fc.asyncProperty(fc.string({ unit }), async (v) => {
        const output = await $`# it's ${v}
          printf '%s\0' ${v} "${v}" '${v}' "it's ${v}" '"${v}' \"${v} $${v} "$(printf '%s.' '${v}')" '${[v, v]}'`.text();
        const expected = [v, v, v, `it's ${v}`, `"${v}`, `"${v}`, `$${v}`, `${v}.`, `${v} ${v}`, ""];
        expect(output.split("\0")).toEqual(expected);
      }),
      { seed: 8, numRuns: 60 },
    );
  });

  test("no value is ever run", async () => {
    const cwd = folderWith({ ".bashrc": "touch ran" });
    const subscript = "a[$(touch ran)]";
    const attempts = [
      $`${"touch ran"}`,
      $`echo ${{ raw: "; touch ran" }}`,
      $`echo $(( ${subscript} ))`,
      $`[[ ${subscript} -gt 1 ]]`,
      $`printf ${"-v"} ${subscript} x`,
      $`[ ${"-v"} ${subscript} ]`,
      $`echo ${"a\0b"} ${"c"}`,
      $`true`.env({ HOME: cwd }),
    ];
    const outcomes = await Promise.allSettled(attempts.map((command) => command.cwd(cwd).quiet()));
    expect(existsSync(join(cwd, "ran"))).toBe(false);
    expect(outcomes[1]).toMatchObject({ reason: { message: expect.stringContaining("never as shell text") } });
    expect(outcomes[6]).toMatchObject({ reason: { message: expect.stringContaining("NUL") } });
  });

  test("a failure says why, and unread input is none", async () => {
    await expect($`echo broken >&2; exit 4`.text()).rejects.toThrow("Failed with exit code 4: broken");
    await expect($`pwd`.cwd(join(folderWith(), "gone")).text()).rejects.toThrow(/gone/);
    expect(await $`head -c 1 < ${Buffer.alloc(5_000_000, "x")}`.text()).toBe("x");
  });
});

test("a file is a body for fetch, and is never sent as the name of its class", async () => {
  const file: any = bun.file(join(folderWith({ "a.txt": "text" }), "a.txt"));
  expect(await new Response(file).text()).toBe("text");
  expect(() => new Blob([file])).toThrow("await file.blob()");
});

test("each use of another Bun API is a warning with its line, also from the cache, and the tool is served", async () => {
  const root = folderWith({
    ".opencode/tools/server.ts": pluginFile(
      'try { await import("bun:sqlite"); } catch {}\nreturn `${Bun.hash("Bun.inText")}`;',
      'import { Glob, $, type BunFile, Subprocess } from "bun";\nimport "../lib/helper";\nlet s: Subprocess, t: Bun.Server; () => [new Glob(), $]; // Bun.inComment',
    ),
    ".opencode/lib/helper.ts":
      "declare const Bun: any;\nexport const { file, sleep } = Bun;\nasync () => [(Bun as any).serve, (await import('bun')).sql];",
  });
  const warning = (place, name) => expect.stringContaining(`.opencode/${place}: ${name} works only when`);
  const lines = [
    warning("tools/server.ts:2", "Bun.Glob"),
    warning("tools/server.ts:5", "bun:sqlite"),
    warning("tools/server.ts:6", "Bun.hash"),
    warning("lib/helper.ts:2", "Bun.sleep"),
    warning("lib/helper.ts:3", "Bun.serve"),
    warning("lib/helper.ts:3", "Bun.sql"),
  ];
  for (let turn = 0; turn < 2; turn++) expect(await list(root)).toMatchObject({ code: 0, names: ["server"], lines });
});

test("code that asks whether it runs under Bun is told that it does not", async () => {
  const body = 'return [typeof Bun, "Bun" in globalThis, typeof Bun.file, ((Bun) => Bun)(1)].join();';
  const cwd = folderWith({ ".opencode/tools/which.js": pluginFile(body) });
  expect(await run(["call", "which"], { cwd })).toMatchObject({ stdout: "undefined,false,function,1\n", stderr: "" });
});
