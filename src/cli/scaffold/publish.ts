// `generate publish`: the files with which a project is run by npx or Docker, and listed in the MCP registry.
import { appendFileSync, chmodSync, existsSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { parseEnv } from "node:util";
import { SetupError } from "../../core/errors.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { findConfig, projectAt } from "../../sources/project/layout.ts";
import { readTextFile } from "../../sources/text-file.ts";
import type { Path } from "../edit/format.ts";
import { json } from "../edit/json.ts";
import { announce, announceNextSteps, createFiles, pathExists, readJsonFile } from "../files.ts";
import { UsageError } from "../terminal.ts";
import { hasViews, VIEW_PACKAGES } from "./view.ts";

type PackageJson = Record<string, unknown> & { name: string; version: string };
type Edit = readonly [path: Path, value: unknown];

const SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
const MAX_NAME = 200;
const MAX_DESCRIPTION = 100;
const BIN = "bin/serve.mjs";

/**
 * What belongs in neither a package nor an image. Both kinds of ignore file read these patterns alike. The exception
 * names one path, because npm publishes the files of every ignored folder in which an exception could match.
 */
const PRIVATE = [
  "**/.env",
  "**/.env.*",
  "!/.env.example",
  "**/*.env",
  "**/.envrc",
  "**/.dev.vars*",
  ...["key", "p12", "pfx"].map((extension) => `**/*.${extension}`),
  "**/.toolwright",
  "**/*.mcpb",
  // A store or an audit log can lie anywhere in the project, since a flag or a variable can name it.
  ...["db", "sqlite", "sqlite3"].flatMap((extension) => [`**/*.${extension}`, `**/*.${extension}-*`]),
  "**/*.log",
  "**/*.log.[0-9]*",
  "**/audit*.jsonl*",
];

/** Adds what is missing, and keeps the files that exist. Run again, it brings server.json's version up to date. */
export function generatePublish(given: string | undefined): void {
  const root = projectAt(process.cwd());
  if (root === undefined) throw new SetupError('This folder is in no project. Make one with "toolwright init".');
  const own = readPackageJson(root);
  const name = registryName(given, own);
  const serverFile = join(root, "server.json");
  const serverEdits = pathExists(serverFile) ? serverJsonEdits(readJsonFile(serverFile), name, own) : undefined;
  const files = {
    [BIN]: launcher,
    Dockerfile: dockerfile(name),
    ...(!serverEdits && { "server.json": `${JSON.stringify(serverJson(root, name, own), null, 2)}\n` }),
  };

  for (const [path, text] of Object.entries(files)) {
    if (pathExists(join(root, path))) announce("keep", join(root, path));
    else createFiles(root, { [path]: text });
  }
  chmodSync(join(root, BIN), 0o755);
  if (serverEdits) editJsonFile(serverFile, serverEdits);
  editJsonFile(join(root, "package.json"), packageJsonEdits(root, name, own));
  // npm reads .gitignore only where there is no .npmignore.
  addLines(join(root, pathExists(join(root, ".npmignore")) ? ".npmignore" : ".gitignore"), PRIVATE);
  addLines(join(root, ".dockerignore"), ["**/node_modules", ".git", "**/.npmrc", ...PRIVATE]);

  announceNextSteps(["npm install", "npm pack --dry-run", "npm publish", "mcp-publisher publish"]);
}

function readPackageJson(root: string): PackageJson {
  const own = readJsonFile(join(root, "package.json"));
  if (
    !isRecord(own) ||
    typeof own["name"] !== "string" ||
    !/^\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(String(own["version"]))
  )
    throw new SetupError('package.json needs a "name", and a "version" such as 1.0.0.');
  if (getOwn(own["dependencies"], "toolwright") === undefined)
    throw new SetupError(
      'package.json needs toolwright among its "dependencies", since the published server runs on it.',
    );
  return own as PackageJson;
}

function registryName(given: string | undefined, own: PackageJson): string {
  const owner = gitHubRepository(own)?.split("/")[0];
  const name = given ?? own["mcpName"] ?? (owner && `io.github.${owner}/${basename(own.name)}`);
  if (typeof name === "string" && name.length <= MAX_NAME && /^[a-z\d.-]+\/[\w.-]+$/i.test(name)) return name;
  throw new UsageError(
    `Give the server's name in the MCP registry, which is a reversed domain, a slash and a name: toolwright generate publish io.github.USER/${basename(own.name)}`,
  );
}

/** Returns `owner/name`, if the package's repository is on GitHub. */
function gitHubRepository({ repository }: PackageJson): string | undefined {
  const address = String(getOwn(repository, "url") ?? repository);
  return /(?:^|^github:|[/@]github\.com[/:])([\w-]+\/[\w.-]+?)(?:\.git)?\/?(?:#.*)?$/.exec(address)?.[1];
}

function serverJson(root: string, name: string, own: PackageJson): object {
  const { version, description } = own;
  const given = typeof description === "string" ? description.trim() : "";
  // The registry counts characters, and not UTF-16 units.
  const letters = Array.from(given || `The MCP server ${own.name}`);
  const kept = letters.length > MAX_DESCRIPTION ? [...letters.slice(0, MAX_DESCRIPTION - 1), "…"] : letters;
  const repository = gitHubRepository(own);
  const example = join(root, ".env.example");
  const variables = existsSync(example) ? Object.keys(parseEnv(readTextFile(example))) : [];
  return {
    $schema: SCHEMA,
    name,
    description: kept.join(""),
    version,
    repository: repository && { url: `https://github.com/${repository}`, source: "github" },
    packages: [
      {
        registryType: "npm",
        identifier: own.name,
        version,
        runtimeHint: "npx",
        transport: { type: "stdio" },
        // A name does not show whether its value is a secret, so each is taken for one.
        environmentVariables: variables.map((variable) => ({ name: variable, isSecret: true })),
      },
    ],
  };
}

function serverJsonEdits(server: unknown, name: string, own: PackageJson): Edit[] {
  if (!isRecord(server) || !Array.isArray(server["packages"]))
    throw new SetupError('server.json exists, but has no "packages". Move it away to get a new one.');
  const packages = server["packages"].map((entry: unknown) =>
    isRecord(entry) && entry["identifier"] === own.name ? { ...entry, version: own.version } : entry,
  );
  const fields = Object.entries({ name, version: own.version, packages });
  return fields
    .filter(([field, value]) => JSON.stringify(server[field]) !== JSON.stringify(value))
    .map(([field, value]) => [[field], value]);
}

function packageJsonEdits(root: string, name: string, own: PackageJson): Edit[] {
  const edits: Edit[] = [];
  if (own["mcpName"] !== name) edits.push([["mcpName"], name]);
  if (own["private"]) edits.push([["private"], false]);
  // npx runs the command that has the package's name.
  const command = basename(own.name);
  if (typeof own["bin"] !== "string" && getOwn(own["bin"], command) === undefined) edits.push([["bin", command], BIN]);
  const extend = (field: string, wanted: readonly string[]): void => {
    const present = own[field] ?? [];
    if (!Array.isArray(present)) return;
    const missing = wanted.filter((item) => !present.includes(item));
    if (missing.length > 0) edits.push([[field], [...present, ...missing]]);
  };
  // A dependency on a local file cannot be installed from a registry, so it has to travel inside the package.
  const local = Object.entries(own["dependencies"] as object).filter(([, range]) => String(range).startsWith("file:"));
  extend(
    "bundledDependencies" in own ? "bundledDependencies" : "bundleDependencies",
    local.map(([dependency]) => dependency),
  );
  // A published server bundles its views as it starts, and is installed without its devDependencies.
  for (const dependency of hasViews(root) ? VIEW_PACKAGES : []) {
    const range = getOwn(own["devDependencies"], dependency);
    if (range !== undefined)
      edits.push([["dependencies", dependency], range], [["devDependencies", dependency], undefined]);
  }
  if (own["files"]) {
    const config = findConfig(root);
    const folders = ["tools", "prompts", "resources"].filter((folder) => existsSync(join(root, folder)));
    // With "files", npm does not read the project's ignore file.
    const excluded = PRIVATE.filter((pattern) => !pattern.startsWith("!")).map((pattern) => `!${pattern}`);
    extend("files", [...folders, ...(config ? [basename(config)] : []), ...excluded]);
  }
  return edits;
}

function editJsonFile(file: string, edits: readonly Edit[]): void {
  if (edits.length === 0) return announce("keep", file);
  let text = readTextFile(file);
  for (const [path, value] of edits) text = value === undefined ? json.remove(text, path) : json.set(text, path, value);
  writeFileSync(file, text);
  announce("update", file);
}

function addLines(file: string, lines: readonly string[]): void {
  const isNew = !existsSync(file);
  const text = isNew ? "" : readTextFile(file);
  const present = text.split(/\r?\n/);
  const missing = lines.filter((line) => !present.includes(line));
  if (missing.length === 0) return announce("keep", file);
  appendFileSync(file, `${present.at(-1) === "" ? "" : "\n"}${missing.join("\n")}\n`);
  announce(isNew ? "create" : "update", file);
}

const launcher = `#!/usr/bin/env node
// Serves this package's tools. It takes the flags of "toolwright serve".
import { fileURLToPath } from "node:url";

const project = fileURLToPath(new URL("..", import.meta.url));
process.argv.splice(2, 0, "serve", project);
await import(new URL("dist/cli/main.js", import.meta.resolve("toolwright/package.json")).href);
`;

function dockerfile(name: string): string {
  return `FROM node:24-slim AS install
WORKDIR /project
COPY . .
RUN if [ -f package-lock.json ]; then npm ci --omit=dev; else npm install --omit=dev; fi
# The image gets the files that npm would publish, so what git ignores stays behind.
RUN npm pack --ignore-scripts --pack-destination /tmp && mkdir /app && tar -xzf /tmp/*.tgz -C /app --strip-components=1
RUN rm -rf /app/node_modules && mv node_modules /app

FROM node:24-slim
LABEL io.modelcontextprotocol.server.name="${name}"
ENV NODE_ENV=production
WORKDIR /app
COPY --from=install /app .

# The server cannot write to /app, so it keeps its store and audit log under XDG_STATE_HOME.
RUN mkdir /data && chown node:node /data
ENV XDG_STATE_HOME=/data
VOLUME /data

USER node
EXPOSE 8080
ENTRYPOINT ["node", "${BIN}"]
CMD ["--http", "--host", "0.0.0.0", "--port", "8080"]
`;
}
