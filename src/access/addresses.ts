// Network addresses: whose a request is when proxies stand between, and which addresses count as one caller.
import { SetupError } from "../core/errors.ts";
import { preview } from "../core/json.ts";

/** Returns the caller's address, given that of the connection and the request's `X-Forwarded-For`. */
export type ReadAddress = (peer: string | undefined, forwardedFor: string | undefined) => string | undefined;

/** IPv4 addresses are the IPv6 ones that have this in their upper 96 bits. */
const IPV4_PREFIX = 0xff_ffn;

/**
 * Each proxy appends the address that it got the request from, and whatever stands before those is the caller's own
 * claim. So the header is read from its end, and only as far as the proxies are trusted.
 */
export function addressBehind(proxies: true | number | readonly string[]): ReadAddress {
  const ranges = typeof proxies === "object" ? proxies.map(toRange) : undefined;
  const isTrusted = (address: string | undefined, hop: number): boolean => {
    if (!ranges) return hop < Number(proxies);
    const bits = toBits(address ?? "");
    return bits !== undefined && ranges.some(({ network, shift }) => bits >> shift === network);
  };
  return (peer, forwardedFor = "") => {
    const hops = forwardedFor.split(",");
    let address = peer;
    for (let hop = 0; isTrusted(address, hop); hop++) {
      const next = withoutPort(hops.pop()?.trim() ?? "");
      if (toBits(next) === undefined) break;
      address = next;
    }
    return address;
  };
}

/** Returns the same text for all addresses of one caller. With IPv6, anyone has a whole /64 to choose from. */
export function networkOf(address = ""): string {
  const bits = address.includes(":") ? toBits(address) : undefined;
  if (bits === undefined) return address;
  if (bits >> 32n !== IPV4_PREFIX) return `${(bits >> 64n).toString(16)}/64`;
  return [24n, 16n, 8n, 0n].map((shift) => (bits >> shift) & 255n).join(".");
}

/** Some proxies, such as Azure's, write the caller's port too. */
function withoutPort(address: string): string {
  return address.replace(/^\[(.*)\](:\d+)?$/, "$1").replace(/^([\d.]+):\d+$/, "$1");
}

/** Returns an address as 128 bits, or undefined if it is none. */
function toBits(address: string): bigint | undefined {
  const url = `http://[${address.includes(":") ? "" : "::ffff:"}${address}]`;
  if (!/^[\da-f:.]{2,45}$/i.test(address) || !/[:.]/.test(address) || !URL.canParse(url)) return undefined;
  const halves = new URL(url).hostname.slice(1, -1).split("::");
  const [head = [], tail = []] = halves.map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail];
  return BigInt(`0x${groups.map((group) => group.padStart(4, "0")).join("")}`);
}

function toRange(range: string): { network: bigint; shift: bigint } {
  const [, address = "", length] = /^([^/]+)(?:\/([1-9]\d*))?$/.exec(range) ?? [];
  const bits = toBits(address);
  const shift = length === undefined ? 0n : (address.includes(":") ? 128n : 32n) - BigInt(length);
  if (bits !== undefined && shift >= 0n) return { network: bits >> shift, shift };
  throw new SetupError(`trustProxy takes addresses and ranges, such as "10.0.0.0/8", not ${preview(range)}.`);
}
