import { cpSync } from "node:fs";
import { join } from "node:path";
import { folderWith, repository, run } from "../../support/process.ts";

export const IMPORT = 'import { tool } from "@opencode-ai/plugin";\n';

/** A file whose default export runs `body`, with `args` and `context`. */
export const pluginFile = (body = 'return "ok";', before = "", args = "{}") =>
  `${IMPORT}${before}\nexport default tool({ description: "A tool", args: ${args}, async execute(args, context) { ${body} } });\n`;

export async function list(cwd, args = [], env = {}) {
  const { stdout, code, stderr } = await run(["list", "--json", ...args], { cwd, env });
  const tools = stdout ? JSON.parse(stdout).tools : [];
  const lines = stderr.replaceAll("\\", "/").split("\n").filter(Boolean);
  return { code, tools, lines, names: tools.map(({ name }) => name).toSorted() };
}

/** A copy of the project whose tool uses Bun's API, a value to call it with, and what each case has to give. */
export function bunProject() {
  const root = folderWith();
  cpSync(join(repository, "test/fixtures/plugin"), root, { recursive: true });
  const value = "a b'c\"d $HOME; `id` $(id) * \\ é\n-n";
  const expected = {
    operators: "yes\na\nb\n",
    values: `<${value}><in ${value}><in ${value}><--to=${value}><${value}><><${value}>`,
    failure: [true, 3, "out\n", "err\n", 1],
    settings: `${root}/inner\nhi\n`,
    readers: [["a", "b", ""], { n: 1 }, [255]],
    redirects: "200007",
    files: [false, 11, 11, { é: 1 }, "{", "application/json;charset=utf-8", "ENOENT"],
    writer: "ab",
    spawn: [2, 2, "typed", value, "blob"],
    scanning: [
      "./a.md",
      "a.md,d/e (1).md",
      ".c.md,.f/g.md,a.md,d/e (1).md",
      "d/e (1).md,link/e (1).md",
      "a.md,b.txt,d,link",
      "a.md,b.txt",
      true,
    ],
    matching: ["a,b,ab,.a,(a),*", "a/b,a/c/b", "ab,.a,a/b,a/c/b,(a)", "b,*", "ab", "a,b,a/b", "(a)", "*", "a/b,a/c/b"],
    spawnSync: [2, false, "typed", value, "SIGTERM", true, "ENOENT"],
    smallCalls: [
      [1, 0],
      true,
      null,
      true,
      "900150983cd24fb0d6963f7d28e17f72",
      "said\n",
      "&lt;&#x27;&amp;&quot;&gt;",
      "bold",
    ],
    longOutput: 1_000_000,
    stopping: [143, 143, "SIGTERM", "ENOENT"],
  };
  return { root, value, expected };
}
