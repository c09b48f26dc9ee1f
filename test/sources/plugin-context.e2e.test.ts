import { describe, expect, test } from "vitest";
import { folderWith, run } from "../support/process.ts";
import { pluginFile } from "./support/plugin.ts";

/** A project with a tool for each of `bodies`. */
function project(bodies, settings = {}, files = {}) {
  const args = "{ command: tool.schema.string().default('') }";
  const tools = Object.entries(bodies).map(([name, body]) => [
    `.opencode/tools/${name}.ts`,
    pluginFile(body as string, "let runs = 0;", args),
  ]);
  return folderWith({ ...Object.fromEntries(tools), "opencode.json": JSON.stringify(settings), ...files });
}

const ASK = `context.ask({ permission: "bash", patterns: args.command.split(","), always: [args.command.split(" ")[0] + " *"], metadata: {} })`;
const shell = `runs++; await ${ASK}; return "run " + runs;`;

describe("ask()", () => {
  test("can be approved on the command line", async () => {
    const cwd = project({ shell });
    const args = ["call", "shell", "command=ls"];
    const [, id] = /consent approve (\w+)/.exec((await run(args, { cwd })).stderr);
    expect((await run(["consent", "approve", id, "--yes"], { cwd })).code).toBe(0);
    expect((await run(args, { cwd })).stdout).toBe("run 1\n");
  });
});
