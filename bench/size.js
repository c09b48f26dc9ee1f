// What an install puts into an empty folder: ours from a packed tarball, and each peer with what its server here imports.
import { execSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rounded } from "./contestants.js";
import bench from "./package.json" with { type: "json" };

const scratch = mkdtempSync(join(tmpdir(), "toolwright-size-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
const npm = (args, cwd) => execSync(`npm ${args} --ignore-scripts --loglevel=error`, { cwd, encoding: "utf8" });

const packed = npm(`pack --json --pack-destination "${scratch}"`, join(import.meta.dirname, ".."));
const tarball = `"${join(scratch, JSON.parse(packed)[0].filename)}"`;
const pinned = (...names) => names.map((name) => `${name}@${bench.dependencies[name]}`).join(" ");

const installs = {
  Toolwright: tarball,
  tmcp: pinned("tmcp", "@tmcp/adapter-zod", "@tmcp/transport-http", "@tmcp/transport-stdio", "srvx", "zod"),
  "official SDK": pinned("@modelcontextprotocol/server", "@modelcontextprotocol/node", "zod"),
  fastmcp: pinned("fastmcp", "zod"),
};

/** The name and size of each package that `npm install` brings. */
function install(args) {
  const folder = mkdtempSync(join(scratch, "install-"));
  writeFileSync(join(folder, "package.json"), "{}");
  npm(`install ${args} --no-audit --no-fund`, folder);
  const { packages } = JSON.parse(readFileSync(join(folder, "node_modules/.package-lock.json"), "utf8"));
  return Object.keys(packages).map((path) => [path.replaceAll("node_modules/", ""), bytesIn(join(folder, path))]);
}

/** The files' own lengths, which do not depend on the file system. A nested package is counted by itself. */
function bytesIn(folder) {
  return readdirSync(folder, { withFileTypes: true }).reduce((sum, entry) => {
    const path = join(folder, entry.name);
    return (
      sum +
      (entry.isFile() ? statSync(path).size : entry.isDirectory() && entry.name !== "node_modules" ? bytesIn(path) : 0)
    );
  }, 0);
}

const mib = (packages) => rounded(packages.reduce((sum, [, bytes]) => sum + bytes, 0) / 2 ** 20, 1);
const results = Object.entries(installs).map(([name, args]) => [name, install(args)]);

console.log("\nAn install into an empty folder.");
console.table(
  Object.fromEntries(results.map(([name, packages]) => [name, { packages: packages.length, MiB: mib(packages) }])),
);

const ours = results[0][1].toSorted((a, b) => b[1] - a[1]);
const large = ours.filter(([, bytes]) => bytes > 2 ** 18);
console.log("\nThe packages of ours.");
console.table({
  ...Object.fromEntries(large.map((entry) => [entry[0], { MiB: mib([entry]) }])),
  [`${ours.length - large.length} others`]: { MiB: mib(ours.slice(large.length)) },
});
