import { setTimeout as pause } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { cli, eventually, startNode } from "../support/process.ts";
import { actionsOf, evaluate, manifestWith, returning, site, user } from "./support.ts";

const MiB = 1024 * 1024;
const fine = returning('return "fine"');
const uninterruptible = '"a".repeat(4e6).indexOf("a".repeat(2e6) + "b")';
/** It never holds 8 MiB, but each round's blocks are too large for the gaps that the last one left. */
const gaps = `
  const pins = [];
  for (let size = 8000; size < 1e6; size *= 1.5) {
    const blocks = [];
    for (let held = 0; held < 5e6; held += size) blocks.push(new ArrayBuffer(size));
    pins.push(blocks.map((block) => block.transfer(600)));
  }`;
const sleep = (ms) => `await new Promise((done) => setTimeout(done, ${ms}));`;

/** A server whose /wait answers nobody until it is opened. */
async function gate() {
  const held: any[] = [];
  const server = await site({ "/wait": (response) => held.push(response), "/": "" });
  const open = () => {
    server.routes["/wait"] = "go";
    for (const response of held) response.end("go");
  };
  return { ...server, held, open, wait: `await ctx.fetch("${server.url}/wait");`, allowHosts: [server.host] };
}

describe("a buggy action is stopped, has run once, and leaves the sandbox working", () => {
  const cpu = { cpuLimit: "400ms" };
  const memory = { memoryLimit: "16MB" };
  test.each([
    ["an endless loop", "for (;;);", cpu, /0.4 s of CPU time \(bug.js:1\)/],
    ["an endless loop that catches", "for (;;) try { for (;;); } catch {}", cpu, "CPU time"],
    ["an endless loop after an await", `${sleep(1)} for (;;);`, cpu, "CPU time"],
    ["an endless loop of awaits", "for (;;) await null;", cpu, "CPU time"],
    ["work spread over timers", `for (;;) { for (let i = 0; i < 1e5; i++); ${sleep(1)} }`, cpu, "CPU time"],
    ["an endless loop of host calls", 'for (;;) try { (1).toLocaleString("de") } catch {}', cpu, "CPU time"],
    ["a slow regular expression", '/(a+)+$/.test("a".repeat(60) + "b")', cpu, "CPU time"],
    ["one very long built-in call", uninterruptible, cpu, /CPU time\.$/],
    ["an endless loop in promises", "for (;;) new Promise(() => { for (;;); })", cpu, "CPU time"],
    ["piling up buffers", "for (const all = []; ; ) all.push(new Uint8Array(1e6))", memory, "limit is 16 MiB"],
    ["piling up strings", 'for (const all = []; ; ) all.push("x".repeat(1e6) + all.length)', memory, "out of memory"],
    ["piling up objects", "for (const all = []; ; ) all.push({ at: all.length })", memory, "out of memory"],
    ["piling up timers", "for (;;) setTimeout(() => {}, 1e6)", memory, "out of memory"],
    ["piling up requests", 'for (;;) ctx.fetch("x", { body: "x".repeat(1e6) })', memory, "requests add up"],
    ["endless comparisons", 'for (;;) try { "a".localeCompare("b") } catch {}', cpu, "CPU time"],
    ["a huge comparison", '"a".repeat(3e6).localeCompare("b")', {}, "too large"],
    ["leaving gaps in memory", gaps, { memoryLimit: 8 * MiB }, "out of memory"],
    ["a huge argument to the host", 'new URLSearchParams("a&".repeat(2e6))', {}, "too large"],
    ["a growing Map", "for (const map = new Map(); ; ) map.set(map.size, map.size)", memory, "out of memory"],
    ["one array of 50 million", "new Array(50e6).fill(0)", {}, "limit is 128 MiB"],
    ["endless recursion", "(function again() { again() })()", {}, /call stack size exceeded \(bug.js:1\)/],
    ["endless recursion in the engine", 'JSON.parse("[".repeat(1e6))', {}, /stack/],
    ["a promise that never settles", "await new Promise(() => {})", {}, "never settles"],
    ["endless waiting", `for (;;) { ${sleep(20)} }`, { timeout: 1500 }, "timed out after 1.5 s"],
    ["endless requests", 'for (;;) await ctx.fetch("x")', {}, "more than 1000 requests"],
    ["a throw", 'throw new Error("boom")', {}, "boom"],
  ])("%s", async (_, body, options, message) => {
    const client = await actionsOf({ bug: returning(`ctx.log("info", "began"); ${body}`), fine }, options);
    const { isError, text, logs } = await client.call("bug");
    expect({ isError, runs: logs.length }).toEqual({ isError: true, runs: 1 });
    expect(text).toMatch(/^Execution error: /);
    expect(text).toMatch(message);
    expect((await client.call("fine")).text).toBe('"fine"');
  });
});

test.skipIf(process.platform === "win32")("time in which the process gets no core is not CPU time", async () => {
  // It computes until it sees that it was held up, for longer than both the limit and the grace after it.
  const body =
    'ctx.log("info", "began"); for (let last = Date.now(), now; (now = Date.now()) - last < 3000; last = now);';
  const manifest = manifestWith({ it: returning(`${body} return "done"`) });
  const call = startNode([cli, "call", "it", "--from", manifest, "--cpu-limit", "2000"], { env: user().env });
  await eventually(() => expect(call.stderr).toContain("began"));
  call.child.kill("SIGSTOP");
  await pause(3200);
  call.child.kill("SIGCONT");
  expect([await call.exited, call.stdout]).toEqual([0, '"done"\n']);
});

test("the memory limit is in bytes, and what fits in it works", async () => {
  const hold = (size) => evaluate(`return new Uint8Array(${size}).length`, { memoryLimit: 8 * MiB });
  expect(await hold(4 * MiB)).toBe(4 * MiB);
  await expect(hold(9 * MiB)).rejects.toThrow("limit is 8 MiB");
});

test("gaps in memory count only when they are large beside the limits", async () => {
  expect(await evaluate(`${gaps} return "done"`, { memoryLimit: 8 * MiB, maxResponse: 256 * MiB })).toBe("done");
});

test("a reply counts against the memory limit", async () => {
  const { url, host } = await site({ "/": "x".repeat(9 * MiB) });
  const options = { memoryLimit: 8 * MiB, allowHosts: [host] };
  await expect(evaluate(`await ctx.fetch("${url}")`, options)).rejects.toThrow("out of memory");
});

test("a flood of logs is cut off", async () => {
  const client = await actionsOf({
    many: returning("for (let i = 0; i < 5000; i++) console.log(i)"),
    long: returning('for (let i = 0; i < 500; i++) console.log("x".repeat(1e5))'),
  });
  const [many, long] = [(await client.call("many")).logs, (await client.call("long")).logs];
  expect(many).toHaveLength(1001);
  expect(JSON.stringify(long).length).toBeLessThan(1.1 * MiB);
  for (const logs of [many, long]) expect(logs.at(-1)!.message).toContain("logged too much");
});

test("nothing is left for the next call, not even the random numbers", async () => {
  const body = "const seen = [globalThis.left, [].left]; left = Array.prototype.left = 1; return [seen, Math.random()]";
  const client = await actionsOf({ it: returning(body) });
  const results = await Promise.all(Array.from({ length: 20 }, async () => JSON.parse((await client.call("it")).text)));
  expect(results.map(([seen]) => seen)).toEqual(results.map(() => [null, null]));
  expect(new Set(results.map(([, random]) => random)).size).toBe(20);
});

test("32 waiting calls overlap, and each goes on with its own state", async () => {
  const { held, open, wait, allowHosts } = await gate();
  const body = `
    const url = new URL("https://a.test/?id=" + input.id), bytes = new TextEncoder().encode(input.id);
    ${wait} ${sleep(5)}
    return [url.searchParams.get("id"), new TextDecoder().decode(bytes), (1e3).toLocaleString("de")]`;
  const client = await actionsOf({ it: returning(body) }, { allowHosts });
  const ids = Array.from({ length: 32 }, (_, id) => `é${id}`);
  const calls = ids.map((id) => client.call("it", { id }));
  await eventually(() => expect(held).toHaveLength(32));
  open();
  expect((await Promise.all(calls)).map(({ text }) => JSON.parse(text))).toEqual(ids.map((id) => [id, id, "1.000"]));
});

test("runaways on every thread harm neither the calls that wait nor new ones", async () => {
  const { url, held, open, wait, requests, allowHosts } = await gate();
  const stuck = `ctx.fetch("${url}/"); ${uninterruptible}`;
  const scripts = { patient: returning(`${wait} return "done"`), stuck: returning(stuck), fine };
  const client = await actionsOf(scripts, { allowHosts });
  const patient = Array.from({ length: 8 }, () => client.call("patient"));
  await eventually(() => expect(held).toHaveLength(8));

  const stops = Array.from({ length: 5 }, () => new AbortController());
  const runaways = stops.map(({ signal }) => client.call("stuck", {}, { signal }));
  await eventually(() => expect(requests).toHaveLength(13));
  expect((await client.call("fine")).text).toBe('"fine"');
  for (const stop of stops.slice(1)) stop.abort();
  open();
  expect((await Promise.all(patient)).map(({ text }) => text)).toEqual(patient.map(() => '"done"'));
  stops[0]!.abort();
  for (const { text } of await Promise.all(runaways)) expect(text).toContain("cancelled");
  expect(requests).toHaveLength(13);
});

test("calls past the concurrency wait, and past the queue are refused unrun", async () => {
  const { held, open, wait, requests, allowHosts } = await gate();
  const client = await actionsOf({ it: returning(wait) }, { allowHosts, maxConcurrent: 2, maxQueued: 2 });
  const leaver = new AbortController();
  const calls = [client.call("it"), client.call("it"), client.call("it")];
  const left = client.call("it", {}, { signal: leaver.signal });
  await eventually(() => expect(held).toHaveLength(2));
  expect((await client.call("it")).text).toMatch(/^Error: The sandbox is busy: 2 calls are running and 2 are waiting/);
  leaver.abort();
  await left;
  open();
  expect((await Promise.all(calls)).map(({ isError }) => isError)).toEqual([false, false, false]);
  expect(requests).toHaveLength(3);
});

test.each(["is cancelled", "returns", "is closed"])("a request is aborted when its call %s", async (how) => {
  const [slow, last] = [await gate(), await gate()];
  const body = `ctx.fetch("${slow.url}/wait"); ${last.wait}`;
  const client = await actionsOf({ it: returning(body) }, { allowHosts: [slow.host, last.host] });
  const stop = new AbortController();
  const call = client.call("it", {}, { signal: stop.signal });
  await eventually(() => expect(slow.held).toHaveLength(1));
  if (how === "is cancelled") stop.abort();
  else if (how === "returns") last.open();
  else await client.close();
  expect((await call).isError).toBe(how !== "returns");
  await eventually(() => expect(slow.held[0].destroyed).toBe(true));
});

test("a call has 8 requests open at a time, and the rest follow", async () => {
  const { url, held, open, allowHosts } = await gate();
  const body = `return (await Promise.all(Array.from({ length: 20 }, () => ctx.fetch("${url}/wait")))).length`;
  const result = evaluate(body, { allowHosts });
  await eventually(() => expect(held).toHaveLength(8));
  open();
  expect(await result).toBe(20);
});
