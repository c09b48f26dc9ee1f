import { Command } from "commander";
import { addAuthoring } from "./flags/authoring.ts";
import { addBundle } from "./flags/bundle.ts";
import { collect, offering, run, serving, STORE } from "./flags/common.ts";
import { addDev } from "./flags/dev.ts";
import { addGramps } from "./flags/gramps.ts";
import { addInstall } from "./flags/install.ts";
import { addManifestCommands } from "./flags/manifest.ts";
import { addOperating } from "./flags/operating.ts";
import { readingSources, SOURCE } from "./flags/sources.ts";
import { manifest } from "./package.ts";

/** Every command's flags. A command's code is loaded only when it runs. */
export function createProgram(afterDashes: readonly string[] | undefined): Command {
  const program = new Command("toolwright")
    .description("Write a tool for a language model as one small file, and serve it to every MCP client.")
    .version(manifest.version)
    .configureOutput({ outputError: (text, write) => write(`${oneLine(text)}\n`) })
    .exitOverride();

  const reading = (name: string, description: string): Command =>
    readingSources(program.command(name).description(description), afterDashes);

  program.hook("preAction", (_, command) => {
    if (afterDashes && !command.getOptionValue("command")) command.error(`error: ${command.name()} takes no "--"`);
  });

  addAuthoring(program);
  addManifestCommands(program);

  serving(reading("serve", "serve tools to MCP clients, on stdio unless --http is given"))
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .option("--no-worker", "only accept tasks, and leave running them to other processes")
    .action(run(() => import("./commands/serve.ts")));

  addDev(program, afterDashes);

  reading("worker", "run tasks, and serve no clients")
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .option("--store <store>", STORE)
    .option("--audit <file>", "record how each task ends in this file")
    .action(run(() => import("./commands/worker.ts")));

  offering(reading("list", "show the tools, prompts and resources"))
    .argument("[source...]", `${SOURCE} (default: ".")`)
    .option("--json", "print them as clients receive them")
    .action(run(() => import("./commands/list.ts")));

  offering(reading("call", "call a tool"))
    .argument("<name>", "the tool")
    .argument("[key=value...]", "its arguments; repeat a key to make a list")
    .option("--args <json>", "its arguments as a JSON object")
    .option("--from <source>", `${SOURCE} (default: ".")`)
    .option("--store <store>", STORE)
    .option("--yes", "give any consent that the tool asks for")
    .option("--json", "print the MCP result object")
    .configureOutput({
      outputError: (text, write) =>
        write(
          `${oneLine(text)}${text.includes("unknown option") ? " A tool's arguments are written key=value." : ""}\n`,
        ),
    })
    .action(run(() => import("./commands/call.ts")));

  reading("lint", "report what providers and clients would refuse or lose")
    .argument("[source...]", `${SOURCE}, or a JSON file of tools (default: ".")`)
    .option("--target <target>", "a provider or client to check for; may be repeated (default: all)", collect)
    .option("--json", "print the findings as JSON")
    .action(run(() => import("./commands/lint.ts")));

  addInstall(program, afterDashes);
  addBundle(program, afterDashes);
  addOperating(program);
  addGramps(program);

  return program;
}

function oneLine(text: string): string {
  return text.trim().replaceAll("\n", " ");
}
