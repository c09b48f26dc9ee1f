import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { fromUint8Array } from "js-base64";
import { canonicalJson } from "./json.ts";

/** Returns random hex digits that cannot be guessed. */
export function randomId(bytes = 16): string {
  return bytesToHex(randomBytes(bytes));
}

/**
 * Returns the SHA-256 of a JSON value, in base64url. Equal values have equal digests, whatever the order of their keys.
 * Web Crypto's digest is asynchronous, so a library computes this one.
 */
export function digest(value: unknown): string {
  return fromUint8Array(sha256(utf8ToBytes(canonicalJson(value))), true);
}

/** Returns the HMAC-SHA-256 of a text, in base64url. */
export function sign(text: string, key: string): string {
  return fromUint8Array(hmac(sha256, utf8ToBytes(key), utf8ToBytes(text)), true);
}
