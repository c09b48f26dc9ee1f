// The hints, arguments and sentences that several tools share.
import { z } from "../../index.ts";
import { findKind, kinds } from "../model/kinds.ts";

// Repair lets null stand for an argument that is left out when reading or adding, so it stays on in any app.
const strict = { additionalProperties: false, repair: true, openWorld: false } as const;

/** The settings of every tool that only reads. */
export const reading = { ...strict, readOnly: true, destructive: false } as const;

// A write that has been sent has to be waited for. Each of its requests has a time-out of its own.
const writing = { ...strict, readOnly: false, timeout: Infinity } as const;

export const adding = { ...writing, destructive: false } as const;
export const overwriting = { ...writing, destructive: true } as const;

export const handle = z.string().describe("A Gramps ID or handle");

/** The name of one of some kinds. Its plural is understood too. */
export function kindAmong(names: readonly string[]): z.ZodType<string> {
  return z.preprocess((input) => findKind(input)?.name ?? input, z.enum(names));
}

export const kind = kindAmong(kinds.map(({ name }) => name));

/** A page of an answer that is split only if it is long. */
export const page = z.int().min(1).optional();

export const paging = {
  page: z.int().min(1).max(1_000_000).default(1),
  pagesize: z.int().min(1).max(200).default(20),
};

export const UPDATE_RULES =
  'Omitted fields stay, and "" clears one. A list replaces the whole list: add_ and remove_ keep the rest.';

export const DELETE_RULES = "One that is in use needs force; without it, the answer says what would be affected.";

export const force = z.boolean().default(false);
