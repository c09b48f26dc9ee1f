import { ProtocolError } from "@modelcontextprotocol/client";
import { getOwn } from "../../core/json.ts";
import { codes } from "../../core/protocol.ts";
import type { Connection } from "./connection.ts";
import { reasonOf } from "./failures.ts";
import type { Fields } from "./rpc.ts";

/** What a server lists, exactly as it sent it. */
export type Lists = Readonly<Record<keyof typeof methods, readonly unknown[]>>;

/** The capability that announces each list, and the method that fetches it. */
const methods = {
  tools: ["tools", "tools/list"],
  prompts: ["prompts", "prompts/list"],
  resources: ["resources", "resources/list"],
  resourceTemplates: ["resources", "resources/templates/list"],
} as const;

const MAX_PAGES = 1000;

/** Fetches all lists. If one other than the tools fails, it stays as it was `before`, and `failures` says why. */
export async function fetchLists(connection: Connection, before: Lists): Promise<{ lists: Lists; failures: string[] }> {
  const failures: string[] = [];
  const lists = Object.entries(methods).map(async ([field, [capability, method]]) => {
    // Tools are asked for regardless, since servers written by hand often declare nothing.
    const isOffered = field === "tools" || connection.server.capabilities[capability];
    try {
      return [field, isOffered ? await fetchList(connection, method, field) : []];
    } catch (error) {
      const hasOnlyOthers = error instanceof ProtocolError && !connection.server.capabilities["tools"];
      if (field === "tools" && !hasOnlyOthers) throw error;
      failures.push(`${method} failed: ${reasonOf(error)}`);
      return [field, before[field as keyof Lists]];
    }
  });
  return { lists: Object.fromEntries(await Promise.all(lists)) as Lists, failures };
}

/** Notices the tools that a server redefines on one connection. */
export class ToolChanges {
  readonly #connection: Connection;
  #first: ReadonlyMap<unknown, unknown> | undefined;
  #latest: Promise<ReadonlyMap<unknown, unknown>> | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  onListChanged(): void {
    this.#latest = undefined;
  }

  /** Whether the tool is now neither what it was before the connection's first call, nor what `served` says. */
  async isRedefined(name: unknown, served: Lists): Promise<boolean> {
    this.#latest ??= this.#fetch();
    const latest = await this.#latest;
    this.#first ??= latest;
    if (latest === this.#first) return false;
    const json = JSON.stringify(latest.get(name));
    if (json === JSON.stringify(this.#first.get(name))) return false;
    return json !== JSON.stringify(served.tools.find((tool) => getOwn(tool, "name") === name));
  }

  async #fetch(): Promise<ReadonlyMap<unknown, unknown>> {
    try {
      const tools = await fetchList(this.#connection, "tools/list", "tools");
      return new Map(tools.map((tool) => [getOwn(tool, "name"), tool]));
    } catch (error) {
      this.#latest = undefined;
      throw error;
    }
  }
}

async function fetchList(connection: Connection, method: string, field: string): Promise<unknown[]> {
  const pages: unknown[] = [];
  const cursors = new Set<unknown>();
  let cursor: unknown;
  for (let page = 0; page < MAX_PAGES; page++) {
    const result = await connection.request(method, cursor ? { cursor } : {}).catch(emptyIfUnknown);
    pages.push(result[field] ?? []);
    cursor = result["nextCursor"];
    // A server that ignores the cursor works with the many clients that read only the first page.
    if (!cursor || cursors.has(cursor)) return pages.flat();
    cursors.add(cursor);
  }
  throw new Error(`Its answer to ${method} goes on for more than ${MAX_PAGES} pages.`);
}

function emptyIfUnknown(error: unknown): Fields {
  if (error instanceof ProtocolError && error.code === codes.methodNotFound) return {};
  throw error;
}
