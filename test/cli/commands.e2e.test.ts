import { expect, test } from "vitest";
import { foreignServer, kitchen, run, serve } from "../support/process.ts";

const inKitchen = (...args) => run(args, { cwd: kitchen });

test("list prints a table, or JSON as clients get it, and opens no service", async () => {
  const table = await inKitchen("list");
  expect(table.stdout).toMatch(/^add +a, b, precision\? +read-only +Add two numbers$/m);
  expect(table.stdout).toMatch(/^menu +season, guests\? +Plan a menu$/m);
  expect(table.stdout).toMatch(/^recipes +recipe:\/\/\{dish\}$/m);
  expect([table.code, table.stderr]).toEqual([0, "printed while loading\n"]);
  expect(Object.keys(JSON.parse((await inKitchen("list", "--json")).stdout))).toEqual([
    "tools",
    "prompts",
    "resources",
    "resourceTemplates",
  ]);
});

test("call takes pairs and JSON, and keeps results apart from diagnostics", async () => {
  expect(await inKitchen("call", "add", "a=2", "--args", '{"a":0,"b":-3}')).toMatchObject({ code: 0, stdout: "-1\n" });
  expect((await inKitchen("call", "repeat", "text=007=", "times=2")).stdout).toBe("007=007=\n");
  expect(await run(["call", "cook", "--from", kitchen])).toMatchObject({
    stdout: "cooked\n",
    stderr: expect.stringMatching(/warn: cook: hot \{ degrees: 200 \}\n 50% step 1\n100% step 2\nshutdown/),
  });
  expect(JSON.parse((await inKitchen("call", "noisy", "--json")).stdout)).toEqual({
    content: [{ type: "text", text: "quiet" }],
  });
  expect((await inKitchen("call", "gallery")).stdout).toContain("[image/png, 3 bytes");
  expect((await inKitchen("call", "repeat", "text=x", "times=300000")).stdout).toHaveLength(300_001);
});

test("a port that is taken is a failure to start", async () => {
  const { port } = new URL((await serve("http")).url);
  expect(await inKitchen("serve", "--port", port)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/error: Cannot listen on 127.0.0.1:\d+: the port is in use/),
  });
});

test("lint judges another server's tools as it lists them", async () => {
  const { code, stdout } = await run(["lint", "--json", "--", ...foreignServer]);
  const errors = JSON.parse(stdout).filter(({ severity }) => severity === "error");
  expect(code).toBe(1);
  expect(errors.map(({ rule }) => rule)).toEqual(expect.arrayContaining(["tool-name", "boolean-schema"]));
});
