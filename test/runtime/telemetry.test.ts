import { context, metrics, propagation, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, onTestFinished, test } from "vitest";
import { tool, ToolError } from "../../src/index.ts";
import { createServer } from "../../src/server/index.ts";
import { clientOf } from "../support/client.ts";
import { eventually } from "../support/process.ts";
import { listenFor } from "../support/stores.ts";
import { join, LEGACY, MODERN } from "../support/wire.ts";

const [TRACE, PARENT] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const traceparent = `00-${TRACE}-${PARENT}-01`;

function register() {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  const reader = new (class extends MetricReader {
    async onForceFlush() {}
    async onShutdown() {}
  })();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  onTestFinished(() => [trace, context, propagation, metrics].forEach((api) => api.disable()));
  return {
    spans: (name?) => exporter.getFinishedSpans().filter((span) => name === undefined || span.name === name),
    metric: async (name) =>
      (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics.find(
        ({ descriptor }) => descriptor.name === name,
      ),
  };
}

const tools = {
  own: tool({ execute: () => trace.getTracer("app").startSpan("inside").end() }),
  refuse: tool({ execute: () => Promise.reject(new ToolError("password=hunter2")) }),
  durable: tool({
    task: true,
    async execute(_, { step, sleep }) {
      await step("flaky", ({ attempt }) => (attempt === 1 ? Promise.reject(new RangeError("hunter2")) : undefined));
      await sleep("nap", 500);
    },
  }),
};

async function connect(version, options: any = { tools }) {
  const server = await createServer({ store: ":memory:", limits: { taskRetryDelay: 1 }, log() {}, ...options });
  onTestFinished(server.close);
  return join({ url: await listenFor(server.handler) }, { version });
}

const parentOf = (span) => span.parentSpanContext?.spanId;
const idOf = (span) => span.spanContext().spanId;

test.each([MODERN, LEGACY])("on %s a request is a span in its caller's trace, and a duration", async (version) => {
  const { spans, metric } = register();
  const wire = await connect(version);
  await wire.call("own", {}, { _meta: { traceparent } });
  const [call] = spans("tools/call own");
  const attributes = {
    "mcp.method.name": "tools/call",
    "gen_ai.tool.name": "own",
    "gen_ai.operation.name": "execute_tool",
    "mcp.protocol.version": version,
    "network.transport": "tcp",
    "network.protocol.name": "http",
  };
  expect(call).toMatchObject({
    kind: SpanKind.SERVER,
    status: { code: SpanStatusCode.UNSET },
    attributes: { ...attributes, "jsonrpc.request.id": "2" },
  });
  expect([call.spanContext().traceId, parentOf(call), parentOf(spans("inside")[0])]).toEqual([
    TRACE,
    PARENT,
    idOf(call),
  ]);

  wire.headers = { traceparent };
  await wire.call("refuse");
  await wire.call("made up");
  await wire.request("made/up");
  expect(
    spans()
      .slice(-3)
      .map((span) => [span.name, span.attributes["error.type"], span.status.code, parentOf(span)]),
  ).toEqual([
    ["tools/call refuse", "tool_error", SpanStatusCode.ERROR, PARENT],
    ["tools/call", undefined, SpanStatusCode.UNSET, PARENT],
    ["_OTHER", undefined, SpanStatusCode.UNSET, PARENT],
  ]);
  expect(spans("_OTHER")[0].attributes["rpc.response.status_code"]).toBe("-32601");
  const durations: any = await metric("mcp.server.operation.duration");
  expect([durations.descriptor.unit, durations.dataPoints[1].attributes, durations.dataPoints[1].value.count]).toEqual([
    "s",
    attributes,
    1,
  ]);
  expect(JSON.stringify([durations, spans().map((span) => [span.attributes, span.status, span.events])])).not.toMatch(
    /hunter2|made/,
  );
});

test("a task's runs and steps stay in the trace of its call, and no span has its whole id", async () => {
  const { spans, metric } = register();
  await (await connect(MODERN)).call("durable", {}, { _meta: { traceparent } });
  const [call] = spans("tools/call durable");
  await eventually(() => expect(spans("task durable").length).toBeGreaterThan(1));
  expect(new Set(spans("task durable").map(parentOf))).toEqual(new Set([idOf(call)]));
  expect(
    spans("step durable").map((span) => [
      parentOf(span),
      span.attributes["toolwright.step.name"],
      span.attributes["error.type"],
    ]),
  ).toEqual([
    [idOf(spans("task durable")[0]), "flaky", "RangeError"],
    // A retry that is due at once may be in the same run.
    [expect.toBeOneOf(spans("task durable").map(idOf)), "flaky", undefined],
  ]);
  expect((await metric("toolwright.step.duration")).dataPoints).toHaveLength(2);
  expect(JSON.stringify(spans().map(({ attributes, status, events }) => [attributes, status, events]))).not.toMatch(
    /[\da-f]{8}-[\da-f]{4}-|hunter2/,
  );
});

test("the test client's calls are traced, and a wrapped server continues the trace", async () => {
  const { spans } = register();
  const { server } = await connect(MODERN);
  await (await clientOf({ source: server.url })).call("own");
  const [inner, outer] = spans("tools/call own");
  expect([parentOf(inner), parentOf(outer)]).toEqual([idOf(outer), undefined]);
});
