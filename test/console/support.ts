import { cpSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { cli, eventually, folderWith, repository, startNode, type OnEnd } from "../support/process.ts";

/** A copy of the bookshop project, to be edited. */
export function bookshop(onEnd?: OnEnd) {
  const root = folderWith({}, onEnd);
  cpSync(join(repository, "test/fixtures/console"), root, { recursive: true });
  return root;
}

export const toolFile = (execute, head = "") =>
  `import { tool, z } from "toolwright";\n${head}\nexport default tool({ description: "A tool", execute: ${execute} });\n`;

/** Starts `toolwright dev` in `root`, or in `cwd`. */
export async function dev(
  root,
  { args = [] as string[], cwd = root, node = [] as string[], onEnd = onTestFinished as OnEnd } = {},
) {
  const home = folderWith({}, onEnd);
  const transport = args.includes("--stdio") ? [] : ["--port", "0"];
  const hasConsole = !args.includes("--no-console");
  const ports = hasConsole ? [...transport, "--console-port", "0"] : transport;
  const handle = startNode([...node, cli, "dev", ...ports, ...args], {
    cwd,
    onEnd,
    env: { HOME: home, USERPROFILE: home },
  });
  await eventually(() => expect(handle.stderr).toMatch(hasConsole ? /Console: .*\n/ : /Serving .*\n/));
  const page = /Console: (\S+)/.exec(handle.stderr)?.[1];

  /** Runs `action`, and waits until the server has said `expected` since. */
  const after = async (action, expected: RegExp | string = "Reloaded") => {
    const from = handle.stderr.length;
    action();
    await eventually(() => expect(handle.stderr.slice(from)).toMatch(expected));
    return handle.stderr.slice(from);
  };
  const save = (path, text, expected?) =>
    after(() => {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      // In one step, so that it is one reload however slow the machine is.
      writeFileSync(join(root, `${path}~`), text);
      renameSync(join(root, `${path}~`), join(root, path));
    }, expected);
  const api = async (name, request = {}): Promise<any> => {
    const response = await fetch(page!.replace("/?", `/api/${name}?`), {
      method: "POST",
      body: JSON.stringify(request),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  const url = /Serving .* at (http:\S+)/.exec(handle.stderr)?.[1].replace("0.0.0.0", "127.0.0.1");
  return Object.assign(handle, { url, page: page!, after, save, api });
}
