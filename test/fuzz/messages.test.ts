import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { digest } from "../../src/core/crypto.ts";
import { eventually } from "../support/process.ts";
import { accept, everyWire, LEGACY, MODERN } from "../support/wire.ts";
import { Peer } from "./peer.ts";
import { mutations, runs } from "./support.ts";

const uri = "notes://a/b/1?view=full";
const call = (name, args, more?) => ["tools/call", { name, arguments: args, ...more }];

/** A sound request for every method of either era. `done` is a task that has ended, and `waiting` one with a question. */
const requests = ({ done, waiting, handshake }): any[] => [
  ["initialize", handshake],
  ["server/discover"],
  ["ping"],
  ["logging/setLevel", { level: "debug" }],
  ...["tools", "prompts", "resources", "resources/templates"].map((list) => [`${list}/list`, { cursor: "from-0" }]),
  call("it_typed", { region: "eu", count: 2, rows: [{ name: "a", kind: "a" }] }),
  call("it_typed", { count: "2", rows: '[{"name":"a"}]' }),
  call("it_plain", { tags: ["a", { b: 1 }], when: "2020-01-01T00:00:00Z" }),
  call("it_guarded", { note: { a: ["b"] } }),
  call("it_job", { note: { a: "b" } }, { task: { ttl: 1000 } }),
  call("it_job", { asks: true }, { requestState: `task.${waiting}`, inputResponses: { who: accept({ name: 1 }) } }),
  call("task_status", { taskId: done, wait: 0 }),
  call("task_answer", { taskId: waiting, key: "who", input: { name: [] } }),
  ["prompts/get", { name: "greet", arguments: { name: "Ada", times: "2" } }],
  ...["read", "subscribe", "unsubscribe"].map((verb) => [`resources/${verb}`, { uri }]),
  ...[
    { type: "ref/prompt", name: "greet" },
    { type: "ref/resource", uri: "notes://{+path}/{id}{?view}" },
  ].map((ref) => [
    "completion/complete",
    { ref, argument: { name: ref.name ? "name" : "id", value: "A" }, context: { arguments: { path: "a" } } },
  ]),
  [
    "subscriptions/listen",
    { notifications: { toolsListChanged: true, resourceSubscriptions: [uri], taskIds: [done] } },
  ],
  ...["get", "result", "cancel"].map((verb) => [`tasks/${verb}`, { taskId: done }]),
  ["tasks/list", { cursor: `1.${done}` }],
  ["tasks/update", { taskId: waiting, inputResponses: { who: accept({ name: [] }) } }],
  ["tasks/resume", { taskId: waiting, key: "who", input: { name: [] } }],
];

const answers = {
  "elicitation/create": accept({ name: "Ada", confirm: true, remember: false }),
  "sampling/createMessage": {
    role: "assistant",
    model: "m",
    stopReason: "endTurn",
    content: { type: "text", text: "Hi" },
  },
  "roots/list": { roots: [{ uri: "file:///a", name: "a" }] },
};
const answersTo = ({ inputRequests }) =>
  Object.fromEntries(Object.entries<any>(inputRequests).map(([key, { method }]) => [key, answers[method]]));

async function startTask(peer, args, status) {
  const { result } = await peer.request(...call("it_job", args, { task: {} }));
  const { taskId } = result.task ?? result;
  await eventually(async () => expect((await peer.request("tasks/get", { taskId })).result.status).toBe(status));
  return taskId;
}

describe.each(everyWire)("on $transport, $version", (wire) => {
  test("a request for any method, however it is damaged, gets a result or a refusal", async () => {
    const peer = await Peer.open(wire);
    const [done, waiting] = [
      await startTask(peer, {}, "completed"),
      await startTask(peer, { asks: true }, "input_required"),
    ];
    const sound = requests({ done, waiting, handshake: peer.handshake });
    const served = new Set();
    const property = fc.asyncProperty(
      fc.noBias(fc.constantFrom(...sound)),
      mutations(),
      fc.nat(5),
      async ([method, params], mutate, part) => {
        const message = peer.message(method, params);
        const { _meta } = message.params;
        // Mostly the method's own parameters, since a damaged envelope gets no further than the door.
        const damaged = part === 5 || !params ? mutate(message) : { ...message, params: { ...mutate(params), _meta } };
        if ((await peer.exchange(damaged)).result) served.add(method);
        if (damaged.method === "initialize" && !peer.server.url) await peer.request("initialize", peer.handshake);
      },
    );
    await fc.assert(property, runs(300));
    expect(served.size).toBeGreaterThan(7);
  });

  test("a damaged notification, or a response that nobody asked for, does no harm", async () => {
    const peer = await Peer.open(wire);
    const remarks = fc.constantFrom<any>(
      { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1, reason: "No." } },
      { jsonrpc: "2.0", method: "notifications/progress", params: { progressToken: 1, progress: 1 } },
      { jsonrpc: "2.0", id: `ab.${"0".repeat(32)}`, result: { action: "accept" } },
      { jsonrpc: "2.0", id: "none", error: { code: 1, message: "No." } },
    );
    await fc.assert(
      fc.asyncProperty(remarks, mutations(), async (remark, mutate) => {
        await peer.exchange(mutate(remark));
      }),
      runs(30),
    );
    expect((await peer.request("prompts/list")).result.prompts).toHaveLength(1);
  });

  test("a damaged answer to a question fails the call, or is asked for again", async () => {
    const peer = await Peer.open(wire);
    const params = { name: "it_asks", arguments: {} };
    const failure = { error: { code: 1, message: "No.", data: {} } };
    const property = fc.asyncProperty(
      mutations(),
      fc.constantFrom(...Object.keys(answers), "error"),
      async (mutate, which) => {
        peer.onQuestion = ({ method }) => {
          if (which === "error") return { error: mutate(failure).error ?? null };
          return { result: method === which ? mutate(answers[method]) : answers[method] };
        };
        const { result } = await peer.request("tools/call", params);
        expect(result[wire.version === LEGACY ? "content" : "inputRequests"]).toBeDefined();
        if (wire.version === LEGACY) return;
        const { requestState } = result;
        await peer.request("tools/call", { ...params, requestState, inputResponses: mutate(answersTo(result)) });
      },
    );
    await fc.assert(property, runs(30));
  });
});

test("a request state whose checksum is right, and whose contents are not, is refused or grants nothing", async () => {
  const peer = await Peer.open({ transport: "stdio", version: MODERN });
  const seal = (json) => Buffer.from(json).toString("base64url");
  const retry = (name, args, json, inputResponses) =>
    peer.request("tools/call", {
      name,
      arguments: args,
      requestState: `${seal(json)}.${digest(seal(json))}`,
      inputResponses,
    });
  const begin = async (name) => {
    const { result } = await peer.request("tools/call", { name, arguments: { note: 1 } });
    // Without its holder, as a retry for one that is not there waits 1.5 s.
    const { holder: _, ...state } = JSON.parse(Buffer.from(result.requestState.split(".")[0], "base64url").toString());
    return { state, inputResponses: answersTo(result) };
  };

  const property = fc.asyncProperty(fc.constantFrom("it_asks", "it_guarded"), mutations(), async (name, mutate) => {
    const { state, inputResponses } = await begin(name);
    const answered = Object.entries(state.asked).map(([key, question]) => [question, inputResponses[key]]);
    const forged = mutate({ ...state, answered, tickets: { consent: "0".repeat(32) } });
    const { result } = await retry(name, { note: 1 }, JSON.stringify(forged), inputResponses);
    expect(result?.content?.[0].text).not.toBe("ok");
  });
  await fc.assert(property, runs(80));

  const { state } = await begin("it_asks");
  const deep = "[".repeat(50_000) + "]".repeat(50_000);
  const answered = Object.values(state.asked).map((question) => [question, "DEEP"]);
  const tooDeep = JSON.stringify({ ...state, answered }).replaceAll('"DEEP"', deep);
  expect((await retry("it_asks", { note: 1 }, tooDeep, {})).error.code).toBe(-32602);
  for (const name of [{ toString: 1 }, null]) {
    const forged = { ...state, call: digest([null, "tools/call", name ?? null, {}]) };
    expect((await retry(name, {}, JSON.stringify(forged), {})).error).toBeDefined();
  }
});

test("the peer of these tests notices a tool that throws", async () => {
  const peer = await Peer.open({ transport: "stdio", version: MODERN });
  const faultsOf = (request) =>
    request.then(
      () => [],
      (error) => error.actual,
    );
  // The log may come later than the answer.
  await eventually(async () =>
    expect(await faultsOf(peer.request(...call("it_broken", {})))).toEqual([expect.stringContaining("A bug.")]),
  );
});
