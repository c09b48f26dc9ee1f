// The scripts of git-doc-mcp's guide, "Writing Actions", as they are printed there, against a server on loopback.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { actionsOf, site } from "../sandbox/support.ts";
import { repository } from "../support/process.ts";
import { hasSharedData } from "../support/shared.ts";

function findGuide() {
  const folder = join(repository, "../shared/");
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".txt"))
    .map((name) => readFileSync(join(folder, name), "utf8"))
    .find((text) => text.includes("Writing Actions"));
}

test.skipIf(!hasSharedData)("each whole script in the guide runs", async () => {
  const json = (data) => JSON.stringify(data);
  const { url, host, requests } = await site({
    "/data/7": json({ id: 7 }),
    "/data": "",
    "/search": json({ total: 1, results: [{ title: "Tea", summary: "hot" }] }),
    "/owner/repo/main/docs/intro.md": "# Intro",
    "/repos/o/r": "",
    "/items/7": json({ name: "Pot", description: "Clay" }),
    "/items/7/related": json({ items: [{ name: "Lid" }] }),
  });
  const printed = findGuide()!.match(/^export default [^]*?^\}$/gm)!;
  // Some are sketches, which return nothing or use a `url` that they do not define.
  const scripts = printed.map(
    (source) =>
      `const url = "${url}/missing";\n` +
      source
        .replace(/https:\/\/[\w.]+/g, url)
        .replace("// ...", "return { content: [{ type: 'text', text: 'sent' }] };"),
  );
  expect(scripts.join("")).not.toContain("https:");

  const names = ["API_KEY", "API_TOKEN", "GITHUB_TOKEN"];
  const client = await actionsOf(
    Object.fromEntries(scripts.map((source, index) => [`s${index}`, source])),
    { allowHosts: [host], secrets: Object.fromEntries(names.map((name) => [name, `of-${name}`])) },
    { secrets: names.map((name) => ({ name, scope: `${url}/*` })) },
  );
  const input = { id: 7, query: "a b", page: "intro", owner: "o", repo: "r" };
  const texts: string[] = [];
  for (const index of scripts.keys()) texts.push((await client.call(`s${index}`, input)).text);

  expect(texts).toEqual([
    expect.stringMatching(/^Result/),
    JSON.stringify({ id: 7 }, null, 2),
    "sent",
    expect.stringMatching(/1.*\n\n1\. \*\*Tea\*\* — hot$/),
    "# Intro",
    "sent",
    expect.stringMatching(/Pot\n\nClay\n.*\(1\)\n\n- Lid$/),
    expect.stringContaining("not found"),
  ]);
  expect(requests.flatMap(({ headers }) => headers.authorization ?? [])).toEqual([
    "Bearer of-API_KEY",
    "Bearer of-API_TOKEN",
    "token of-GITHUB_TOKEN",
  ]);
});
