// Load and faults: runs the scenarios in faults/ against the built command, and prints each measure with its bound.
//   node bench/faults.js [SCENARIO…] [--calls N] [--control]
import { readdirSync } from "node:fs";
import { parseArgs } from "node:util";
import { machine } from "./contestants.js";
import { Trial } from "./faults/support/trial.js";

const all = readdirSync(new URL("faults", import.meta.url)).flatMap((file) => /^(.+)\.js$/.exec(file)?.[1] ?? []);
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { calls: { type: "string", default: "1000000" }, control: { type: "boolean", default: false } },
});
const options = { calls: Number(values.calls), control: values.control };
if (positionals.some((name) => !all.includes(name)) || !(options.calls >= 10_000)) {
  console.error(`Usage: node bench/faults.js [${all.join("|")}…] [--calls 10000 or more] [--control]`);
  process.exit(2);
}

console.log(`${machine}\n\n| Scenario | Measure | Result | Bound |\n| --- | --- | --- | --- |`);
const wrong = [];
for (const name of positionals.length > 0 ? positionals : all) {
  const started = performance.now();
  const trial = new Trial(options);
  await trial.run((await import(`./faults/${name}.js`)).default);
  for (const [index, { measure, result, bound, isMet }] of trial.rows.entries()) {
    console.log(
      `| ${index === 0 ? `\`${name}\`` : ""} | ${measure} | ${result}${isMet ? "" : " **missed**"} | ${bound} |`,
    );
  }
  if (trial.error) console.error(`${name} stopped:`, trial.error);
  if (trial.error || trial.rows.some(({ isMet }) => !isMet) !== options.control) wrong.push(name);
  console.error(`${name} took ${Math.round((performance.now() - started) / 1000)} s`);
}

if (wrong.length > 0) console.error(`\n${options.control ? "Missed no bound" : "Failed"}: ${wrong.join(", ")}`);
process.exit(wrong.length > 0 ? 1 : 0);
