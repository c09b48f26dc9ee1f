import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";
import { WITH_TASKS } from "../support/depot.ts";
import { folderWith } from "../support/process.ts";
import { stubEnv } from "../support/server.ts";
import { accept, connect, LEGACY, MODERN, textOf } from "../support/wire.ts";
import { authenticate, callerOn, serveFiles, sha256, tools } from "./support.ts";

const read = tool({ execute: async (_, ctx) => (await ctx.upload("sheet", "Which?")).text() });
const answering = (...paths) => ({ answers: { sheet: paths.map((path) => ({ path })) } });

function fileWith(content, name = "my orders.csv") {
  const path = join(folderWith(), name);
  writeFileSync(path, content);
  return path;
}

test.each([MODERN, LEGACY])("on stdio with %s, the person is asked for a path", async (version) => {
  const wire = await connect({ transport: "stdio", version, source: [], tools });
  wire.onQuestion = () => accept({ path: fileWith("a,b") });
  expect(textOf(await wire.converse("take"))).toBe(`my orders.csv text/csv 3 ${sha256("a,b")}`);
});

test("a client without forms cannot upload", async () => {
  const wire = await connect({ transport: "stdio", version: MODERN, capabilities: {}, source: [], tools });
  expect(textOf(await wire.call("take"))).toContain("only they may choose the file");
});

test("a path is read as people give one", async () => {
  const path = fileWith("a,b");
  stubEnv({ HOME: join(path, ".."), USERPROFILE: join(path, "..") });
  const client = await clientOf({ tools: { read } });
  const spellings = [
    `"${path}"`,
    `'${path}' `,
    path.replaceAll(" ", "\\ "),
    pathToFileURL(path).href,
    "~/my orders.csv",
  ];
  for (const typed of spellings) expect((await client.call("read", {}, answering(typed))).text, typed).toBe("a,b");
});

test("a path that will not do is asked for again, with the reason", async () => {
  const client = await clientOf({ tools });
  const problems = {
    "there is no such file": join(folderWith(), "a.csv"),
    "it is a folder": folderWith(),
    "not of a kind that is asked for": fileWith("a", "a.pdf"),
    "larger than the limit of 3 bytes": fileWith("a,bc"),
  };
  for (const [reason, path] of Object.entries(problems)) {
    const outcome = await client.call("take", { accept: [".CSV"], maxBytes: 3 }, answering(path, fileWith("a,b")));
    expect(outcome.questions[1].message).toContain(reason);
    expect(outcome.text).toMatch(/^my orders\.csv text\/csv 3 /);
  }
});

test("text() reads a file as people save it, and refuses one that is not Unicode", async () => {
  const client = await clientOf({ tools: { read } });
  const textIn = async (bytes) => (await client.call("read", {}, answering(fileWith(bytes)))).text;
  expect(await textIn("\ufeffZoë\r\n")).toBe("Zoë\r\n");
  expect(await textIn(Buffer.from("\ufeffZoë", "utf16le"))).toBe("Zoë");
  expect(await textIn(Buffer.from("Zoë", "latin1"))).toContain("Save it as UTF-8");
});

test("a file that changes while the call uses it is not read", async () => {
  const path = fileWith("before");
  const execute = async (_, ctx) => {
    const upload = await ctx.upload("sheet", "Which?");
    writeFileSync(path, "and afterwards");
    return upload.text();
  };
  const client = await clientOf({ tools: { it: tool({ execute }) } });
  expect((await client.call("it", {}, answering(path))).text).toContain("has changed");
});

test("a task gets a copy, so a replay reads what was chosen", async () => {
  const path = fileWith("before");
  const execute = async (_, ctx) => {
    const upload = await ctx.upload("sheet", "Which?");
    await ctx.step("change", () => writeFileSync(path, "and afterwards"));
    return upload.text();
  };
  const client = await clientOf({ tools: { it: tool({ task: true, execute }) } });
  expect((await client.call("it", {}, { ...answering(path), crashAfter: "change" })).text).toBe("before");
});

test("a model cannot give a task the path", async () => {
  const task = tool({ task: true, execute: read.execute });
  const wire = await connect({ transport: "stdio", version: MODERN, capabilities: {}, source: [], tools: { task } });
  const waiting = await wire.call("task");
  expect(textOf(waiting)).toContain("Only the user can choose the file");
  const { taskId } = waiting.result._meta["toolwright/task"];
  const answered = await wire.call("task_answer", { taskId, input: { path: fileWith("secret") } });
  expect(answered.result.isError).toBe(true);
  expect(textOf(await wire.call("task_status", { taskId }))).toContain("Only the user can choose the file");
});

test("a task that was started on stdio takes no path from the same user over HTTP", async () => {
  const store = join(folderWith(), "store.db");
  const app = { authenticate, localUser: { id: "ada" } };
  const more = { task: tool({ task: true, execute: read.execute }) };
  const definitions = { source: [], store, app: defineApp({ name: "depot", ...app }), tools: more };
  const local = await connect({ transport: "stdio", version: MODERN, capabilities: {}, ...definitions });
  const { taskId } = (await local.call("task")).result._meta["toolwright/task"];
  const server = await serveFiles({ app, more, store });
  const chosen = accept({ path: fileWith("the server's own file") });

  for (const version of [MODERN, LEGACY]) {
    const remote = await callerOn(server, "ada", { version, capabilities: { elicitation: {} } });
    remote.wire.onQuestion = () => chosen;
    const { text } = (await remote("task_status", { taskId })).content[0];
    expect(text).toContain("on the server's machine");
    expect(text).not.toContain(store);
  }
  const { wire } = await callerOn(server, "ada", { capabilities: WITH_TASKS });
  expect((await wire.request("tasks/get", { taskId })).result.inputRequests).toEqual({});
  const updated = await wire.request("tasks/update", { taskId, inputResponses: { sheet: chosen } });
  expect(updated.error.message).toContain("on the server's machine");
  expect((await wire.request("tasks/get", { taskId })).result.status).toBe("input_required");
});

test.each([
  ["image/*", "IMG_0001.HEIC"],
  ["audio/*", "memo.m4a"],
  ["video/*", "clip.mov"],
  ["text/*", "server.log"],
])("%s takes %s, whose type no browser tells", async (kind, name) => {
  const client = await clientOf({ tools });
  expect((await client.call("take", { accept: [kind] }, answering(fileWith("a", name)))).isError).toBe(false);
});

test("a misspelt option is refused", async () => {
  const client = await clientOf({
    tools: { it: tool({ execute: (_, ctx) => ctx.upload("a", "b", { accept: ["csv"] }) }) },
  });
  expect((await client.call("it")).text).toContain('"accept" must be a list of extensions');
});
