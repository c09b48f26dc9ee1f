// A copy of OpenTelemetry's API sees the providers that a copy of the same or a later minor version has registered.
// The build therefore compiles in 1.3, the oldest version that has metrics.
import {
  context,
  createContextKey,
  createNoopMeter,
  metrics,
  propagation,
  ProxyTracerProvider,
  SpanKind,
  SpanStatusCode,
  trace,
  type Histogram,
  type Meter,
} from "opentelemetry-api-1.3";
import { getOwn, omitUndefined } from "./json.ts";

export type Attributes = Record<string, string | number | undefined>;

/** A piece of work whose span and duration are recorded. */
export interface Operation {
  readonly name: string;
  readonly kind: keyof typeof spanKinds;
  /** The name of the histogram that records the duration. */
  readonly metric: string;
  /** The attributes of both the span and the histogram. Each must have only a few possible values. */
  readonly attributes: Attributes;
  /** The attributes that only the span gets. */
  readonly details?: Attributes;
  /** An object that holds the `traceparent` to continue. Without one, the span is a child of the active span. */
  readonly carrier?: unknown;
}

/** An operation that has begun. */
export interface Observation {
  /** Runs `work` with the operation's span as the active one. */
  within<Result>(work: () => Result): Result;
  /** Ends the operation, as failed if `outcome` has an `error.type`. Pass no error message, since it can hold a secret. */
  end(outcome?: Attributes): void;
}

const SCOPE = "toolwright";
/** OpenTelemetry's SDKs and instrumentations make no spans in a context that has this key. */
const SUPPRESS_TRACING = createContextKey("OpenTelemetry SDK Context Key SUPPRESS_TRACING");
const NOOP_TRACER_PROVIDER = new ProxyTracerProvider().getDelegate();
/** The buckets are those that the semantic conventions for MCP advise. */
const HISTOGRAM_OPTIONS = {
  unit: "s",
  advice: { explicitBucketBoundaries: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300] },
};

const spanKinds = {
  internal: SpanKind.INTERNAL,
  server: SpanKind.SERVER,
  client: SpanKind.CLIENT,
  consumer: SpanKind.CONSUMER,
} as const;

/** Whether an SDK is registered for traces or metrics. Check this before you spend time on building an `Operation`. */
export function isObserved(): boolean {
  const provider = trace.getTracerProvider();
  const delegate = provider instanceof ProxyTracerProvider ? provider.getDelegate() : provider;
  return delegate !== NOOP_TRACER_PROVIDER || metrics.getMeter(SCOPE) !== createNoopMeter();
}

/** Starts an operation's span and its timer. */
export function begin({ name, kind, metric, attributes, details, carrier }: Operation): Observation {
  const active = context.active().deleteValue(SUPPRESS_TRACING);
  const parent = carrier === undefined ? active : propagation.extract(active, carrier, carrierReader);
  // A request that continues its client's trace gets a link to the span that it arrived in, such as the HTTP server's.
  const outer = trace.getSpan(active);
  const links = kind === "server" && outer && outer !== trace.getSpan(parent) ? [{ context: outer.spanContext() }] : [];
  const options = { kind: spanKinds[kind], attributes: { ...attributes, ...details }, links };
  const span = trace.getTracer(SCOPE).startSpan(name, options, parent);
  const own = trace.setSpan(parent, span);
  const startedAt = performance.now();
  return {
    within: (work) => context.with(own, work),
    end(outcome = {}) {
      span.setAttributes(outcome);
      if (outcome["error.type"] !== undefined) span.setStatus({ code: SpanStatusCode.ERROR });
      span.end();
      const seconds = (performance.now() - startedAt) / 1000;
      histogramOf(metric).record(seconds, omitUndefined({ ...attributes, ...outcome }), own);
    },
  };
}

/** Runs `work`, and records it as an operation if an SDK is registered. `outcomeOf` describes the result. */
export function observed<Result>(
  describe: () => Operation,
  work: () => Result | Promise<Result>,
  outcomeOf?: (result: Result) => Attributes,
): Result | Promise<Result> {
  if (!isObserved()) return work();
  const observation = begin(describe());
  return observation
    .within(async () => work())
    .then(
      (result) => {
        observation.end(outcomeOf?.(result));
        return result;
      },
      (error: unknown) => {
        observation.end({ "error.type": error instanceof Error ? error.name : "_OTHER" });
        throw error;
      },
    );
}

/** Returns the `traceparent` and `tracestate` with which another process continues the trace. Baggage is left out. */
export function currentCarrier(): Record<string, string> | undefined {
  const carrier: Record<string, string> = {};
  propagation.inject(context.active(), carrier);
  delete carrier["baggage"];
  return Object.keys(carrier).length > 0 ? carrier : undefined;
}

/** Returns the ids of the active span, if there is one. */
export function currentSpan(): { traceId: string; spanId: string } | undefined {
  const ids = trace.getActiveSpan()?.spanContext();
  return ids && trace.isSpanContextValid(ids) ? ids : undefined;
}

/** Returns a function that runs later work, such as handling a message from another thread, in the current context. */
export function keepContext(): <Result>(work: () => Result) => Result {
  const kept = context.active();
  return (work) => context.with(kept, work);
}

/** Runs background work outside any trace, and keeps libraries from making spans for it. */
export function unobserved<Result>(work: () => Result): Result {
  return context.with(trace.deleteSpan(context.active()).setValue(SUPPRESS_TRACING, true), work);
}

/** A carrier comes from a client, so only its own string members are read. */
const carrierReader = {
  keys: (carrier: unknown): string[] => Object.keys(carrier ?? {}),
  get(carrier: unknown, key: string): string | undefined {
    const value = getOwn(carrier, key);
    return typeof value === "string" ? value : undefined;
  },
};

const histograms = new WeakMap<Meter, Record<string, Histogram>>();

function histogramOf(name: string): Histogram {
  const meter = metrics.getMeter(SCOPE);
  const known = histograms.get(meter) ?? {};
  known[name] ??= meter.createHistogram(name, HISTOGRAM_OPTIONS);
  histograms.set(meter, known);
  return known[name];
}
