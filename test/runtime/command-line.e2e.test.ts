import { describe, expect, test } from "vitest";
import { tool } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { folderWith, kitchen, run } from "../support/process.ts";

test("list and call take --target", async () => {
  const { tools } = JSON.parse((await run(["list", kitchen, "--json", "--target", "openai-strict"])).stdout);
  expect(tools.every(({ inputSchema }) => inputSchema.additionalProperties === false)).toBe(true);
  expect(
    (await run(["call", "add", "a=1", "b=1", "precision=null", "--from", kitchen, "--target", "openai-strict"])).stdout,
  ).toBe("2\n");
  expect((await run(["serve", "--target", "gpt"])).code).toBe(2);
});

test("the command line keeps a large integer exact, and takes no a,b for a list of one", async () => {
  const cwd = folderWith({
    "tools/it.ts": `import { tool, z } from "toolwright";
      export default tool({ args: { id: z.bigint(), keep: z.array(z.string()) }, execute: ({ id }) => String(id) });`,
  });
  const call = (...args) => run(["call", "it", ...args], { cwd });
  expect((await call("id=9007199254740993", "keep=a")).stdout).toBe("9007199254740993\n");
  expect((await call("--args", '{ "id": 9007199254740993, "keep": [] }')).stdout).toBe("9007199254740993\n");
  expect(await call("id=1", "keep=a,b")).toMatchObject({ code: 1, stderr: expect.stringContaining("Send a list") });
});

const object = (properties) => ({ type: "object", properties });
const execute = () => "ok";

const backreference = String.raw`^(?=\w)(\w+\s?)*\1$`;

describe("a pattern that cannot be matched in linear time", () => {
  const inputSchema = object({ title: { type: "string", pattern: backreference } });

  test("is enforced in the author's own tool, and lint warns of it although it is not listed", async () => {
    const client = await clientOf({ tools: { it: tool({ inputSchema, execute }) } });
    expect((await client.call("it", { title: "aa" })).text).toBe("ok");
    expect((await client.call("it", { title: "ab" })).isError).toBe(true);

    const cwd = folderWith({
      "tools/it.ts": `import { tool } from "toolwright";
        export default tool({ inputSchema: ${JSON.stringify(inputSchema)}, execute() {} });`,
    });
    const { stdout } = await run(["lint", "--json", "--target", "openai"], { cwd });
    expect(JSON.parse(stdout)).toMatchObject([{ rule: "slow-pattern", path: "/properties/title/pattern" }]);
  });
});

test("the log is JSON unless stderr is a terminal, or text is asked for", async () => {
  const cwd = folderWith({
    "tools/it.ts": `import { tool } from "toolwright";
      export default tool({ execute(_, { log }) { log.warn("two\\nlines", { n: 1n, url: new URL("https://me:secret@example.com/a?key=secret"), cause: Object.assign(new Error("no"), { token: "secret" }) }); throw new Error("fault"); } });`,
  });
  const lines = async (format) =>
    (await run(["call", "it", "--json"], { cwd, env: { TOOLWRIGHT_LOG: format } })).stderr.trimEnd().split("\n");
  expect((await lines("")).map((line) => JSON.parse(line))).toEqual([
    {
      time: expect.any(String),
      level: "warn",
      message: "it: two\nlines",
      data: { n: "1", url: "https://example.com/a", cause: "Error: no" },
    },
    {
      time: expect.any(String),
      level: "error",
      message: expect.stringContaining("error id"),
      error: expect.stringMatching(/^Error: fault\n +at .*it\.ts/),
    },
  ]);
  expect((await lines("text"))[0]).toBe("warn: it: two");
});
