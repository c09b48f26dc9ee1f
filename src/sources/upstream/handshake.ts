import { ProtocolError } from "@modelcontextprotocol/client";
import { until, withTimeout } from "../../core/async.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { codes, metaKeys } from "../../core/protocol.ts";
import { packageJson } from "../paths.ts";
import { reasonOf, statusOf } from "./failures.ts";
import { UNREADABLE, type Fields, type Peer } from "./rpc.ts";

const MODERN_VERSION = "2026-07-28";
const LEGACY_VERSION = "2025-11-25";
const PROBE_TIMEOUT_MS = 5000;
/** How long a process that has ignored the probe gets to show that it has survived it. */
const AFTER_PROBE_TIMEOUT_MS = 10_000;
/** How long a command gets for its first answer. One such as `npx` or `docker` may have to download the server first. */
const START_TIMEOUT_MS = 15 * 60_000;
export const REQUEST_TIMEOUT_MS = 60_000;

const clientInfo = { name: "toolwright", version: packageJson.version };

/** What a server says about itself. */
export interface ServerDescription {
  readonly info: Fields;
  readonly instructions: string | undefined;
  readonly capabilities: Fields;
  readonly isModern: boolean;
}

export interface Handshake {
  /** Opens a transport, and closes the one before it. A command has only the first kind. */
  open(kind: "streamable" | "sse"): Promise<Peer>;
  readonly isHttp: boolean;
  readonly capabilities: Fields;
  /** Whether to begin with `initialize`, because the server or its only client is known to use that. */
  readonly prefersLegacy: boolean;
  /** Closes a command's stdin, and sends it no signal. */
  endInput(): void;
}

/** Returns the `_meta` that every request carries from protocol version 2026-07-28. */
export function envelope(capabilities: Fields): Fields {
  // The keys are written out, since computed ones make each call slower.
  return {
    "io.modelcontextprotocol/protocolVersion": MODERN_VERSION,
    "io.modelcontextprotocol/clientInfo": clientInfo,
    "io.modelcontextprotocol/clientCapabilities": capabilities,
  };
}

/** Finds a protocol version and a transport that the server speaks. Whatever it answers to the probe, `initialize` follows. */
export async function shakeHands(handshake: Handshake): Promise<ServerDescription> {
  const { isHttp, capabilities, prefersLegacy } = handshake;
  const peer = await handshake.open("streamable");
  const probedAt = performance.now();
  const discovered = prefersLegacy ? undefined : await discover(peer, capabilities, PROBE_TIMEOUT_MS);
  if (discovered) return discovered;
  const mayHaveCrashed = !isHttp && !prefersLegacy;
  const isSilent = (): boolean => !peer.isClosed && peer.heardAt < probedAt;
  const patience = isHttp ? REQUEST_TIMEOUT_MS : START_TIMEOUT_MS;
  try {
    return await initialize(peer, capabilities, mayHaveCrashed && isSilent() ? AFTER_PROBE_TIMEOUT_MS : patience);
  } catch (error) {
    const status = statusOf(error);
    // A server that has no handshake may have been too slow for the probe, or not have been asked.
    const isRefusal = (error instanceof ProtocolError && error.code !== UNREADABLE) || status === 400 || status === 404;
    const late = isRefusal ? await discover(peer, capabilities, PROBE_TIMEOUT_MS) : undefined;
    if (late) return late;
    if (mayHaveCrashed) {
      // Some older servers exit or hang at a first request that they do not know. A silent command may also be
      // installing, and stopping `npx` then leaves its cache broken. The end of its input stops only one that has started.
      handshake.endInput();
      await until(() => !isSilent(), START_TIMEOUT_MS);
      return shakeHands({ ...handshake, prefersLegacy: true });
    }
    if (status === undefined || ![400, 404, 405].includes(status)) throw error;
    return initializeOverSse(handshake, error);
  }
}

async function discover(peer: Peer, capabilities: Fields, timeout: number): Promise<ServerDescription | undefined> {
  const params = { _meta: envelope(capabilities) };
  const result = await peer.request("server/discover", params, { timeout, isProbe: true }).catch(() => undefined);
  const versions = result?.["supportedVersions"];
  if (!result || !Array.isArray(versions) || !versions.includes(MODERN_VERSION)) return undefined;
  peer.transport.setProtocolVersion?.(MODERN_VERSION);
  return describe(result, getOwn(result["_meta"], metaKeys.serverInfo), true);
}

async function initialize(peer: Peer, capabilities: Fields, timeout: number): Promise<ServerDescription> {
  const ask = (protocolVersion: string): Promise<Fields> =>
    peer.request("initialize", { protocolVersion, capabilities, clientInfo }, { timeout });
  const result = await ask(LEGACY_VERSION).catch((error: unknown) => {
    const older = olderVersionIn(error);
    if (older === undefined) throw error;
    return ask(older);
  });
  const version = result["protocolVersion"];
  peer.transport.setProtocolVersion?.(typeof version === "string" ? version : LEGACY_VERSION);
  // Servers written by hand often answer a notification with an error.
  await withTimeout(PROBE_TIMEOUT_MS, peer.notify("notifications/initialized")).catch(() => {});
  return describe(result, result["serverInfo"], false);
}

/** A server should answer with a version of its own, but some refuse ours and list theirs. */
function olderVersionIn(error: unknown): string | undefined {
  if (!(error instanceof ProtocolError)) return undefined;
  if (error.code !== codes.unsupportedVersion && error.code !== codes.invalidParams) return undefined;
  const supported = [getOwn(error.data, "supported")].flat().filter((version) => typeof version === "string");
  return supported.toSorted().findLast((version) => version < LEGACY_VERSION);
}

/** `refusal` is how the server answered Streamable HTTP, which is the cause to report if it has no event stream either. */
async function initializeOverSse(handshake: Handshake, refusal: unknown): Promise<ServerDescription> {
  const opening = handshake.open("sse").catch(() => undefined);
  const peer = await withTimeout(PROBE_TIMEOUT_MS, opening);
  if (!peer) throw refusal;
  return initialize(peer, handshake.capabilities, REQUEST_TIMEOUT_MS).catch((error: unknown) => {
    throw new Error(`it uses the HTTP+SSE transport, where ${reasonOf(error)}`);
  });
}

function describe({ instructions, capabilities }: Fields, info: unknown, isModern: boolean): ServerDescription {
  return {
    info: isRecord(info) ? info : {},
    instructions: typeof instructions === "string" ? instructions : undefined,
    capabilities: isRecord(capabilities) ? capabilities : {},
    isModern,
  };
}
