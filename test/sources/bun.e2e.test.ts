import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { bun } from "../../src/sources/bun/index.ts";
import { callSignal } from "../../src/sources/bun/shell.ts";
import { connectOfficial } from "../support/official.ts";
import { eventually, folderWith, run } from "../support/process.ts";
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
    const substitution = "$(touch ran)";
    const attempts = [
      $`${"touch ran"}`,
      $`echo ${{ raw: "; touch ran" }}`,
      $`echo $(( ${subscript} ))`,
      $`[[ ${subscript} -gt 1 ]]`,
      $`printf ${"-v"} ${subscript} x`,
      $`[ ${"-v"} ${subscript} ]`,
      $`echo ${"a\0b"} ${"c"}`,
      $`true`.env({ HOME: cwd }),
      $`echo a >&${substitution}`,
      $`echo a 1>& "${substitution}"`,
      $`a=${substitution}; echo a >&$a`,
      $`echo a >&${"$"}${"(touch ran)"}`,
      $`echo "$(( ${subscript} ))" "$[${subscript}]"`,
      $`a[${subscript}]=1`,
      $`a=([${subscript}]=1)`,
      $`OPTIND=${subscript}`,
      $`PS4=${substitution}; set -x; true`,
      $`export ${`RANDOM=${subscript}`}`,
      $`export ${["-a", `a=(${substitution})`]}`,
      $`let ${subscript}`,
      $`declare ${subscript}=1`,
      $`unset ${`DIRSTACK[${substitution}]`}`,
      $`echo 1 | read ${subscript}`,
      $`eval echo ${substitution}`,
      $`trap ${"touch ran"} EXIT`,
    ];
    const outcomes = await Promise.allSettled(attempts.map((command) => command.cwd(cwd).quiet()));
    expect(existsSync(join(cwd, "ran"))).toBe(false);
    expect(outcomes[1]).toMatchObject({ reason: { message: expect.stringContaining("never as shell text") } });
    expect(outcomes[6]).toMatchObject({ reason: { message: expect.stringContaining("NUL") } });
  });

  test("what only looks like such syntax takes any value", async () => {
    const v = "[$(a)]";
    const command = $`export A=${v}; echo ${v} 2>&1 | awk '{ a[$1]=((1)); print }'; echo "a[0]=((<<" read $A;#it's ((
      echo ${v} \\$${v} $'a'`;
    expect(await command.text()).toBe(`${v}\na[0]=((<< read ${v}\n${v} \\$${v} $a\n`);
    expect(await $`echo $(( ${2} + 1 ))`.text()).toBe("3\n");
    await expect($`cat <<END\n${v}\nEND`.text()).rejects.toThrow("no here-documents");
  });

  test("a variable is one argument, as in Bun", async () => {
    const command = $`a=${"b  *"}; printf '<%s>' $a $FOLDER/c "$FOLDER" '$a' $UNSET`;
    expect(await command.env({ ...process.env, FOLDER: "d e" }).text()).toBe("<b  *><d e/c><d e><$a>");
  });

  test("a path to redirect to is never a connection", async () => {
    const server = createServer((socket) => socket.end("reached")).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const path = `tcp/127.0.0.1/${server.address()["port"]}`;
    for (const command of [$`cat < ${`/dev/${path}`}`, $`cat < "${"/dev"}/${path}"`])
      await expect(command.text()).rejects.toThrow("files only");
    expect(await $`echo ${`> /dev/${path}`}`.text()).toBe(`> /dev/${path}\n`);
  });

  test("cancelling a call stops its command and that command's children, but not its clean-up", async () => {
    const root = folderWith({
      ".opencode/tools/slow.ts": pluginFile(`try {
        await Bun.$\`sh -c 'trap "touch stopped; exit" TERM; touch started; sleep 60 & wait'; touch next\`.nothrow();
        await Bun.write("next", "");
      } finally { await Bun.$\`echo done > cleaned\`; }`),
    });
    const { call } = await connectOfficial("1.32", [root]);
    const controller = new AbortController();
    const calling = call("slow", {}, { signal: controller.signal });
    await eventually(() => expect(existsSync(join(root, "started"))).toBe(true));
    controller.abort();
    await expect(calling).rejects.toThrow();
    await eventually(() => expect(readFileSync(join(root, "cleaned"), "utf8")).toBe("done\n"));
    expect(["stopped", "next"].map((name) => existsSync(join(root, name)))).toEqual([true, false]);
  });

  test("a cancelled command that ignores SIGTERM is killed", async () => {
    const cwd = folderWith();
    const controller = new AbortController();
    const running = callSignal.run(controller.signal, () =>
      $`sh -c 'trap "" TERM; touch started; sleep 60; touch survived'`.cwd(cwd).text(),
    );
    await eventually(() => expect(existsSync(join(cwd, "started"))).toBe(true));
    controller.abort(new Error("cancelled"));
    await expect(running).rejects.toThrow("cancelled");
    expect(existsSync(join(cwd, "survived"))).toBe(false);
  });

  test("a failure says why, and unread input is none", async () => {
    await expect($`echo broken >&2; exit 4`.text()).rejects.toThrow("Failed with exit code 4: broken");
    await expect($`pwd`.cwd(join(folderWith(), "gone")).text()).rejects.toThrow("gone: there is no such folder");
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
      'import { Transpiler, $, type BunFile, Subprocess } from "bun";\nimport "../lib/helper";\nlet s: Subprocess, t: Bun.Server; () => [new Transpiler(), $.escape, $.cwd]; // Bun.inComment',
    ),
    ".opencode/lib/helper.ts":
      "declare const Bun: any;\nexport const { file, peek } = Bun;\nasync () => [(Bun as any).serve, (await import('bun')).sql, Bun.$.braces];",
  });
  const warning = (place, name) => expect.stringContaining(`.opencode/${place}: ${name} works only when`);
  const lines = [
    warning("tools/server.ts:2", "Bun.Transpiler"),
    warning("tools/server.ts:4", "Bun.$.escape"),
    warning("tools/server.ts:5", "bun:sqlite"),
    warning("tools/server.ts:6", "Bun.hash"),
    warning("lib/helper.ts:2", "Bun.peek"),
    warning("lib/helper.ts:3", "Bun.serve"),
    warning("lib/helper.ts:3", "Bun.sql"),
    warning("lib/helper.ts:3", "Bun.$.braces"),
  ];
  for (let turn = 0; turn < 2; turn++) expect(await list(root)).toMatchObject({ code: 0, names: ["server"], lines });
});

test("bun has a default export", async () => {
  const file = pluginFile("return [typeof all.file, typeof write].join();", 'import all, { write } from "bun";');
  expect((await run(["call", "a"], { cwd: folderWith({ ".opencode/tools/a.ts": file }) })).stdout).toBe(
    "function,function\n",
  );
});

test("code that asks whether it runs under Bun is told that it does not", async () => {
  const body = 'return [typeof Bun, "Bun" in globalThis, typeof Bun.file, ((Bun) => Bun)(1)].join();';
  const cwd = folderWith({ ".opencode/tools/which.js": pluginFile(body) });
  expect(await run(["call", "which"], { cwd })).toMatchObject({ stdout: "undefined,false,function,1\n", stderr: "" });
});
