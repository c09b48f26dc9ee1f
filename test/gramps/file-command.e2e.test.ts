import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { unzipSync } from "fflate";
import { expect, onTestFinished, test } from "vitest";
import { cli, folderWith, run } from "../support/process.ts";
import { toXml, writeDesktopTree, writeTree } from "./support/files.js";
import { smallTree } from "./support/tree.ts";

async function connect(args, env = {}) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }));
  onTestFinished(() => client.close());
  return async (name, given = {}) => JSON.stringify(await client.callTool({ name, arguments: given }));
}

test("--check names the desktop's trees, and reads one by its name", async () => {
  const HOME = folderWith();
  const env = { HOME, XDG_DATA_HOME: "" };
  writeDesktopTree(join(HOME, ".local/share/gramps/grampsdb/a"), smallTree(), "Hale family");
  expect(await run(["gramps", "--check"], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/No family tree is set[^]*--demo[^]*- "Hale family"/),
  });
  const { stdout } = await run(["gramps", "--file", "Hale family", "--check"], { env });
  expect(stdout).toMatch(
    /^Opened .*sqlite\.db\.\nTree: Hale family\n[^]*set GRAMPS_MEDIA_DIR[^]*can only read[^]*=strict/,
  );
  expect(stdout).toMatch(/"--file",\s+"Hale family"/);
});

test("a file that cannot be served stops HTTP, and is explained by each tool on stdio", async () => {
  const file = join(folderWith({ "tree.ged": "0 HEAD\n0 TRLR\n" }), "tree.ged");
  expect(await run(["gramps", "--file", file, "--port", "0"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is a GEDCOM file"),
  });
  expect(await (await connect([cli, "gramps", "--file", file]))("get_tree_stats")).toContain("is a GEDCOM file");
});

test("a tree that would not fit in Node's memory is refused, and does not end the process", async () => {
  const people = Array.from({ length: 500_000 }, (_, at) => `<person handle="_${at}"/>`).join("");
  const file = join(
    folderWith({ "a.gramps": toXml({}).replace("<people/>", `<people>${people}</people>`) }),
    "a.gramps",
  );
  const call = await connect(["--max-old-space-size=200", cli, "gramps", "--file", file]);
  expect(await call("get_tree_stats")).toContain("does not fit in Node's memory");
});

test("a settings file names a tree and its media from its own folder", async () => {
  const folder = folderWith({ "gramps.txt": "\ufeffGRAMPS_FILE=example.gramps\r\nGRAMPS_MEDIA_DIR=media\r\n" });
  await writeTree(folder, ".gramps", smallTree());
  const { stdout } = await run(["gramps", "--settings", join(folder, "gramps.txt"), "--check"]);
  expect(stdout).toContain("Media: the file of O0001 can be shown.");
});

test("--demo serves the invented family, whatever tree the variables name", async () => {
  const call = await connect([cli, "gramps", "--demo"], { GRAMPS_FILE: "missing.gramps" });
  expect(await call("get_relations", { handle: "I0020", other_handle: "I0013" })).toContain("cousin");
});

test("install --tree gives an entry that works from any folder, and never takes a tree for the client's file", async () => {
  const cwd = folderWith();
  await writeTree(cwd, ".gramps", smallTree());
  const install = (...args) => run(["install", "cursor", "gramps", ...args], { cwd, env: { HOME: cwd } });
  for (const mistaken of ["example.gramps", "Hale family"])
    expect((await install("--file", mistaken)).stderr).toContain("Name a family tree with --tree");
  expect(existsSync(join(cwd, "Hale family"))).toBe(false);

  const { stdout } = await install("--file", "mcp.json", "--tree", "example.gramps", "--media-dir", "media");
  expect(stdout).toMatch(/Opened .*example\.gramps\.\nPrivacy: .*=strict/);
  const { args } = JSON.parse(readFileSync(join(cwd, "mcp.json"), "utf8")).mcpServers.gramps;
  expect(await (await connect(args))("get_media_file", { handle: "O0002" })).toContain("Dear Tom");
});

test("bundle --tree asks for a tree and the privacy, and reads a desktop tree on its own", async () => {
  const cwd = folderWith();
  expect((await run(["bundle", "gramps", "--tree"], { cwd })).stdout).toContain(
    "It asks for: Family tree, Folder of scans and photos, Privacy.",
  );
  const root = folderWith(unzipSync(readFileSync(join(cwd, "gramps-desktop.mcpb"))));
  const manifest = JSON.parse(readFileSync(join(root, "manifest.json"), "utf8"));
  expect(manifest.tools.map(({ name }) => name)).not.toContain("create_person");

  const { file, media } = await writeTree(cwd, "desktop tree", smallTree());
  const env = { GRAMPS_FILE: file, GRAMPS_MEDIA_DIR: media!.dir, GRAMPS_PRIVACY: "show-all" };
  const call = await connect([join(root, manifest.server.entry_point)], env);
  expect(await call("get_media_thumbnail", { handle: "O0001" })).toContain("image/jpeg");
});
