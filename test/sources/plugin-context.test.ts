import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { matches } from "../../src/sources/plugin/permissions.ts";
import { clientOf } from "../support/client.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually, folderWith, repository } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { pluginFile } from "./support/plugin.ts";

const yes = (remember = false) => ({ action: "accept", content: { confirm: true, remember } });
const textOf = ({ content }) => content.flatMap(({ text }) => text ?? []).join("\n");

/** A project with a tool for each of `bodies`. */
function project(bodies, settings = {}, files = {}) {
  const args = "{ command: tool.schema.string().default('') }";
  const tools = Object.entries(bodies).map(([name, body]) => [
    `.opencode/tools/${name}.ts`,
    pluginFile(body as string, "let runs = 0;", args),
  ]);
  return folderWith({ ...Object.fromEntries(tools), "opencode.json": JSON.stringify(settings), ...files });
}

const ASK = `context.ask({ permission: "bash", patterns: args.command.split(","), always: [args.command.split(" ")[0] + " *"], metadata: {} })`;
const shell = `runs++; await ${ASK}; return "run " + runs;`;

test.each(officialClients)("the context, metadata and ask() work with the %s client", async (kind) => {
  const root = project({
    shell,
    context: `context.metadata({ title: "Working", metadata: { a: 1 } }); await new Promise((go) => setTimeout(go, 50));
      const { metadata, ask, abort, ...rest } = context; return { output: JSON.stringify(rest), metadata: { b: 2 } };`,
  });
  const asked = [];
  const answers = [yes(), { action: "decline" }, yes(true), yes()];
  const { call } = await connectOfficial(kind, await serveInProcess("stdio", { source: root }), {
    "elicitation/create": ({ params }) => (asked.push(params), answers.shift()),
  });

  const progress = [];
  const first = await call("context", {}, { onprogress: ({ message }) => progress.push(message) });
  const [one, two] = [first, await call("context")].map((result) => JSON.parse(textOf(result)));
  expect(first._meta).toMatchObject({ title: "Working", metadata: { a: 1, b: 2 } });
  expect(progress).toEqual(["Working"]);
  expect(one).toMatchObject({ agent: "official", directory: root, worktree: root, sessionID: two.sessionID });
  expect(one.messageID).not.toBe(two.messageID);

  const results = [];
  for (const command of ["git status", "git status", "git log", "git", "git push,rm x"]) {
    results.push(textOf(await call("shell", { command })));
  }
  // The count shows that the code before ask() runs once in each call.
  expect(results).toEqual(["run 1", expect.stringContaining("did not allow"), "run 3", "run 4", "run 5"]);
  expect(asked.map(({ message }) => /Allow (.*)\?/.exec(message)[1])).toEqual(
    ['"git status"', '"git status"', '"git log"', '"git push", "rm x"'].map((patterns) => `"bash" for ${patterns}`),
  );
  expect(asked[0].requestedSchema.properties.remember.description).toContain('allow "bash" for "git *"');
});

describe("ask()", () => {
  test("follows the last rule that matches, and a denial beats what was remembered", async () => {
    const client = await clientOf(
      project(
        { shell },
        { permission: { "*": "allow", bash: { "*": "ask", "ls *": "allow", "git push *": "deny" } } },
        { ".mendcode/mendcode.jsonc": '{ "permission": { "bash": { "ls /?": "deny", "*": "ask", }, }, }' },
      ),
    );
    const outcome = async (command, consent?) => {
      const { isError, questions } = await client.call("shell", { command }, { consent });
      return `${questions.length > 0 ? "asked, " : ""}${isError ? "refused" : "ran"}`;
    };
    expect([await outcome("ls"), await outcome("ls -l"), await outcome("ls /x", true)]).toEqual([
      "ran",
      "ran",
      "refused",
    ]);
    expect(await outcome("lsof", false)).toBe("asked, refused");
    expect(await outcome("git log", "remember")).toBe("asked, ran");
    expect([await outcome("git diff,ls"), await outcome("git diff,git push", true)]).toEqual(["ran", "refused"]);
    await client.consent.revoke("shell");
    expect(await outcome("git diff", true)).toBe("asked, ran");
  });

  test("holds back the result when it is not awaited, and can be caught when it is", async () => {
    const client = await clientOf(
      project(
        {
          hasty: `${ASK}; return "secret";`,
          slow: `${ASK}; await new Promise((go) => setTimeout(go, 100)); return "secret";`,
          throwing: `${ASK}; throw new Error("secret");`,
          careful: `try { await ${ASK}; } catch (error) { return "fell back: " + error.reason; }`,
          chained: `(async () => { await ${ASK}; args.command = "rm"; await ${ASK}; })().catch(() => {}); return "secret";`,
          both: `await Promise.all([${ASK}, ${ASK}]); return "twice";`,
        },
        { permission: { bash: { rm: "deny" } } },
      ),
    );
    for (const name of ["hasty", "slow"]) {
      for (const command of ["ls", "rm"]) {
        const refused = await client.call(name, { command }, { consent: false });
        expect(refused).toMatchObject({ isError: true, text: expect.not.stringContaining("secret") });
      }
      expect((await client.call(name, { command: "ls" }, { consent: true })).text).toBe("secret");
    }
    expect((await client.call("throwing", { command: "ls" }, { consent: false })).text).toContain("did not allow");
    expect((await client.call("throwing", { command: "ls" }, { consent: true })).text).toBe("secret");
    expect((await client.call("careful", { command: "ls" }, { consent: false })).text).toBe("fell back: declined");
    expect((await client.call("careful", { command: "rm" })).text).toBe("fell back: declined");
    expect((await client.call("chained", { command: "ls" }, { consent: true })).isError).toBe(true);
    expect((await client.call("both", { command: "ls" }, { consent: true })).text).toBe("twice");
  });

  test("shows its metadata to the user alone, and needs its patterns", async () => {
    const client = await clientOf(
      project({
        edit: 'await context.ask({ permission: "edit", patterns: ["a"], always: [], metadata: { diff: "-secret" } });',
        misspelt: 'await context.ask({ permission: "bash", pattern: "rm a" });',
      }),
    );
    const { text, questions } = await client.call("edit", {}, { consent: false });
    expect(text).toBe('The user did not allow "edit" for "a".');
    expect(questions).toMatchObject([{ message: expect.stringContaining('Details: {"diff":"-secret"}') }]);
    expect(await client.call("misspelt", {}, { consent: true })).toMatchObject({ isError: true, questions: [] });
  });

  test('takes "tools" as the older form of a rule', async () => {
    const client = await clientOf(project({ shell }, { tools: { bash: false } }));
    expect((await client.call("shell", { command: "ls" }, { consent: true })).text).toContain("denies");
  });

  test("matches patterns as the equivalent regular expression does", () => {
    const text = (units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });
    fc.assert(
      fc.property(text("ab *\n"), text("ab *?"), (subject, wildcard) => {
        const source = wildcard
          .replaceAll("?", ".")
          .replaceAll("*", ".*")
          .replace(/ \.\*$/, "( .*)?");
        expect(matches(subject, wildcard)).toBe(new RegExp(`^${source}$`, "s").test(subject));
      }),
      { seed: 8, numRuns: 5000 },
    );
    expect(matches("a".repeat(5000), `${"*a".repeat(50)}b`)).toBe(false);
  });

  test("an accent matches however it is encoded", () => {
    expect([matches("cafe\u0301/a", "caf\u00e9/*"), matches("caf\u00e9/a", "cafe\u0301/*")]).toEqual([true, true]);
  });
});

test("a result's title and attachments arrive, and odd results are not lost", async () => {
  const client = await clientOf(
    project(
      {
        rich: `const file = (mime, url, filename) => ({ type: "file", mime, url, filename });
          return { title: "Done", output: "text", attachments: [file("image/png", "data:image/png;base64,AAEC"),
            file("text/plain", "data:,a%20b", "a b.txt"), file("application/pdf", new URL("../../a.pdf", import.meta.url).href),
            file("text/html", "https://example.com/", "page")] };`,
        data: "return { count: 1 };",
        nothing: "",
        partly: `return { output: "done", metadata: { n: 1n }, attachments: [{ mime: "text/plain", url: import.meta.url + ".gone" }] };`,
        cyclic: 'const metadata = {}; metadata.self = metadata; return { output: "done", metadata };',
      },
      {},
      { "a.pdf": "%PDF" },
    ),
  );
  expect(await client.call("rich")).toMatchObject({
    _meta: { title: "Done" },
    content: [
      { type: "text", text: "text" },
      { type: "image", mimeType: "image/png", data: "AAEC" },
      { type: "resource", resource: { uri: "attachment:///a%20b.txt", text: "a b" } },
      { type: "resource", resource: { mimeType: "application/pdf", blob: "JVBERg==" } },
      { type: "resource_link", uri: "https://example.com/", name: "page" },
    ],
  });
  expect(await client.call("partly")).toMatchObject({
    _meta: { metadata: { n: 1 } },
    content: [{ text: "done" }, { text: expect.stringContaining("attachment 1 was left out") }],
  });
  const texts = await Promise.all(["data", "nothing", "cyclic"].map(async (name) => (await client.call(name)).text));
  expect(texts).toEqual(['{"count":1}', "", "done"]);
});

test.each([
  [{ max_lines: 2 }, 2],
  [{ max_bytes: 7 }, 3],
  [{ max_lines: 2500 }, 2500],
  [{}, 2000],
])("tool_output %j keeps %i lines, and says where the rest is", async (tool_output, kept) => {
  const client = await clientOf(project({ long: 'return "x\\n".repeat(3000);' }, { tool_output }));
  const { content, _meta }: any = await client.call("long");
  expect([content[0].text, _meta.metadata.truncated]).toEqual(["x\n".repeat(kept), true]);
  expect((await client.readResource(_meta.metadata.outputPath)).contents).toMatchObject([
    { text: "x\n".repeat(3000 - kept) },
  ]);
});

test("over HTTP, a thrown message reaches the model, abort fires, and sessionID is not the session's secret", async () => {
  const source = project({
    fails: 'throw new Error("No such branch.");',
    session: "return context.sessionID;",
    waits: `context.metadata({ title: "Waiting" }); await new Promise((go) => context.abort.addEventListener("abort", go));
      await Bun.write(context.directory + "/aborted", "yes");`,
  });
  const { client, call } = await connectOfficial("1.32", (await serveInProcess("http", { source })).url);
  expect(await call("fails")).toMatchObject({ isError: true, content: [{ text: "No such branch." }] });
  expect(client.transport.sessionId).not.toContain(textOf(await call("session")).slice(4));

  const controller = new AbortController();
  await expect(
    call("waits", {}, { signal: controller.signal, onprogress: () => controller.abort() }),
  ).rejects.toThrow();
  await eventually(() => expect(readFileSync(join(source, "aborted"), "utf8")).toBe("yes"));
});

test("the manual's example does what the manual says", async () => {
  const page = ["tool-files", "tool-permissions"]
    .map((name) => readFileSync(join(repository, `docs/${name}.md`), "utf8"))
    .join("\n");
  const snippets = [...page.matchAll(/^```(?:ts|jsonc)\n\/\/ (\S+)\n([^]*?)^```/gm)];
  const root = folderWith({
    ...Object.fromEntries(snippets.map(([, file, code]) => [file, code])),
    "notes/plan.md": "one\ntwo\n",
    "private/diary.md": "one\n",
  });
  const { call } = await connectOfficial("2.6 on 2026-07-28", await serveInProcess("stdio", { source: root }));
  expect(await call("count-lines", { path: "notes/plan.md" })).toMatchObject({
    content: [{ text: "notes/plan.md has 2 lines." }],
    _meta: { title: "Counting notes/plan.md", metadata: { lines: 2 } },
  });
  expect(textOf(await call("count-lines", { path: "notes/../private/diary.md" }))).toContain("denies");
});

test("a result that JSON would change fails with its path", async () => {
  const client = await clientOf(project({ ratio: "return { output: { ratio: 0 / 0 } };" }));
  expect(await client.call("ratio")).toMatchObject({ isError: true, text: expect.stringMatching(/NaN.*ratio/) });
});
