import { tool } from "../../core/tool.ts";
import type { Extension } from "../../mcp/extension.ts";
import { runOf } from "../../runtime/call/context.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { ScriptRunner } from "./runner.ts";

const DESCRIPTION = `Run JavaScript that calls this server's other tools, to do several steps at once or to filter a large result.
The code is the body of an async function: call \`await tools.NAME(args)\`, and \`return\` the answer. Write _ for a - in a name. \
A call gives the tool's data, or else its text, and throws if the tool fails. describe_tool has each tool's signature. \
console.log is shown. There is no network, file system or import, and nothing is kept between scripts.`;

/** Code mode. `run_code` runs a model's script in the sandbox, where it can do nothing but call tools. */
export function createCodeExtension(runtime: Runtime, override: boolean | undefined): Extension {
  let runner: Promise<ScriptRunner> | undefined;
  const definition = tool({
    description: DESCRIPTION,
    inputSchema: {
      type: "object",
      properties: { code: { type: "string", description: "The body of an async function, in plain JavaScript" } },
      required: ["code"],
    },
    readOnly: false,
    // A script has a time limit of its own.
    timeout: Infinity,
    async execute(args, ctx) {
      runner ??= import("./runner.ts").then(({ ScriptRunner }) => new ScriptRunner(runtime));
      return (await runner).run((args as { code: string }).code, runOf(ctx));
    },
  });

  return {
    builtInTools(tools, app) {
      if (!(override ?? app.config.code)) return [];
      return [
        { name: "run_code", definition, origin: "Toolwright's code mode", accompanies: tools, isClientOnly: true },
      ];
    },
    close: async () => (await runner)?.close(),
  };
}
