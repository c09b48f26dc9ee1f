// The recall and the cost of tool search, through `search_tools` itself. The argument is the folder with the data sets.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "../dist/index.js";
import { createTestClient } from "../dist/testing/index.js";

const folder = process.argv[2] ?? join(import.meta.dirname, "../../shared/data/tool-search");
const SETS = { "Main (BFCL)": ".", MetaTool: "metatool", LiveMCPBench: "livemcpbench" };
const ROUNDS = 5;
const TIMED_QUERIES = 300;

const read = (set, file) => JSON.parse(readFileSync(join(folder, set, file), "utf8"));
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const percent = (values) => Number((100 * mean(values)).toFixed(1));
const tokensOf = (text) => Math.round(Buffer.byteLength(text) / 4);

function serve(listed) {
  const tools = listed.map(({ name, description, inputSchema }) =>
    tool({ name, description, inputSchema, execute: () => "" }),
  );
  return createTestClient({ tools, search: true, target: "raw" });
}

async function measureRecall(set) {
  const tools = read(set, "tools.json");
  const client = await serve(tools);
  const at = { 1: [], 5: [] };
  const tokens = [];
  for (const { query, tools: wanted } of read(set, "queries.json")) {
    const { structuredContent, text } = await client.call("search_tools", { query });
    const names = structuredContent.tools.map(({ name }) => name);
    for (const k of [1, 5])
      at[k].push(wanted.filter((name) => names.slice(0, k).includes(name)).length / wanted.length);
    tokens.push(tokensOf(text));
  }
  const own = [];
  for (const { name } of tools) {
    const { structuredContent } = await client.call("search_tools", { query: name, limit: 1 });
    own.push(Number(structuredContent.tools[0]?.name === name));
  }
  const listed = tokensOf(JSON.stringify(await client.listTools()));
  await client.close();
  return {
    tools: tools.length,
    "recall at 1": percent(at[1]),
    "recall at 5": percent(at[5]),
    "own name first": percent(own),
    "tokens listed": listed,
    "tokens an answer": Math.round(mean(tokens)),
  };
}

/** Returns the CPU time of this process that `work` takes, in milliseconds. */
async function cpuTimeOf(work) {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

/** The larger catalog is ten copies of the main set, so each of a query's words is in ten times as many tools. */
async function measureCost(copies) {
  const main = read(".", "tools.json");
  const tools = Array.from({ length: copies }, (_, copy) =>
    main.map((one) => ({ ...one, name: `s${copy}_${one.name}` })),
  );
  const client = await serve(tools.flat());
  const queries = read(".", "queries.json").slice(0, TIMED_QUERIES);
  const first = await cpuTimeOf(() => client.call("search_tools", { query: "weather" }));
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const time = await cpuTimeOf(async () => {
      for (const { query } of queries) await client.call("search_tools", { query });
    });
    rounds.push(time / queries.length);
  }
  await client.close();
  return {
    tools: copies * main.length,
    "first search, ms": Math.round(first),
    "a search, ms": Number(Math.min(...rounds).toFixed(2)),
  };
}

const recall = {};
for (const [label, set] of Object.entries(SETS)) recall[label] = await measureRecall(set);
console.table(recall);

const small = await measureCost(1);
const large = await measureCost(10);
console.table([small, large]);
console.log(
  `A search over ${large.tools} tools costs ${(large["a search, ms"] / small["a search, ms"]).toFixed(1)} over ${small.tools}.`,
);
