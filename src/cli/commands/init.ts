import { existsSync, mkdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { testFile } from "../../console/source-code.ts";
import { SetupError } from "../../core/errors.ts";
import { ancestry, displayPath, isFolder } from "../../sources/paths.ts";
import { findConfig } from "../../sources/project/layout.ts";
import { announce, announceNextSteps, createFiles, pathExists, type Files } from "../files.ts";
import { writePackageJson } from "../scaffold/package-json.ts";

/** Adds what a project needs to a folder. Files that are there already are kept; package.json is added to. */
export default async function init(folder: string): Promise<void> {
  const root = resolve(folder);
  const file = ancestry(root).find((path) => existsSync(path) && !isFolder(path));
  if (file) throw new SetupError(`${displayPath(file)} is a file, not a folder.`);
  if (findConfig(root)) throw new SetupError(`${root} is a project already. Add to it with "toolwright generate".`);
  const name =
    basename(root)
      .toLowerCase()
      .replace(/[^a-z\d._-]+/g, "-")
      .replace(/^[._-]+|-+$/g, "") || "tools";

  mkdirSync(root, { recursive: true });
  await writePackageJson(root, name);
  // The example's test would fail against somebody's own tool of that name.
  const hasExample = pathExists(join(root, "tools/add.ts")) || pathExists(join(root, "tools/add.js"));
  for (const [path, text] of Object.entries(starterFiles(name))) {
    if (pathExists(join(root, path))) announce("keep", join(root, path));
    else if (!(hasExample && path.startsWith("tools/"))) createFiles(root, { [path]: text });
  }

  const steps = ["npm install", "npx toolwright call add a=2 b=3", "npm test"];
  if (root !== process.cwd()) steps.unshift(`cd ${/^[\w./-]+$/.test(folder) ? folder : `"${folder}"`}`);
  announceNextSteps(steps);
}

const tsconfig = `{
  "compilerOptions": {
    "target": "es2023",
    "module": "preserve",
    "jsx": "react-jsx",
    "types": ["node"],
    "strict": true,
    "noEmit": true,
    "allowImportingTsExtensions": true,
    "skipLibCheck": true
  }
}
`;

const tool = `import { tool, z } from "toolwright";

export default tool({
  description: "Add two numbers",
  args: { a: z.number(), b: z.number() },
  readOnly: true,
  execute: ({ a, b }) => \`\${a + b}\`,
});
`;

/** Returns the files of a new project, apart from package.json. */
export function starterFiles(name: string): Files {
  return {
    "toolwright.config.ts": `import { defineApp } from "toolwright";

export default defineApp({
  name: ${JSON.stringify(name)},
  version: "0.1.0",
});
`,
    "tools/add.ts": tool,
    "tools/add.test.ts": testFile("add", 'new URL("add.ts", import.meta.url)', [
      'const result = await client.call("add", { a: 2, b: 3 });',
      'expect(result.text).toBe("5");',
    ]),
    "tsconfig.json": tsconfig,
    ".gitignore": "node_modules/\ndist/\n.env\n*.mcpb\n",
    "README.md": `# ${name}

Tools for language models, served over MCP by Toolwright. Each file in \`tools/\` is a tool.

| Command | Does |
| --- | --- |
| \`npm install\` | Installs Toolwright, whose manual is in \`node_modules/toolwright/docs/\` |
| \`npm run dev\` | Serves the tools, reloads them on save, and prints the address of the web console |
| \`npx toolwright generate tool SendEmail to:string\` | Writes a tool and its test |
| \`npx toolwright list\` | Shows the tools |
| \`npx toolwright call add a=2 b=3\` | Calls one |
| \`npx toolwright serve\` | Serves them on stdio; add \`--http\` for HTTP |
| \`npm test\`, \`npm run typecheck\` | Checks them |
`,
  };
}
