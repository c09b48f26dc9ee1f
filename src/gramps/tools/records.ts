import { tool, ToolError, z, type Tool } from "../../index.ts";
import { repair, type JsonSchema } from "../../schema.ts";
import { getOrCreate } from "../collections.ts";
import type { Data } from "../data.ts";
import { fieldList } from "../guide.ts";
import { argumentsOf, briefArgumentsOf } from "../model/fields.ts";
import { kindOf, kinds, type Kind } from "../model/kinds.ts";
import { createArguments, createRecord, deleteRecord, getRecord, updateRecord } from "../records.ts";
import type { Tree } from "../tree.ts";
import { didYouMean } from "../wording.ts";
import { adding, DELETE_RULES, force, handle, kind, overwriting, page, reading, UPDATE_RULES } from "./common.ts";

export function recordTools(tree: Tree): Tool[] {
  const extended = ["person", "family"].map((name) =>
    tool({
      ...reading,
      name: `get_${name}_extended`,
      title: `Get ${name} with evidence`,
      description: `Read a ${name} with the details of all its events and their places, citations and their sources, media and notes.`,
      args: { handle, page },
      execute: (args) => getRecord(tree, kindOf(name), args.handle, { ...args, extended: true }),
    }),
  );
  return [...extended, ...kinds.flatMap((kind) => toolsOfKind(tree, kind))];
}

function toolsOfKind(tree: Tree, kind: Kind): Tool[] {
  const { name, about } = kind;
  const one = name === "media" ? "a media object" : `${/^[aeiou]/.test(name) ? "an" : "a"} ${name}`;
  const which = kind.prefix
    ? handle.describe(`An ID such as ${kind.prefix}0001`)
    : handle.describe("Its name or handle");
  return [
    tool({
      ...reading,
      name: `get_${name}`,
      title: `Get ${name}`,
      description: `Read ${one} and what uses it.`,
      args: { handle: which, page },
      execute: (args) => getRecord(tree, kind, args.handle, args),
    }),
    tool({
      ...adding,
      name: `create_${name}`,
      title: `Create ${name}`,
      description: `${name === "media" ? "Upload a file as" : "Add"} ${one}. ${about}`,
      args: { ...createArguments(kind), ...briefArgumentsOf(kind.fields, "create") },
      execute: (args, { signal, render }) =>
        createRecord(tree, kind, checkFields(kind, "create", args, render), signal),
    }),
    tool({
      ...overwriting,
      name: `update_${name}`,
      title: `Update ${name}`,
      description: `Change ${one}. ${UPDATE_RULES}`,
      args: { handle: which, ...briefArgumentsOf(kind.fields, "update") },
      execute: ({ handle: reference, ...args }, { signal, render }) =>
        updateRecord(tree, kind, reference, checkFields(kind, "update", args, render), signal),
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

type Purpose = "create" | "update";

/** The whole schema of the arguments that create or update a kind. */
interface FieldsSchema {
  readonly names: readonly string[];
  readonly zod: z.ZodType<Data>;
  readonly json: JsonSchema;
}

/** `repair` compiles each schema object once, which takes longer than all the rest of a write. */
const schemas = new Map<string, FieldsSchema>();

function schemaOf(kind: Kind, purpose: Purpose): FieldsSchema {
  return getOrCreate(schemas, `${purpose} ${kind.name}`, () => {
    const shape = purpose === "create" ? createArguments(kind) : argumentsOf(kind.fields, purpose);
    const zod = z.strictObject(shape);
    const json = z.toJSONSchema(zod, {
      io: "input",
      override({ jsonSchema }) {
        // Zod would silently strip an undeclared key from a nested object.
        if (jsonSchema.properties) jsonSchema.additionalProperties ??= false;
      },
    });
    return { names: Object.keys(shape), zod, json };
  });
}

/** Validates and repairs `fields` against the kind's whole schema. `render` gets a note about dropped values. */
function checkFields(kind: Kind, purpose: Purpose, fields: Data, render: (note: string) => void): Data {
  const { names, zod, json } = schemaOf(kind, purpose);
  // In an update, a field that is null stays as it is.
  const staysAsItIs = (name: string): boolean =>
    purpose === "update" && names.includes(name) && (fields[name] ?? null) === null;
  const given = Object.fromEntries(Object.entries(fields).filter(([name]) => !staysAsItIs(name)));
  const repaired = repair(json, given, { effect: purpose === "create" ? "write" : "destructive" });
  if (repaired.outcome === "refused") {
    const unknown = Object.keys(given).find((name) => !names.includes(name));
    if (unknown === undefined) throw new ToolError(`Invalid fields: ${repaired.message}`);
    throw new ToolError(`There is no field "${unknown}".${didYouMean(unknown, names)} Fields: ${names.join(", ")}.`);
  }
  const { data, error } = zod.safeParse(repaired.value);
  if (error) throw new ToolError(`Invalid fields: ${z.prettifyError(error)}`);
  const dropped = repaired.changes.filter((change) => change.kind.startsWith("dropped-")).map(({ path }) => path);
  if (dropped.length > 0) render(`Note: ignored the null or blank fields ${dropped.join(", ")}.`);
  return data;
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
        page,
      },
      execute: (args) => getRecord(tree, kindOf(args.kind), args.handle, args),
    }),
    tool({
      ...adding,
      name: "create_object",
      title: "Create a record",
      description: "Add a record of any kind, or upload a file as media. References are Gramps IDs or handles.",
      args: { kind, fields: fields.describe(`Values may be text, such as "Occupation: Weaver". ${fieldList()}`) },
      execute(args, { signal, render }) {
        const checked = checkFields(kindOf(args.kind), "create", args.fields, render);
        return createRecord(tree, kindOf(args.kind), checked, signal);
      },
    }),
    tool({
      ...overwriting,
      name: "update_object",
      title: "Update a record",
      description: `Change a record of any kind. ${UPDATE_RULES} Adding a child or event that is there already edits its relation or role.`,
      args: {
        kind,
        handle,
        fields: fields.describe("As for create_object. A list such as notes has add_notes and remove_notes"),
      },
      execute(args, { signal, render }) {
        const checked = checkFields(kindOf(args.kind), "update", args.fields, render);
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
