// Every copy of OpenTelemetry's API shares its providers through one global. Reading that, and not importing the API,
// works with whichever version a program has registered, and loads nothing if it has none.
import type {
  Context,
  ContextManager,
  Histogram,
  Meter,
  MeterProvider,
  Span,
  TextMapPropagator,
  TracerProvider,
} from "@opentelemetry/api";
import { getOwn } from "./json.ts";

interface Registry {
  readonly trace?: TracerProvider;
  readonly metrics?: MeterProvider;
  readonly context?: ContextManager;
  readonly propagation?: TextMapPropagator;
}

export type Attributes = Record<string, string | number | undefined>;

/** Something to record a span and a duration of. */
export interface Operation {
  readonly name: string;
  readonly kind: keyof typeof kinds;
  /** The name of its histogram. */
  readonly metric: string;
  /** For the span and the histogram, so each has few values. */
  readonly attributes: Attributes;
  /** For the span alone. */
  readonly details?: Attributes;
  /** Holds the `traceparent` to continue. Without one, the operation is a part of whatever is going on. */
  readonly carrier?: unknown;
}

export interface Observation {
  /** Runs `work` as a part of the operation. */
  within<Result>(work: () => Result): Result;
  /** It has failed if `outcome` has an `error.type`. An error's message is never recorded, since it can hold a secret. */
  end(outcome?: Attributes): void;
}

const API = Symbol.for("opentelemetry.js.api.1");
const SPAN = Symbol.for("OpenTelemetry Context Key SPAN");
const SUPPRESSED = Symbol.for("OpenTelemetry SDK Context Key SUPPRESS_TRACING");
const SCOPE = "toolwright";
const kinds = { internal: 0, server: 1, client: 2, consumer: 4 } as const;
const ERROR = 2;
/** In seconds, as MCP's conventions advise. */
const BUCKETS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300];

const histograms = new WeakMap<Meter, Map<string, Histogram>>();

function registry(): Registry | undefined {
  return (globalThis as { [API]?: Registry })[API];
}

/** Whether an SDK is registered. Ask before working out an `Operation`. */
export function isObserved(): boolean {
  const providers = registry();
  return providers !== undefined && (providers.trace ?? providers.metrics) !== undefined;
}

export function begin({ name, kind, metric, attributes, details, carrier }: Operation): Observation {
  const { trace, metrics, context, propagation } = registry() ?? {};
  const ambient = context?.active().deleteValue(SUPPRESSED);
  const continued = ambient && carrier !== undefined ? propagation?.extract(ambient, carrier, reader) : undefined;
  const parent = continued ?? ambient;
  const around = spanIn(ambient);
  const links = kind === "server" && around && around !== spanIn(parent) ? [{ context: around.spanContext() }] : [];
  const span = trace
    ?.getTracer(SCOPE)
    .startSpan(name, { kind: kinds[kind], attributes: { ...attributes, ...details }, links }, parent);
  const own = span ? parent?.setValue(SPAN, span) : parent;
  const startedAt = performance.now();
  return {
    within: (work) => (own ? context!.with(own, work) : work()),
    end(outcome = {}) {
      span?.setAttributes(outcome);
      if (outcome["error.type"] !== undefined) span?.setStatus({ code: ERROR });
      span?.end();
      const recorded = Object.fromEntries(
        Object.entries({ ...attributes, ...outcome }).filter(([, value]) => value !== undefined),
      );
      if (metrics)
        histogram(metrics.getMeter(SCOPE), metric).record((performance.now() - startedAt) / 1000, recorded, own);
    },
  };
}

/** Runs `work` as an operation, if anything is observing. `judge` gives the outcome of what it returns. */
export function observed<Result>(
  describe: () => Operation,
  work: () => Result | Promise<Result>,
  judge?: (result: Result) => Attributes,
): Result | Promise<Result> {
  if (!isObserved()) return work();
  const observation = begin(describe());
  return observation
    .within(async () => work())
    .then(
      (result) => {
        observation.end(judge?.(result));
        return result;
      },
      (error: unknown) => {
        observation.end({ "error.type": error instanceof Error ? error.name : "_OTHER" });
        throw error;
      },
    );
}

/** The `traceparent` and `tracestate` by which another process continues what is going on. Baggage is not passed on. */
export function currentCarrier(): Record<string, string> | undefined {
  const { context, propagation } = registry() ?? {};
  if (!context || !propagation) return undefined;
  const carrier: Record<string, string> = {};
  propagation.inject(context.active(), carrier, {
    set: (_, key, value) => key === "baggage" || (carrier[key] = value),
  });
  return carrier;
}

export function currentSpan(): { traceId: string; spanId: string } | undefined {
  return spanIn(registry()?.context?.active())?.spanContext();
}

/** Gives a function that runs later work, such as for a message from another thread, as a part of what is going on now. */
export function keepContext(): <Result>(work: () => Result) => Result {
  const context = registry()?.context;
  const kept = context?.active();
  return (work) => (kept ? context!.with(kept, work) : work());
}

/** Runs background work as a part of nothing, and without the spans that libraries would make of it. */
export function unobserved<Result>(work: () => Result): Result {
  const context = registry()?.context;
  return context ? context.with(context.active().deleteValue(SPAN).setValue(SUPPRESSED, true), work) : work();
}

const reader = {
  keys: (carrier: unknown): string[] => Object.keys(carrier ?? {}),
  get(carrier: unknown, key: string): string | undefined {
    const value = getOwn(carrier, key);
    return typeof value === "string" ? value : undefined;
  },
};

function spanIn(context: Context | undefined): Span | undefined {
  return context?.getValue(SPAN) as Span | undefined;
}

function histogram(meter: Meter, name: string): Histogram {
  const known = histograms.get(meter) ?? new Map<string, Histogram>();
  if (!known.has(name)) {
    histograms.set(
      meter,
      known.set(name, meter.createHistogram(name, { unit: "s", advice: { explicitBucketBoundaries: BUCKETS } })),
    );
  }
  return known.get(name)!;
}
