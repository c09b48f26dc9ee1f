import { isRecord, getOwn, preview, type JsonSchema } from "../../core/json.ts";
import type { VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import { codes, RpcError, type RpcRequest } from "../jsonrpc.ts";
import { claimedVersion } from "../modern/envelope.ts";
import type { HttpRequest } from "./message.ts";

/** The parameter that `Mcp-Name` repeats, by method. */
const named: ReadonlyMap<string, string> = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
]);

interface MirroredArgument {
  readonly header: string;
  readonly path: readonly string[];
}

const mirroredArguments = new WeakMap<JsonSchema, MirroredArgument[]>();

/**
 * On 2026-07-28 parts of the body are repeated in headers, for gateways to route by. If the two differed, a gateway
 * would judge one call and the server run another.
 */
export function checkMirroredHeaders(http: HttpRequest, request: RpcRequest, offer: VisibleCatalog): void {
  const expect = (header: string, expected: unknown): void => {
    const sent = http.header(header);
    if (sent === expected && !sent?.startsWith("=?")) return;
    if (sent !== undefined && matches(decode(sent), expected)) return;
    const problem = sent === undefined ? "is missing" : `is ${preview(sent)}`;
    const body = expected === undefined ? "no such value" : preview(expected);
    throw new RpcError(codes.headerMismatch, `The header ${header} ${problem}, but the body has ${body}.`, {
      status: 400,
    });
  };

  const { method, params } = request;
  expect("mcp-protocol-version", claimedVersion(request));
  expect("mcp-method", method);
  const name = getOwn(params, named.get(method) ?? "");
  if (typeof name !== "string") return;
  expect("mcp-name", name);

  const schema = method === "tools/call" && offer.tool(name)?.listing.inputSchema;
  if (!schema) return;
  if (!mirroredArguments.has(schema)) mirroredArguments.set(schema, findMirrored(schema, []));
  for (const { header, path } of mirroredArguments.get(schema)!) {
    expect(header, path.reduce<unknown>((parent, key) => getOwn(parent, key), params["arguments"]) ?? undefined);
  }
}

function findMirrored(schema: unknown, path: readonly string[]): MirroredArgument[] {
  const properties = getOwn(schema, "properties");
  return Object.entries(isRecord(properties) ? properties : {}).flatMap(([key, property]) => {
    const name = getOwn(property, "x-mcp-header");
    if (typeof name !== "string") return findMirrored(property, [...path, key]);
    return { header: `mcp-param-${name.toLowerCase()}`, path: [...path, key] };
  });
}

/** Undefined if the value is not one that a client may send. */
function decode(value: string): string | undefined {
  const base64 = /^=\?base64\?(.*)\?=$/.exec(value)?.[1];
  if (base64 === undefined) return /^[\t -~]*$/.test(value) ? value : undefined;
  const bytes = Buffer.from(base64, "base64");
  return bytes.toString("base64") === base64 ? bytes.toString() : undefined;
}

function matches(sent: string | undefined, expected: unknown): boolean {
  if (sent === undefined) return false;
  if (typeof expected === "number") return /^-?\d+(\.\d+)?$/.test(sent) && Number(sent) === expected;
  return (typeof expected === "string" || typeof expected === "boolean") && sent === String(expected);
}
