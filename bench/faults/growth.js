// The cost of tools, arguments and results at their usual size, and at 10 and 100 times that.
import { check, Client, MODERN, textOf } from "./support/client.js";
import { repeat } from "./support/trial.js";

const FACTORS = [1, 10, 100];
const USUAL = { tools: 20, fields: 10, rows: 100, characters: 10_000, lines: 200, blocks: 10 };
/** Over the factor itself, for noise and for what outgrows a cache. What is quadratic comes out near its square. */
const ALLOWANCE = 2;
/** Each size is run for at least this much CPU time, several times over, and the cheapest counts. */
const [SAMPLE_MS, SAMPLES] = [80, 3];

const count = (length) => Array.from({ length }, (_, index) => index);
const rows = (size, id) => ({ rows: count(size).map((n) => ({ id: id(n), name: `Row ${n}`, tags: ["a"] })) });
const fields = (size, name) => Object.fromEntries(count(size).map((n) => [name(n), n]));
const says = (start) => (reply) => textOf(reply)?.startsWith(start);
const counts = (reply, size) => textOf(reply) === `${size}`;

/** What is measured, its unit of size, the tool, its arguments for a size, and a test of the reply. */
const calls = [
  ["Rows in an argument", "rows", "take_rows", (size) => rows(size, Number), counts],
  ["Rows that need repair", "rows", "take_rows", (size) => rows(size, String), counts],
  ["Rows that are wrong", "rows", "take_rows", (size) => rows(size, () => "x"), says("Invalid")],
  ["Text in an argument", "characters", "take_text", (size) => ({ text: "é".repeat(size) }), counts],
  ["Arguments", "fields", "take_fields", (size) => fields(size, (n) => `field_${n}`), counts],
  ["Undeclared arguments", "fields", "take_fields", (size) => fields(size, (n) => `other_${n}`), says("Invalid")],
  [
    "Rows in a result",
    "rows",
    "give_rows",
    (size) => ({ size }),
    ({ result }, size) => result.structuredContent.rows.length === size,
  ],
  ["Lines in a result", "lines", "give_lines", (size) => ({ size }), says("A line")],
  [
    "Blocks in a result",
    "blocks",
    "give_blocks",
    (size) => ({ size }),
    ({ result }, size) => result.content.length === size,
  ],
];

export default async function growth(trial) {
  const costs = new Map();
  const record = (measure, cost) => costs.set(measure, [...(costs.get(measure) ?? []), cost]);
  // So that the first size does not pay for compiling the project.
  await (await trial.serve({ project: "sized" })).stop("SIGKILL");
  for (const factor of FACTORS) {
    // The control does more work than it owns up to.
    const sizeOf = (unit) => USUAL[unit] * (trial.control && unit === "rows" && factor === 10 ? 100 : factor);
    const server = await trial.serve({ project: "sized", env: { TOOLS: sizeOf("tools"), FIELDS: sizeOf("fields") } });
    const client = await Client.open(server.url, MODERN);
    await listAll(client, sizeOf("tools"));
    record("Tools: start and first list", { cpu: (await server.cost()).cpu, bytes: (await server.memory()).heap });
    record("Tools: a whole list", await costOf(server, () => listAll(client, sizeOf("tools"))));
    record(
      "Tools: a call of an unknown one",
      await costOf(server, () => client.call("filler_x").then((reply) => check(reply.error, reply))),
    );
    for (const [measure, unit, name, argsOf, isRight] of calls) {
      const args = argsOf(sizeOf(unit));
      const call = () => client.call(name, args).then((reply) => check(isRight(reply, sizeOf(unit)), reply));
      record(measure, await costOf(server, call));
    }
    await server.stop("SIGKILL");
  }

  const times = (ratios) => ratios.map((ratio) => `×${Number(ratio.toPrecision(2))}`).join(", ");
  const bounds = FACTORS.slice(1).map((factor) => factor * ALLOWANCE);
  for (const [measure, [usual, ...larger]] of costs) {
    const [time, memory] = ["cpu", "bytes"].map((kind) => larger.map((cost) => cost[kind] / usual[kind]));
    const isMet = bounds.every((bound, index) => time[index] <= bound && memory[index] <= bound);
    const result = `time ${times(time)}; memory ${times(memory)}`;
    trial.rows.push({ measure, result, bound: `at most ${times(bounds)}`, isMet });
  }
}

async function listAll(client, atLeast) {
  let [cursor, listed] = [undefined, 0];
  do {
    const { result } = await client.request("tools/list", { cursor });
    [cursor, listed] = [result.nextCursor, listed + result.tools.length];
  } while (cursor);
  check(listed > atLeast, listed);
}

/** The server's CPU time for one `work`, and the bytes that it allocates, once its code is warm. */
async function costOf(server, work) {
  const samples = [];
  for (let times = 1; samples.length < SAMPLES;) {
    const before = await server.cost();
    const [fault] = await repeat(times, Math.min(times, 4), work);
    if (fault) throw fault;
    const { cpu, allocated } = await server.cost();
    if (cpu - before.cpu < SAMPLE_MS) times *= 2;
    else samples.push({ cpu: (cpu - before.cpu) / times, bytes: allocated / times });
  }
  return { cpu: Math.min(...samples.map(({ cpu }) => cpu)), bytes: Math.min(...samples.map(({ bytes }) => bytes)) };
}
