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

export const handle = z.string().min(1).describe("A Gramps ID or a handle");

/** A kind's name. Its plural is understood too. */
export const kind = z.preprocess((input) => findKind(input)?.name ?? input, z.enum(kinds.map(({ name }) => name)));

export const paging = {
  page: z.int().min(1).max(1_000_000).default(1),
  pagesize: z.int().min(1).max(200).default(20),
};

export const UPDATE_RULES =
  'What is omitted or null stays as it is; "" clears a value and [] a list. ' +
  "A list replaces the whole list: to keep the rest, use its add_ or remove_ argument. " +
  "Adding a child or event that is there already edits its relation or role.";

export const DELETE_RULES = "If it is in use, nothing is deleted and the answer says what would be affected.";

export const force = z.boolean().default(false).describe("Delete it even if it is in use, and every reference to it");
