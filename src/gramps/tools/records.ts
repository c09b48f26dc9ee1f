import { tool, type Tool } from "../../index.ts";
import { argumentsOf } from "../model/fields.ts";
import { kindOf, kinds, type Kind } from "../model/kinds.ts";
import { createArguments, createRecord, deleteRecord, getRecord, updateRecord } from "../records.ts";
import type { Tree } from "../tree.ts";
import { adding, DELETE_RULES, force, handle, overwriting, reading, UPDATE_RULES } from "./common.ts";

export function recordTools(tree: Tree): Tool[] {
  const extended = ["person", "family"].map((name) =>
    tool({
      ...reading,
      name: `get_${name}_extended`,
      title: `Get ${name} with evidence`,
      description: `Read a ${name} with the details of all its events and their places, citations and their sources, media and notes.`,
      args: { handle },
      execute: (args) => getRecord(tree, kindOf(name), args.handle, true),
    }),
  );
  return [...extended, ...kinds.flatMap((kind) => toolsOfKind(tree, kind))];
}

function toolsOfKind(tree: Tree, kind: Kind): Tool[] {
  const { name, about } = kind;
  const one = name === "media" ? "a media object" : `${/^[aeiou]/.test(name) ? "an" : "a"} ${name}`;
  const which = kind.prefix
    ? handle.describe(`A Gramps ID, such as ${kind.prefix}0001, or a handle`)
    : handle.describe("Its name or handle");
  return [
    tool({
      ...reading,
      name: `get_${name}`,
      title: `Get ${name}`,
      description: `Read ${one}: all its fields, what it refers to, and what uses it.`,
      args: { handle: which },
      execute: (args) => getRecord(tree, kind, args.handle),
    }),
    tool({
      ...adding,
      name: `create_${name}`,
      title: `Create ${name}`,
      description: `${name === "media" ? "Upload a file as" : "Add"} ${one}. ${about} References are Gramps IDs or handles.`,
      args: createArguments(kind),
      execute: (args, { signal }) => createRecord(tree, kind, args, signal),
    }),
    tool({
      ...overwriting,
      name: `update_${name}`,
      title: `Update ${name}`,
      description: `Change ${one}. ${about} ${UPDATE_RULES}`,
      args: { handle: which, ...argumentsOf(kind.fields, "update") },
      execute: ({ handle: reference, ...args }, { signal }) => updateRecord(tree, kind, reference, args, signal),
    }),
    tool({
      ...overwriting,
      name: `delete_${name}`,
      title: `Delete ${name}`,
      description: `Delete ${one}. ${DELETE_RULES}`,
      args: { handle: which, force },
      execute: (args, { signal }) => deleteRecord(tree, kind, args.handle, args.force, signal),
    }),
  ];
}
