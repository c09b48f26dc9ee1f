// The official servers give the same answers through Toolwright as they give directly.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { connectOfficial } from "../support/official.ts";
import { cli, eventually, everythingServer, folderWith } from "../support/process.ts";
import { installed } from "./tools.ts";

/** Starts a server in a new folder, which is its client's root. Answers have that folder's path masked. */
async function open(script, isWrapped) {
  const root = folderWith({ "notes/a.txt": "one\ntwo\n" });
  const client = new Client({ name: "compare", version: "1" }, { capabilities: { roots: { listChanged: true } } });
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(root).href }] }));
  const args = isWrapped ? [cli, "serve", "--target", "raw", "--", process.execPath, script] : [script];
  const env = { MEMORY_FILE_PATH: join(root, "memory.jsonl"), XDG_STATE_HOME: folderWith() };
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, cwd: root, stderr: "ignore" }));
  onTestFinished(() => client.close());
  const ask = async (method, params = {}) => {
    const result = await client.request({ method, params }, z.looseObject({}) as any);
    const masked = JSON.stringify(result).replaceAll(root, "ROOT").replaceAll(pathToFileURL(root).href, "ROOT");
    return JSON.parse(masked);
  };
  return { client, ask };
}

const call = (name, args = {}) => ["tools/call", { name, arguments: args }];

/** Toolwright repeats a title in the annotations for old clients, runs a task itself, and closes the arguments of a tool that writes. */
function comparable({ execution: _execution, annotations, inputSchema, ...tool }) {
  const { title: _title, ...hints } = annotations ?? {};
  const { additionalProperties: _closed, ...input } = inputSchema;
  return { ...tool, hints, input };
}

const servers = {
  everything: {
    script: everythingServer[1],
    ready: [call("get-roots-list"), "ROOT"],
    requests: [
      call("echo", { message: "Zoë 😀" }),
      call("get-sum", { a: 0.1, b: 0.2 }),
      call("get-tiny-image"),
      call("get-structured-content", { location: "Chicago" }),
      call("get-annotated-message", { messageType: "error", includeImage: true }),
      call("get-resource-links", { count: 2 }),
      call("get-roots-list"),
      ["resources/list"],
      ["resources/templates/list"],
      ["resources/read", { uri: "demo://resource/static/document/features.md" }],
      ["prompts/get", { name: "args-prompt", arguments: { city: "Oslo" } }],
      [
        "completion/complete",
        { ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "S" } },
      ],
    ],
  },
  filesystem: {
    script: installed("server-filesystem/dist/index.js"),
    ready: [call("list_allowed_directories"), "ROOT"],
    requests: [
      call("write_file", { path: "notes/b.txt", content: "é\r\n" }),
      call("edit_file", { path: "notes/a.txt", edits: [{ oldText: "two", newText: "three" }] }),
      call("read_text_file", { path: "notes/a.txt" }),
      call("read_multiple_files", { paths: ["notes/a.txt", "notes/b.txt"] }),
      call("directory_tree", { path: "notes" }),
      call("read_text_file", { path: "notes/missing.txt" }),
    ],
  },
  memory: {
    script: installed("server-memory/dist/index.js"),
    ready: [call("read_graph"), "entities"],
    requests: [
      call("create_entities", { entities: ["a", "b"].map((name) => ({ name, entityType: "note", observations: [] })) }),
      call("create_relations", { relations: [{ from: "a", to: "b", relationType: "cites" }] }),
      call("add_observations", { observations: [{ entityName: "missing", contents: ["x"] }] }),
      call("search_nodes", { query: "a" }),
      call("delete_entities", { entityNames: ["b"] }),
      call("read_graph"),
    ],
  },
};

test.each(Object.entries<any>(servers))(
  "%s answers the same when wrapped",
  async (_name, { script, ready, requests }) => {
    const direct = await open(script, false);
    const wrapped = await open(script, true);
    const [readyCall, sign] = ready;
    for (const { ask } of [direct, wrapped])
      await eventually(async () => expect(JSON.stringify(await ask(readyCall[0], readyCall[1]))).toContain(sign));

    expect(wrapped.client.getServerVersion()).toEqual(direct.client.getServerVersion());
    expect(wrapped.client.getInstructions()).toBe(direct.client.getInstructions());
    const tools = async ({ ask }) => (await ask("tools/list")).tools.map(comparable);
    expect.soft(await tools(wrapped)).toEqual(await tools(direct));
    for (const [method, params] of requests)
      expect
        .soft(await wrapped.ask(method, params), `${method} ${params?.name}`)
        .toEqual(await direct.ask(method, params));
  },
);

test("a tool that runs only as a task answers a plain call", async () => {
  const { ask } = await open(everythingServer[1], true);
  const result = await ask("tools/call", { name: "simulate-research-query", arguments: { topic: "tides" } });
  expect(result.isError).toBeUndefined();
  expect(result.content[0].text).toContain("tides");
});

test("a server that asks for roots at its start gets those of a client of 2026-07-28", async () => {
  const root = folderWith();
  const command = ["--", process.execPath, servers.filesystem.script];
  const { call: callTool } = await connectOfficial("2.6 on 2026-07-28", command, {
    "roots/list": () => ({ roots: [{ uri: pathToFileURL(root).href }] }),
  });
  expect((await callTool("list_allowed_directories")).content[0].text).toContain(root);
});
