import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { defineApp } from "../../src/index.ts";
import { CallQueue } from "../../src/sandbox/call.ts";
import { resolveSandboxLimits } from "../../src/sandbox/limits.ts";
import { createServer } from "../../src/server/index.ts";
import { writeFileAtomically } from "../../src/sources/atomic-write.ts";
import { parseManifest } from "../../src/sources/manifest/document.ts";
import { openDraft } from "../../src/sources/manifest/edit.ts";
import { checkServable } from "../../src/sources/manifest/file-or-url.ts";
import { RateLimit } from "../../src/sources/manifest/rate-limit.ts";
import { actionsOf, entry, manifestText, manifestWith, returning, sha256, site } from "../sandbox/support.ts";
import { clientOf } from "../support/client.ts";
import { eventually, folderWith, repository } from "../support/process.ts";
import { hasSharedData } from "../support/shared.ts";
import { listenFor } from "../support/stores.ts";
import { join as connect, MODERN, textOf } from "../support/wire.ts";

const echo = returning("return input");
const cafe = join(repository, "test/fixtures/manifest");
const clean = readFileSync(join(cafe, "manifest.yml"), "utf8");

const lists = async (client) => ({
  tools: await client.listTools(),
  prompts: await client.listPrompts(),
  resources: (await client.listResources()).map(({ name }) => name),
});
const saved = (contents, name = "manifest.yml") => clientOf(join(folderWith({ [name]: contents }), name));

describe("reading a manifest", () => {
  test("lists what it declares, with whole schemas", async () => {
    const { tools, prompts, resources } = await lists(await clientOf(join(cafe, "manifest.yml")));
    expect(tools).toMatchObject([
      {
        name: "order",
        title: "Order",
        description: "Commande un café.\nÇa arrive tout de suite.\n",
        inputSchema: { properties: { size: { enum: ["small", "large"] }, cups: { minimum: 1 } }, required: ["size"] },
        annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true },
      },
    ]);
    expect(prompts).toMatchObject([{ name: "recommend", arguments: [{ name: "mood", required: true }] }]);
    expect(resources).toEqual(["menu"]);
  });

  test.skipIf(!hasSharedData)("git-doc-mcp's own loads and lists, with no request", async () => {
    const asked: string[] = [];
    const fetch = ({ url }) => (asked.push(url), Response.error());
    const source = join(repository, "../shared/data/actions/manifest.yml");
    const { tools, prompts, resources } = await lists(await clientOf({ source, fetch }));
    expect([tools.length, prompts.length, resources.length, asked]).toEqual([5, 3, 3, []]);
  });

  test.each(
    Object.entries({
      "a BOM": `\ufeff${clean}`,
      CRLF: clean.replaceAll("\n", "\r\n"),
      "CR alone": clean.replaceAll("\n", "\r"),
      "UTF-16": Buffer.from(`\ufeff${clean.replaceAll("\n", "\r\n")}`, "utf16le"),
      "big-endian UTF-16": Buffer.from(`\ufeff${clean}`, "utf16le").swap16(),
      "an unquoted 1.0": clean.replace('"1.0"', "1.0"),
      "an upper-case hash": clean.replace(/sha256:\w+/, (hash) => hash.toUpperCase()),
      "empty and unknown keys": `---\n${clean}secrets:\nauthor: someone\n`,
    }),
  )("with %s reads like a clean one", async (_, contents) => {
    expect(await lists(await saved(contents))).toEqual(await lists(await saved(clean)));
  });

  test.each([
    [Buffer.from(clean, "latin1"), "is neither UTF-8 nor UTF-16. Save it as UTF-8."],
    [
      clean.replace("version: 2.1.0", "version: 2.10"),
      ':4: version must be three numbers, such as 1.0.0; it is "2.10".',
    ],
    [clean.replace("actionHash", "actionhash"), /:8: tools\[0\].actionHash is missing. Is "actionhash" a misspelling/],
    [clean.replace("name: order", "name: my order"), ":8: tools[0].name must be 1 to 64 letters"],
    [clean.replace("type: object", "type: array"), ':14: tools[0].inputSchema.type must be "object", not "array".'],
    [clean.replace("required: true", "required: yes"), 'prompts[0].args[0].required must be true or false, not "yes".'],
    [clean.replace("./order.v1.js", "file:///order.js"), ":19: tools[0].action must be an http or https URL, or a"],
    [clean.replace("    title", "\ttitle"), /:9: This is not valid YAML: Tabs/],
    [clean.replace("title: Order", "title: Order: now"), /:9: .*needs quotes/],
    [`${clean}name: again\n`, "This is not valid YAML: Map keys must be unique"],
    [
      clean.replace(/tools:\n([^]*?\n)\n/, "tools:\n$1$1"),
      'tools[1].name is a duplicate: tools[0] is named "order" too.',
    ],
    [clean.replace("size: {", "size: &a { items: *a,"), "an alias refers to itself"],
    [
      manifestText({ resources: ["a", "b"].map((name) => ({ name, uri: "a.md" })) }),
      ':8: resources[1].uri is a duplicate: resources[0] has the URI "a.md" too.',
    ],
    [manifestText({}), "must have at least one tool, resource or prompt."],
    ["<!DOCTYPE html>\n<html>", ":1: This is a web page"],
    [clean.replace("name: café", "name:\u00a0café"), ":3: This line has a no-break space"],
    [clean.replace("title: Order", "title: Order\n    description:\u00a0x"), ":10: This line has a no-break space"],
    [`\`\`\`yaml\n${clean}\`\`\``, ":1: This is a Markdown code block"],
    ['{\n  "name": "n", // why\n  "secrets": []\n}', ":2: A comment in a manifest starts with #"],
    ['{\n  "name": "n",\n  /* why */ "secrets": []\n}', ":3: A comment in a manifest starts with #"],
    ['{\n  "x": {\n    "default": 2 // why\n  }\n}', ":3: A comment in a manifest starts with #"],
    ['// why\n{\n  "name": "n"\n}', ":1: A comment in a manifest starts with #"],
    ["", "is not a manifest"],
  ])("a mistake is named with its line and field: %#", async (contents, message) => {
    await expect(saved(contents)).rejects.toThrow(message);
  });

  test("a likely slip gets a warning, and what may be meant gets none", async () => {
    const text = "{{page}} {{ page }} {{pgae}} {{other}}";
    const fields = {
      author: "someone",
      secrets: [{ name: "TOKEN", scope: "https://a.test/*" }],
      tools: [entry("it", echo), entry("gone", echo, { annotations: { readonlyHint: true } })],
      prompts: [
        {
          name: "p",
          description: "P",
          args: [{ name: "page" }],
          messages: [{ role: "user", content: { type: "text", text } }],
        },
      ],
    };
    const warnings: string[] = [];
    await clientOf({
      source: { manifest: manifestWith({ it: echo }, fields), secrets: { TOKN: "a-token", OTHER: "another" } },
      log: (_level, message) => warnings.push(message.replace(/^.*manifest.yml:\d+: /, "")),
    });
    expect(warnings).toEqual([
      'tools[1].annotations.readonlyHint is ignored. Did you mean "readOnlyHint"?',
      "tools[1].action names no file that exists.",
      "prompts[0].messages[0].content has {{ page }}, which is never filled in. Did you mean {{page}}?",
      "prompts[0].messages[0].content has {{pgae}}, which is never filled in. Did you mean {{page}}?",
      'The secret TOKEN has no value. Is "TOKN" a misspelling of it?',
    ]);
  });

  test("damaged text is read, or refused in words", () => {
    const junk = fc.constantFrom(
      "",
      "\n",
      " ",
      ":",
      "- ",
      "[",
      "{",
      '"',
      "*a",
      "&a ",
      "!!x ",
      "<<: ",
      "null",
      "1",
      "? ",
    );
    const property = fc.property(fc.nat(clean.length), fc.nat(30), junk, (at, length, insert) => {
      try {
        parseManifest(clean.slice(0, at) + insert + clean.slice(at + length), "m.yml", { isRemote: false });
      } catch (error) {
        expect(error).toMatchObject({ name: "SetupError", message: expect.stringMatching(/^m\.yml/) });
      }
    });
    fc.assert(property, { seed: 3, numRuns: 500 });
  });

  test("JSON is read too, and a Windows path is a path", async () => {
    const tools = [entry("it", echo, { action: "C:\\scripts\\it.js" })];
    const json = JSON.stringify({ schemaVersion: "1.0", name: "j", version: "1.0.0-beta.1", tools }, null, "\t");
    expect(await (await saved(json, "kit.json")).listTools()).toMatchObject([{ name: "it" }]);
  });
});

test("a file that cannot be replaced leaves no draft behind", () => {
  const folder = folderWith({ "taken/file": "" });
  expect(() => writeFileAtomically(join(folder, "taken"), "text")).toThrow("rename");
  expect(readdirSync(folder)).toEqual(["taken"]);
});

test("a header whose variable is not set is refused, and not sent as a word", async () => {
  await expect(actionsOf({ it: echo }, { actionHeaders: { "X-Key": undefined } })).rejects.toThrow(
    'The header "X-Key" needs text',
  );
});

describe("tools", () => {
  test("arguments are repaired, completed and enforced before the script runs", async () => {
    const client = await clientOf(join(cafe, "manifest.yml"));
    expect((await client.call("order", { size: "small" })).text).toBe("café 2.1.0: 1 × small");
    expect((await client.call("order", { size: "large", cups: "3" })).text).toBe("café 2.1.0: 3 × large");
    expect((await client.call("order", { size: "huge", cups: 0 })).text).toMatch(/^Invalid arguments[^]*size[^]*cups/);
  });

  test("a title in the annotations is listed beside the tool's own", async () => {
    const tools = [entry("it", echo, { title: "Own", annotations: { title: "Other" } })];
    expect(await (await actionsOf({ it: echo }, {}, { tools })).listTools()).toMatchObject([
      { title: "Own", annotations: { title: "Other" } },
    ]);
  });

  test("an argument with no schema takes anything", async () => {
    const tools = [entry("it", echo, { inputSchema: { type: "object", properties: { a: null, b: "string" } } })];
    expect((await (await actionsOf({ it: echo }, {}, { tools })).call("it", { a: 1, b: 2 })).text).toBe(
      '{"a":1,"b":2}',
    );
  });

  test("an app serves a manifest under its prefix, policies and middleware", async () => {
    const app = defineApp({
      sources: [{ manifest: manifestWith({ open: echo, shut: echo }), prefix: "kit" }],
      policies: { kit_shut: { auth: true } },
      use: (call, next) => (call.ctx.log.info(call.name), next()),
    });
    const client = await clientOf({ app, tools: {} });
    expect((await client.listTools()).map(({ name }) => name)).toEqual(["kit_open"]);
    expect(await client.call("kit_open", { a: 1 })).toMatchObject({ text: '{"a":1}', logs: [{ message: "kit_open" }] });
  });

  test("a local script is hashed for each call", async () => {
    const manifest = manifestWith({ it: echo });
    const client = await clientOf(manifest);
    expect((await client.call("it")).isError).toBe(false);
    writeFileSync(join(dirname(manifest), "it.js"), `${echo} `);
    expect((await client.call("it")).text).toMatch(/^Error: Hash mismatch .*toolwright rehash/);
  });

  test.each([
    [echo, echo.replace("\n", "\r\n"), "only in its line endings, which were LF"],
    [echo.replace("\n", "\r\n"), echo, "only in its line endings, which were CRLF"],
    [echo, `\ufeff${echo}`, "only in a byte-order mark (BOM) that it has gained"],
    [`\ufeff${echo}`, echo, "only in a byte-order mark (BOM) that was hashed with it"],
    [echo, `\ufeff${echo.replace("\n", "\r\n")}`, "when it was hashed, and in a byte-order mark"],
  ])("a hash that fails only by how the file was saved says so: %#", async (hashed, onDisk, message) => {
    const client = await clientOf(manifestWith({ it: hashed }, {}, { "it.js": onDisk }));
    expect((await client.call("it")).text).toContain(message);
  });

  test("a download is kept by its hash, not by its URL, and without its BOM", async () => {
    const { url, host, requests } = await site({ "/it.js": `\ufeff${echo}`, "/big.js": " ".repeat(512_001) });
    const tools = [
      entry("right", echo, { action: `${url}/it.js` }),
      entry("wrong", "another", { action: `${url}/it.js` }),
      entry("big", " ".repeat(512_001), { action: `${url}/big.js` }),
    ];
    const client = await actionsOf({}, { allowHosts: [host] }, { tools });
    expect([(await client.call("right")).text, (await client.call("right")).text]).toEqual(["{}", "{}"]);
    expect(requests).toHaveLength(1);
    expect((await client.call("wrong")).text).toContain(`expected ${sha256("another")}, but it is ${sha256(echo)}`);
    expect((await client.call("big")).text).toContain("the limit is 512000 characters");
  });

  test("calls share a download, which none of them can cancel, and a failed one is not kept", async () => {
    const held: any[] = [];
    const { url, host } = await site({ "/it.js": (response) => held.push(response) });
    const client = await actionsOf(
      {},
      { allowHosts: [host] },
      { tools: [entry("it", echo, { action: `${url}/it.js` })] },
    );
    const failed = client.call("it");
    await eventually(() => held[0].writeHead(503).end());
    expect((await failed).text).toContain("answered 503");

    const leaver = new AbortController();
    const left = client.call("it", {}, { signal: leaver.signal });
    await eventually(() => expect(held).toHaveLength(2));
    const calls = Array.from({ length: 10 }, () => client.call("it"));
    leaver.abort();
    await left;
    held[1].end(echo);
    expect((await Promise.all(calls)).map(({ text }) => text)).toEqual(calls.map(() => "{}"));
    expect(held).toHaveLength(2);
  });

  test("the rate limit is one window for all tools", async () => {
    const client = await actionsOf({ a: echo, b: echo }, { rateLimit: 2 });
    const texts = [await client.call("a"), await client.call("b"), await client.call("a")].map(({ text }) => text);
    expect(texts).toEqual(["{}", "{}", expect.stringMatching(/^Rate limit exceeded/)]);
  });

  test("the window slides, holds 60 unless told, and gives a refused call no slot", () => {
    const limit = new RateLimit();
    const count = (now) => limit.count(undefined, now);
    for (let second = 0; second < 60; second++) count(second * 1000);
    expect(() => count(59_999)).toThrow("Retry in 1 s");
    count(60_000);
    expect(() => count(60_001)).toThrow("Rate limit exceeded");
    count(61_000);
  });

  test("one caller cannot use up the rate limit of the others", () => {
    const limit = new RateLimit(4);
    limit.count("ada", 0);
    limit.count("ada", 0);
    expect(() => limit.count("ada", 0)).toThrow("your share of 4 tool calls a minute. Retry in 60 s");
    expect(() => limit.count("bob", 0)).not.toThrow();
  });

  test("a call counts against its own user's share", async () => {
    const app = defineApp({ authenticate: ({ headers }) => ({ id: headers.get("authorization")! }) });
    const source = { manifest: manifestWith({ it: echo }), rateLimit: 2 };
    vi.stubEnv("HOME", folderWith());
    vi.stubEnv("USERPROFILE", process.env["HOME"]);
    onTestFinished(() => void vi.unstubAllEnvs());
    const server = await createServer({ app, source, store: ":memory:", log() {} });
    onTestFinished(server.close);
    const url = await listenFor(server.handler);
    const call = async (user) => textOf(await (await connect({ url }, { version: MODERN, user })).call("it"));
    expect(await call("ada")).toBe("{}");
    expect(await call("ada")).toContain("your share");
    expect(await call("bob")).toBe("{}");
  });

  test("one caller cannot fill the sandbox for the others", () => {
    const queue = new CallQueue(resolveSandboxLimits({ maxConcurrent: 2, maxQueued: 2 }));
    const begun: string[] = [];
    const call = (share) => {
      queue.checkCapacity(share);
      queue.add({ begin: () => void begun.push(share) }, share);
    };
    call("ada");
    call("ada");
    expect(() => call("ada")).toThrow("you have used your share");
    call("bob");
    expect(begun).toEqual(["ada", "bob"]);
  });

  test("an integer above 2^53 reaches an action exactly", async () => {
    const script = returning("return `${typeof input.id} ${input.id}`");
    const inputSchema = { type: "object", properties: { id: { type: "integer" } } };
    const client = await actionsOf({ it: script }, {}, { tools: [entry("it", script, { inputSchema })] });
    expect((await client.call("it", { id: "9007199254740993" })).text).toBe('"bigint 9007199254740993"');
  });

  test.each(["NaN", "new Error()"])("%s in an action's data fails the call with its path", async (value) => {
    const script = `export default () => ({ content: [], structuredContent: { value: ${value} } });`;
    const { isError, text } = await (await actionsOf({ it: script })).call("it");
    expect(isError).toBe(true);
    expect(text).toContain("structuredContent.value");
  });
});

test("a misspelt destructiveHint stops the start", async () => {
  const tools = [entry("wipe", echo, { annotations: { destructivHint: true } })];
  await expect(clientOf(manifestWith({ wipe: echo }, { tools }))).rejects.toThrow(/manifest\.yml:\d+.*destructiveHint/);
});

describe("two manifests that declare one secret", () => {
  const scoped = (name, scope) => manifestWith({ [name]: echo }, { secrets: [{ name: "TOKEN", scope }] });
  const secrets = { TOKEN: "a-long-enough-token" };

  test("do not start if they would send one value to different origins", async () => {
    const source = [scoped("a", "https://a.test/*"), scoped("b", "https://b.test/*")];
    await expect(clientOf({ source, manifests: { secrets } })).rejects.toThrow("would send the secret TOKEN");
  });

  test("start if each is given its own value", async () => {
    const manifests = [scoped("a", "https://a.test/*"), scoped("b", "https://b.test/*")];
    const client = await clientOf({ source: manifests.map((manifest) => ({ manifest, secrets })) });
    expect(await client.listTools()).toHaveLength(2);
  });
});

describe("a local manifest's resource", () => {
  const read = async (uri) => {
    const manifest = manifestText({ resources: [{ name: "it", uri }] });
    const root = folderWith({ ".mcp/manifest.yml": manifest, "README.md": "hello", ".env": "KEY=1" });
    const client = await clientOf(join(root, ".mcp/manifest.yml"));
    const [resource] = await client.listResources();
    return client.readResource(resource.uri);
  };

  test("may be elsewhere in its project", async () => {
    expect(JSON.stringify(await read("../README.md"))).toContain("hello");
  });

  test("may not be a hidden file", async () => {
    await expect(read("../.env")).rejects.toThrow("cannot serve a hidden file");
  });

  test.each([
    ["a repository", "kit/.git/HEAD", "kit/docs/mcp", "kit/README.md"],
    ["a package", "kit/package.json", "kit/mcp", "kit/README.md"],
    ["a bundle", "kit/manifest.json", "kit/source/mcp", "kit/source/README.md"],
    ["a plain folder", "kit/notes.txt", "kit", "kit/docs/a.md"],
    ["a folder with .mcp", "kit/.mcp/manifest.json", "kit/.mcp", "kit/README.md"],
    ["a dependency", ".git/HEAD", "node_modules/kit", "node_modules/kit/README.md"],
  ])("of %s may not be in the folder next to that", (_kind, marker, folder, own) => {
    const root = folderWith({ [marker]: "", [`${folder}/manifest.yml`]: "", [own]: "", "other/private.txt": "" });
    const check = (file) => () => checkServable(join(root, file), join(root, folder));
    expect(check(own)).not.toThrow();
    expect(check("other/private.txt")).toThrow("outside the manifest's project");
  });

  test("may not be outside its project", () => {
    const home = folderWith({ "kit/manifest.yml": "", "taxes.txt": "" });
    vi.stubEnv("HOME", home);
    vi.stubEnv("USERPROFILE", home);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(() => checkServable(join(home, "taxes.txt"), join(home, "kit"))).toThrow("outside the manifest's project");
  });
});

describe("resources and prompts", () => {
  const embedding = (uri, fields = {}) => ({
    prompts: [
      {
        name: "read",
        description: "Read",
        args: [{ name: "page" }],
        messages: [{ role: "user", content: { type: "resource", resource: { uri, ...fields } } }],
      },
    ],
  });
  const read = async (client, page) => (await client.getPrompt("read", { page })).messages[0].content.resource;

  test("a resource is read each time, as text or as bytes", async () => {
    const png = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0xff]);
    const { url, host, routes } = await site({ "/a": "one", "/logo": png });
    const uris = [`${url}/a`, `${url}/logo`, "my {notes}.md", "gone.md"];
    const resources = uris.map((uri, index) => ({ name: `r${index}`, uri }));
    const manifest = manifestWith({}, { resources }, { "my {notes}.md": Buffer.from("\ufeffné", "utf16le") });
    const client = await clientOf({ source: { manifest, allowHosts: [host] } });
    const listed = (await client.listResources()).map(({ uri }) => uri);
    const contents = async (index) => (await client.readResource(listed[index]!)).contents[0];

    expect(listed[2]).toBe(pathToFileURL(join(dirname(manifest), uris[2]!)).href);
    expect(await contents(0)).toMatchObject({ text: "one" });
    routes["/a"] = "two";
    expect(await contents(0)).toMatchObject({ text: "two" });
    expect(await contents(1)).toMatchObject({ blob: png.toString("base64") });
    expect(await contents(2)).toMatchObject({ text: "né" });
    await expect(contents(3)).rejects.toThrow("There is no file");
  });

  test("placeholders are filled in one pass, and a prompt without messages lists its arguments", async () => {
    const args = [{ name: "a" }, { name: "b" }, { name: "c" }];
    const text = "{{a}} {{b}} {{c}} {{ a }} {{constructor}}";
    const messages = [
      { role: "assistant", content: { type: "text", text } },
      { role: "user", content: { type: "resource", resource: { uri: "x://{{b}}", text: "{{b}}" } } },
    ];
    const prompts = [
      { name: "full", description: "Full", args, messages },
      { name: "bare", description: "Bare", args },
      { name: "none", description: "None" },
    ];
    const client = await actionsOf({}, {}, { prompts });
    const said = async (name, given = {}) => (await client.getPrompt(name, given)).messages;
    expect(await said("full", { a: "{{b}}$&", b: "<2>" })).toEqual([
      { role: "assistant", content: { type: "text", text: "{{b}}$& <2> {{c}} {{ a }} {{constructor}}" } },
      { role: "user", content: { type: "resource", resource: { uri: "x://<2>", text: "<2>" } } },
    ]);
    expect(await said("bare", { b: "2" })).toMatchObject([{ content: { text: "Bare\n\nArguments:\n- b: 2" } }]);
    expect(await said("none")).toMatchObject([{ role: "user", content: { text: "None" } }]);
  });

  test("an argument cannot lead out of the folder that the manifest names", async () => {
    const files = { "docs/in/a.md": "inside", "docs/.env": "hidden", "private/b.md": "outside" };
    const manifest = manifestWith({}, embedding("docs/{{page}}", { mimeType: "text/markdown" }), files);
    symlinkSync(join(dirname(manifest), "private"), join(dirname(manifest), "docs/link"), "junction");
    const client = await clientOf(manifest);
    expect(await read(client, "in/a.md")).toEqual({ uri: "docs/in/a.md", mimeType: "text/markdown", text: "inside" });
    for (const page of ["../private/b.md", "in/../../private/b.md", "link/b.md", ".env"])
      await expect(read(client, page)).rejects.toThrow("hidden or outside the folder");

    const outside = join(dirname(manifest), "private/b.md");
    const open = await clientOf(manifestWith({}, embedding("{{page}}")));
    for (const page of [outside, pathToFileURL(outside).href])
      await expect(read(open, page)).rejects.toThrow("outside");
  });

  test("nor out of a URL's folder", async () => {
    const { url, host, requests } = await site({ "/docs/a": "inside" });
    const client = await actionsOf({}, { allowHosts: [host] }, embedding(`${url}/docs/{{page}}`));
    expect(await read(client, "a")).toMatchObject({ text: "inside" });
    for (const page of ["%2e%2e/admin", "..%2Fadmin", "in%2f%2e.%5c..%5cadmin"])
      await expect(read(client, page)).rejects.toThrow("outside");
    expect(requests).toHaveLength(1);
  });

  test("a remote manifest can read no local file", async () => {
    const file = join(folderWith({ "a.js": echo }), "a.js");
    const { url, host } = await site({
      "/action.yml": manifestText({ tools: [entry("it", echo, { action: file })] }),
      "/resource.yml": manifestText({ resources: [{ name: "it", uri: file }] }),
      "/fixed.yml": manifestText(embedding(pathToFileURL(file).href)),
      "/filled.yml": manifestText(embedding("{{page}}")),
    });
    const load = (name) => clientOf({ source: `${url}/${name}.yml`, manifests: { allowHosts: [host] } });
    for (const name of ["action", "resource"])
      await expect(load(name)).rejects.toThrow(/:\d+: .* cannot read local files/);
    for (const name of ["fixed", "filled"])
      await expect(read(await load(name), file)).rejects.toThrow("cannot read local files");
  });
});

test("a manifest that is edited through a link stays linked", () => {
  const folder = folderWith({ "real.yml": clean });
  symlinkSync(join(folder, "real.yml"), join(folder, "link.yml"));
  openDraft(join(folder, "link.yml")).save(`${clean}# edited\n`);
  expect(readFileSync(join(folder, "real.yml"), "utf8")).toBe(`${clean}# edited\n`);
});
