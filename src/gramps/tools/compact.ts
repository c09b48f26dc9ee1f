// The four tools that stand in for the forty of `records.ts`, for clients that take few tools.
import { tool, ToolError, z, type Tool } from "../../index.ts";
import { repair, type JsonSchema } from "../../schema/index.ts";
import type { Data } from "../data.ts";
import { fieldList } from "../guide.ts";
import { argumentsOf } from "../model/fields.ts";
import { kindOf } from "../model/kinds.ts";
import { createArguments, createRecord, deleteRecord, getRecord, updateRecord } from "../records.ts";
import type { Tree } from "../tree.ts";
import { didYouMean } from "../wording.ts";
import { adding, DELETE_RULES, force, handle, kind, overwriting, reading, UPDATE_RULES } from "./common.ts";

/** Holds `fields` to the arguments of the kind's own tool, with the same repairs. */
function check(shape: Record<string, z.ZodType>, fields: Data): Data {
  const names = Object.keys(shape);
  const schema = z.strictObject(shape);
  const repaired = repair(z.toJSONSchema(schema, { io: "input" }) as JsonSchema, fields);
  const { data, error } = schema.safeParse(repaired.outcome === "refused" ? fields : repaired.value);
  if (data) return data;

  const unknown = Object.keys(fields).find((name) => !names.includes(name));
  if (unknown !== undefined && repaired.outcome === "refused") {
    throw new ToolError(`There is no field "${unknown}".${didYouMean(unknown, names)} Fields: ${names.join(", ")}.`);
  }
  throw new ToolError(`Invalid fields: ${repaired.outcome === "refused" ? repaired.message : z.prettifyError(error)}`);
}

export function compactTools(tree: Tree): Tool[] {
  const fields = z.record(z.string(), z.unknown());
  return [
    tool({
      ...reading,
      name: "get_object",
      title: "Get a record",
      description: "Read a record of any kind: all its fields, what it refers to, and what uses it.",
      args: {
        kind,
        handle,
        extended: z.boolean().default(false).describe("Add the details of its events, citations, media and notes"),
      },
      execute: (args) => getRecord(tree, kindOf(args.kind), args.handle, args.extended),
    }),
    tool({
      ...adding,
      name: "create_object",
      title: "Create a record",
      description: "Add a record of any kind, or upload a file as media. References are Gramps IDs or handles.",
      args: { kind, fields: fields.describe(`Values may be text, such as "Occupation: Weaver". ${fieldList()}`) },
      execute: (args, { signal }) =>
        createRecord(tree, kindOf(args.kind), check(createArguments(kindOf(args.kind)), args.fields), signal),
    }),
    tool({
      ...overwriting,
      name: "update_object",
      title: "Update a record",
      description: `Change a record of any kind. ${UPDATE_RULES}`,
      args: {
        kind,
        handle,
        fields: fields.describe("As for create_object. A list such as notes has add_notes and remove_notes"),
      },
      execute(args, { signal }) {
        const checked = check(argumentsOf(kindOf(args.kind).fields, "update"), args.fields);
        return updateRecord(tree, kindOf(args.kind), args.handle, checked, signal);
      },
    }),
    tool({
      ...overwriting,
      name: "delete_object",
      title: "Delete a record",
      description: `Delete a record of any kind. ${DELETE_RULES}`,
      args: { kind, handle, force },
      execute: (args, { signal }) => deleteRecord(tree, kindOf(args.kind), args.handle, args.force, signal),
    }),
  ];
}
