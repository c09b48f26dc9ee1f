// How the time and memory for a tree in a file grow from 10,000 to 100,000 people, and how quickly a file that is too
// large is refused. Each tree is read in a process of its own, with the default privacy. The times are the process's
// CPU time, which other work on the machine disturbs least.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { gramps } from "../dist/gramps/index.js";
import { createTestClient } from "../dist/testing/index.js";

const SIZES = [10_000, 100_000];

/** These run in order, so each finds what the earlier ones have read. */
const calls = {
  Opening: ["get_tree_stats", {}],
  "The first person": ["get_person", { handle: "I0044" }],
  "Another person": ["get_person", { handle: "I4400" }],
  "The first search": ["search", { query: "Barcot*" }],
  "find_people by name": ["find_people", { name: "Barcotdel", sounds_like: true }],
  "The first find_people by place": ["find_people", { place: "Barbarbarshire", alive_in: 1800 }],
  "Another find_people by place": ["find_people", { place: "Cotbarbarshire", alive_in: 1900 }],
  find_duplicates: ["find_duplicates", {}],
  check_tree: ["check_tree", {}],
};

async function timed(client, [tool, args]) {
  const before = process.cpuUsage();
  const result = await client.call(tool, args);
  const { user, system } = process.cpuUsage(before);
  return { ...result, ms: (user + system) / 1000 };
}

async function measure(file) {
  const client = await createTestClient(gramps({ file, env: {} }));
  const figures = {};
  for (const [name, call] of Object.entries(calls)) {
    const { isError, text, ms } = await timed(client, call);
    if (isError) throw new Error(text);
    figures[`${name}, ms`] = ms;
  }
  await client.close();
  return { ...figures, "Peak memory, MB": process.resourceUsage().maxRSS / 1024 };
}

async function compare(folder) {
  const { writeLargeTree } = await import("./support/large-tree.js");
  const number = (value) => Math.round(value).toLocaleString("en");
  const [small, large] = SIZES;
  console.log(`n log n grows ${((large * Math.log(large)) / (small * Math.log(small))).toFixed(1)} times.\n`);
  console.log(`| Form | Measure | ${SIZES.map((size) => `${number(size)} people`).join(" | ")} | Growth |`);
  console.log("| --- | --- | --: | --: | --: |");
  for (const [form, ending] of [
    [".gramps", ".gramps"],
    ["Desktop tree", ""],
  ]) {
    const [few, many] = SIZES.map((size) => {
      const file = join(folder, `${size}${ending}`);
      writeLargeTree(file, size);
      return JSON.parse(execFileSync(process.execPath, [import.meta.filename, file], { encoding: "utf8" }));
    });
    for (const name of Object.keys(few))
      console.log(
        `| ${form} | ${name} | ${number(few[name])} | ${number(many[name])} | ${(many[name] / few[name]).toFixed(1)} |`,
      );
  }

  const file = join(folder, "huge.gramps");
  const part = gzipSync(Buffer.alloc(2 ** 26, " "));
  writeFileSync(file, Buffer.concat([gzipSync("<database>"), ...Array.from({ length: 160 }, () => part)]));
  const client = await createTestClient(gramps({ file, env: {} }));
  const { text, ms } = await timed(client, calls.Opening);
  await client.close();
  if (!text.includes("is larger than")) throw new Error(text);
  console.log(`\nA file that unpacks to 10 GB is refused after ${number(ms)} ms.`);
}

if (process.argv[2]) console.log(JSON.stringify(await measure(process.argv[2])));
else {
  const folder = mkdtempSync(join(tmpdir(), "gramps-bench-"));
  await compare(folder).finally(() => rmSync(folder, { recursive: true }));
}
