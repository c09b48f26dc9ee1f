import type { Files } from "./files.ts";

const tsconfig = `{
  "compilerOptions": {
    "target": "es2023",
    "module": "preserve",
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

const test = `import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";

test("add", async () => {
  const client = await createTestClient(new URL("add.ts", import.meta.url));
  onTestFinished(() => client.close());
  const result = await client.call("add", { a: 2, b: 3 });
  expect(result.text).toBe("5");
});
`;

/** The files of a new project, apart from package.json. */
export function starterFiles(name: string): Files {
  return {
    "toolwright.config.ts": `import { defineApp } from "toolwright";

export default defineApp({
  name: ${JSON.stringify(name)},
  version: "0.1.0",
});
`,
    "tools/add.ts": tool,
    "tools/add.test.ts": test,
    "tsconfig.json": tsconfig,
    ".gitignore": "node_modules/\n.env\n*.mcpb\n",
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
