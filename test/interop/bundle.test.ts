import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, sep } from "node:path";
import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";
import { expect, test } from "vitest";
import { bundle, connectTo, repositoryWithManifest, shop } from "../cli/bundle-support.ts";
import { startApi } from "../gramps/support/tree.ts";
import { folderWith, serve, startNode } from "../support/process.ts";

async function mcpb(...args) {
  const handle = startNode([join(import.meta.dirname, "node_modules/@anthropic-ai/mcpb/dist/cli/cli.js"), ...args]);
  expect(await handle.exited, handle.stdout + handle.stderr).toBe(0);
}

/** Builds a bundle and deletes its source. The official tool then unpacks it, validates it and fills in its settings. */
async function installed(files, args, userConfig, root = folderWith()) {
  const [cwd, out] = [folderWith(files), join(folderWith(), "out.mcpb")];
  expect(await bundle([...args, "--out", out], { cwd })).toMatchObject({ code: 0 });
  for (const path of Object.keys(files)) rmSync(join(cwd, path));
  await mcpb("unpack", out, root);
  await mcpb("validate", join(root, "manifest.json"));
  const manifest = JSON.parse(readFileSync(join(root, "manifest.json"), "utf8"));
  const config: any = await getMcpConfigForManifest({
    manifest,
    extensionPath: root,
    systemDirs: {},
    userConfig,
    pathSeparator: sep,
  });
  return { manifest, config, out };
}

const textOf = async (client, name, args = {}) => (await client.callTool({ name, arguments: args })).content[0].text;

test("a project with dependencies and a task; the same files give the same bytes", async () => {
  const build = () => installed(shop, ["--env", "SHOP_KEY", "--env", "REGION?"], { shop_key: "key" });
  const [first, second] = [await build(), await build()];
  expect(await textOf(await connectTo(first.config, folderWith()), "greet")).toBe("old new key nowhere!");
  expect(readFileSync(first.out).equals(readFileSync(second.out))).toBe(true);
});

test("a manifest, also after an update of the bundle", async () => {
  const [root, home] = [folderWith(), folderWith()];
  for (const version of ["2.1.0", "2.2.0"]) {
    const yaml = repositoryWithManifest[".mcp/manifest.yml"].replace("2.1.0", version);
    const files = { ...repositoryWithManifest, ".mcp/manifest.yml": yaml };
    const { manifest, config } = await installed(files, [], { git_mcp_secret_api_token: "long-enough" }, root);
    expect(manifest).toMatchObject({ name: "docs", version });
    const client = await connectTo(config, home);
    expect(await textOf(client, "ask")).toBe("has a token");
    const [{ uri }] = (await client.listResources()).resources;
    expect((await client.readResource({ uri })).contents[0].text).toBe("Read me");
    expect(
      (await client.getPrompt({ name: "page", arguments: { page: "one" } })).messages[0].content.resource.text,
    ).toBe("One");
    await client.close();
  }
});

test("a server's URL, whose header is asked for", async () => {
  const source = folderWith({
    "toolwright.config.ts": `import { defineApp } from "toolwright";
export default defineApp({ authenticate: (request) => ({ id: request.headers.get("x-user") ?? "" }) });`,
    "tools/who.ts": `import { tool } from "toolwright";
export default tool({ description: "Who", execute: (_, { user }) => user.id });`,
  });
  const { url } = await serve("http", { source });
  const { config } = await installed({}, [url, "--header", "X-User: author"], { header_x_user: "reader" });
  expect(readFileSync(config.args[0], "utf8")).not.toContain("author");
  expect(await textOf(await connectTo(config, folderWith()), "who")).toBe("reader");
});

test("gramps asks for its address and login, and runs in a host that imports it", async () => {
  const { url } = await startApi();
  const login = { gramps_api_url: url, gramps_username: "owner", gramps_password: "owner-pw" };
  const { manifest, config } = await installed({}, ["gramps"], { ...login, gramps_privacy: "show-all" });
  expect(Object.keys(manifest.user_config).filter((key) => manifest.user_config[key].required)).toEqual(
    Object.keys(login),
  );
  expect(manifest.user_config.gramps_password.sensitive).toBe(true);

  // As Claude Desktop's does, this host has arguments of its own. It passes input on only once the import has finished.
  const home = folderWith();
  writeFileSync(
    join(home, "host.mjs"),
    `import { PassThrough } from "node:stream";
import { pathToFileURL } from "node:url";
const [real, relayed] = [process.stdin, new PassThrough()];
Object.defineProperty(process, "stdin", { value: relayed });
await import(pathToFileURL(process.argv[2]));
real.pipe(relayed);`,
  );
  const client = await connectTo({ ...config, args: [join(home, "host.mjs"), ...config.args, "--type=utility"] }, home);
  expect((await client.listTools()).tools.map(({ name }) => name).toSorted()).toEqual(
    manifest.tools.map(({ name }) => name).toSorted(),
  );
  expect(await textOf(client, "get_tree_stats")).toContain("6 people");
  const { content } = await client.callTool({ name: "get_media_thumbnail", arguments: { handle: "O0001", size: 32 } });
  expect(content).toContainEqual(expect.objectContaining({ type: "image", mimeType: "image/jpeg" }));
});
