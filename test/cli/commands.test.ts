import { expect, test } from "vitest";
import { kitchen, run, serve } from "../support/process.ts";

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

test("a failed call exits 1", async () => {
  expect(await inKitchen("call", "refuse")).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("The oven is off."),
  });
  expect(await inKitchen("call", "crash", "--json")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("swordfish"),
  });
  expect(await inKitchen("call", "order")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot ask the user"),
  });
  expect(await inKitchen("call", "stok")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Did you mean "stock"?'),
  });
});

test.each([
  [["serve", "--htpp"], /unknown option '--htpp'.*Did you mean --http/],
  [["serve", "--port", "eighty"], /0 to 65535/],
  [["serve", "--audit", ""], /--audit is empty/],
  [["consent", "grant", "add", "--user="], /--user is empty/],
  [["dev", "--no-console", "--console-port", "1"], /cannot be used with/],
  [["init", "--", "x"], /init takes no "--"/],
  [["call", "add", "--a=1"], /unknown option '--a'.* written key=value/],
  [["serve", "--secrets=TOKEN=it's"], /^error: unknown option '--secrets'( \(Did you mean --secret\?\))?$/],
  [["call", "add", "--secrets=TOKEN=it's"], /^error: unknown option '--secrets'\. A tool's arguments are/],
  [["call", "add", "--secret", "TOKEN", "swordfish"], /^error: Argument 1 is not key=value/],
  [["call", "add", "--args", '{"a":1}', "--args", '{"b":2}'], /--args is given twice/],
  [["consent", "revoke", "add", "--user", "ada", "--user=bob"], /--user is given twice/],
  [["list", "--profile", "a", "--profile", "b"], /--profile is given twice/],
  [["serve", "--manifest-hash", "a", "--manifest-hash", "b"], /--manifest-hash is given twice/],
  [["lsit"], /Did you mean list/],
  [["call"], /missing required argument 'name'/],
  [["call", "add", '{"a":"b=c"}'], /Put --args before/],
  [["call", "add", "a"], /is not key=value/],
  [["call", "add", "--args", "{a:1}"], /--args is not valid JSON/],
  [["call", "add", "--args", "[]"], /must be a JSON object/],
  [["generate", "widget", "X"], /tool, prompt, resource/],
  [["generate", "tool", "../x"], /cannot be a name/],
  [["generate", "tool", "X", "to:strng"], /Did you mean "string"/],
  [["generate", "tool", "X", "a", "a"], /given twice/],
  [["generate", "tool", "X", "--read-only", "--destructive"], /cannot be used with/],
])("wrong usage is one line and exit 2: %j", async (args, message) => {
  const { code, stdout, stderr } = await inKitchen(...args);
  expect([code, stdout, stderr.trim().split("\n")]).toEqual([2, "", [expect.stringMatching(message)]]);
});

test("the last value of a repeated flag wins", async () => {
  const { code, stdout } = await inKitchen("call", "add", "a=1", "b=2", "--from", "nowhere", "--from", ".");
  expect(code).toBe(0);
  expect(stdout).toBe("3\n");
});

test("a port that is taken is a failure to start", async () => {
  const { port } = new URL((await serve("http")).url);
  expect(await inKitchen("serve", "--port", port)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/error: Cannot listen on 127.0.0.1:\d+: the port is in use/),
  });
});
