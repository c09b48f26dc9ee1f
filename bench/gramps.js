// What common questions about Gramps' example tree cost: requests, and the answer's size beside the JSON behind it.
// It asks the Gramps Web that GRAMPS_API_URL names, and only reads. Without one, it asks the tests' stand-in.
import { existsSync, readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { createJiti } from "jiti";
import { gramps } from "../dist/gramps/index.js";
import { createTestClient } from "../dist/testing/index.js";

const questions = {
  "A person": ["get_person", { handle: "I0044" }],
  "A person with all their evidence": ["get_person_extended", { handle: "I0044" }],
  "A family of ten": ["get_family", { handle: "F0017" }],
  "A timeline": ["get_person_timeline", { handle: "I0044" }],
  "Ancestors, 4 generations": ["get_ancestors", { handle: "I0001", generations: 4 }],
  "Ancestors, 10 generations": ["get_ancestors", { handle: "I0001", generations: 10 }],
  "Descendants, 4 generations": ["get_descendants", { handle: "I0044", generations: 4 }],
  "A search, 20 people": ["search", { query: "Garner", kind: "person" }],
  "A list, 20 events": ["list_objects", { kind: "event", sort: "gramps_id" }],
};

let send = fetch;
let login = {};
if (!process.env.GRAMPS_API_URL) {
  const file = new URL("../../shared/data/gramps/tree.json", import.meta.url);
  if (!existsSync(file)) {
    console.error("Set GRAMPS_API_URL, GRAMPS_USERNAME and GRAMPS_PASSWORD for a Gramps Web with the example tree.");
    process.exit(1);
  }
  const { StandIn } = await createJiti(import.meta.url).import("../test/gramps/support/stand-in.js");
  send = new StandIn(JSON.parse(readFileSync(file, "utf8"))).fetch;
  login = { url: "http://gramps.test", username: "member", password: "member-pw" };
}

let bodies = [];
globalThis.fetch = async (url, init) => {
  const response = await send(url, init);
  const bytes = await buffer(response.body);
  bodies.push(bytes.toString());
  return new Response(bytes, response);
};

const client = await createTestClient(gramps({ ...login, profile: "read" }));
await client.call("get_tree_stats");
const number = (value) => value.toLocaleString("en");

console.log(
  "| Question | Requests | Answer, bytes | JSON read, bytes | Answer ÷ JSON |\n| --- | --: | --: | --: | --: |",
);
for (const [question, [tool, args]] of Object.entries(questions)) {
  bodies = [];
  const { isError, text } = await client.call(tool, args);
  if (isError) throw new Error(text);
  const answer = Buffer.byteLength(text);
  const json = bodies.reduce((sum, body) => sum + Buffer.byteLength(JSON.stringify(JSON.parse(body))), 0);
  const share = `${((100 * answer) / json).toFixed(1)}%`;
  console.log(`| ${question} | ${bodies.length} | ${number(answer)} | ${number(json)} | ${share} |`);
}
await client.close();
