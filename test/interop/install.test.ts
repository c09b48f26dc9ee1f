import { execSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { folderWith, repository } from "../support/process.ts";

function sh(cwd, command, input = "") {
  try {
    return execSync(command, { cwd, input, encoding: "utf8", stdio: "pipe", env: { ...process.env, NO_COLOR: "1" } });
  } catch ({ message, stdout }: any) {
    throw new Error(`${message}\n${stdout}`);
  }
}

/** The working tree as a fresh clone would have it, so that packing it cannot disturb this checkout's build. */
function freshCopy() {
  const root = folderWith();
  const files = sh(repository, "git ls-files -z --cached --others --exclude-standard").split("\0");
  for (const file of files)
    if (file && existsSync(join(repository, file))) cpSync(join(repository, file), join(root, file));
  return root;
}

const routes = {
  "an npm pack tarball"() {
    const root = freshCopy();
    sh(root, "npm ci && npm pack");
    return join(
      root,
      readdirSync(root).find((name) => name.endsWith(".tgz")),
    );
  },
  "a git+file:// URL"() {
    const root = freshCopy();
    sh(root, "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test");
    return `git+${pathToFileURL(root).href}`;
  },
};

test.each(Object.keys(routes))("installed from %s, init, generate, call and serve work", (route) => {
  const source = routes[route]();
  const home = folderWith({ "package.json": "{}" });
  sh(home, `npm install "${source}"`);
  const project = join(folderWith(), "shop");
  sh(home, `npx toolwright init "${project}"`);
  // The new project must stand without the copy that made it.
  rmSync(join(home, "node_modules"), { recursive: true });

  sh(project, "npm install");
  sh(
    project,
    'npx toolwright generate tool SendEmail to:string "cc:string[]" "limit:number?" --destructive --title "Send email"',
  );
  sh(project, "npm run typecheck");
  expect(sh(project, "npm test")).toContain("2 passed");
  expect(sh(project, "npx toolwright call add a=2 b=3")).toBe("5\n");
  const { result } = JSON.parse(
    sh(project, "npx toolwright serve", '{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n'),
  );
  expect(result.tools.map(({ name }) => name)).toEqual(["add", "send_email"]);
});
