import { expect, test } from "vitest";
import { kitchen } from "../support/process.ts";
import { run } from "./support.ts";

const inKitchen = (...args) => run(args, { cwd: kitchen });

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
