import { kindOf } from "../core/brand.ts";
import { isRecord, omitUndefined } from "../core/json.ts";
import type { GivenAccounts } from "../features/accounts/given.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { createRuntime, startRuntime, type CommonOptions } from "../server/runtime.ts";
import { createResourceReader } from "./read-resource.ts";

/** The options of a toolset that do not depend on its user. */
export interface SharedOptions extends CommonOptions {
  /** The tokens that `ctx.account` gives, for an app that keeps its users' tokens itself. */
  accounts?: GivenAccounts;
  /**
   * By default the tool `read_resource` reads only the rest of a truncated text. With `true` it reads the app's
   * resources too, and with `false` there is no such tool.
   */
  readResource?: boolean;
  /** With `false`, the toolset only starts tasks, and other processes on the same store run them. */
  worker?: boolean;
}

/** One holder's use of a runtime. The runtime closes when its last holder has released it. */
export interface RuntimeLease {
  readonly runtime: Runtime;
  release(): Promise<void>;
}

interface Shared {
  readonly key: unknown;
  readonly runtime: Promise<Runtime>;
  holders: number;
}

const open = new Set<Shared>();

/** Returns a runtime for the options. Sources are loaded only if no open toolset has the same options. */
export async function leaseRuntime(options: SharedOptions): Promise<RuntimeLease> {
  // A relative path, and the default source, depend on the working folder.
  const key = snapshot({ ...options, cwd: process.cwd() });
  const shared = [...open].find((other) => isSame(other.key, key)) ?? { key, runtime: start(options), holders: 0 };
  open.add(shared);
  shared.holders++;
  const runtime = await shared.runtime.catch((error: unknown) => {
    open.delete(shared);
    throw error;
  });
  return {
    runtime,
    async release() {
      shared.holders--;
      if (shared.holders > 0) return;
      open.delete(shared);
      await runtime.close();
    },
  };
}

async function start({ readResource, worker = true, ...options }: SharedOptions): Promise<Runtime> {
  const hasReader = readResource !== false;
  const runtime = await createRuntime({
    ...options,
    skipViews: true,
    extensions: hasReader ? [(created) => createResourceReader(created, readResource === true)] : [],
  });
  runtime.deps.overflow.isReadable = hasReader;
  await startRuntime(runtime, { isWorker: worker });
  return runtime;
}

/** Whether a value is a literal, which a program writes anew for each request. A definition is known by its identity. */
function isLiteral(value: unknown): value is Record<string, unknown> {
  if (Array.isArray(value)) return true;
  return isRecord(value) && Object.getPrototypeOf(value) === Object.prototype && kindOf(value) === undefined;
}

/** Copies the literals in a value, so that a later change to one cannot make two toolsets look alike. */
function snapshot(value: unknown): unknown {
  if (value instanceof URL) return value.href;
  if (!isLiteral(value)) return value;
  return Object.fromEntries(Object.entries(omitUndefined({ ...value })).map(([key, item]) => [key, snapshot(item)]));
}

function isSame(a: unknown, b: unknown): boolean {
  if (!isLiteral(a) || !isLiteral(b)) return a === b;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => isSame(a[key], b[key]));
}
