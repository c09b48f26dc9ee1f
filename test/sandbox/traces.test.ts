import { context, propagation, SpanKind, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, onTestFinished, test, vi } from "vitest";
import { createServer } from "../../src/server/index.ts";
import { listenFor } from "../support/stores.ts";
import { join, MODERN } from "../support/wire.ts";
import { manifestWith, returning, site, user } from "./support.ts";

test("each ctx.fetch is a span of its own call, also if that was queued, and tells the outside nothing", async () => {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  for (const [name, value] of Object.entries(user().env)) vi.stubEnv(name, value);
  onTestFinished(() => {
    for (const api of [trace, context, propagation]) api.disable();
    vi.unstubAllEnvs();
  });

  const { url, host, requests } = await site({ "/": "" });
  const manifest = manifestWith({
    found: returning(`await ctx.fetch("${url}/?private")`),
    missing: returning(`await ctx.fetch("${url}/private", { method: "PURGE" })`),
  });
  const server = await createServer({ source: { manifest, allowHosts: [host], maxConcurrent: 1 }, store: ":memory:" });
  onTestFinished(server.close);
  const wire = await join({ url: await listenFor(server.handler) }, { version: MODERN });
  await Promise.all([wire.call("found"), wire.call("missing")]);

  const spans = exporter.getFinishedSpans();
  const fetchOf = (tool) => {
    const { spanId } = spans.find(({ name }) => name === `tools/call ${tool}`)!.spanContext();
    const { name, kind, attributes } = spans.find((span) => span.parentSpanContext?.spanId === spanId)!;
    return { name, kind, ...attributes };
  };
  const common = { kind: SpanKind.CLIENT, "server.address": "127.0.0.1" };
  expect([fetchOf("found"), fetchOf("missing")]).toEqual([
    { ...common, name: "GET", "http.request.method": "GET", "http.response.status_code": 200 },
    { ...common, name: "HTTP", "http.request.method": "_OTHER", "http.response.status_code": 404, "error.type": "404" },
  ]);
  expect(requests.map(({ headers }) => headers.traceparent)).toEqual([undefined, undefined]);
});
