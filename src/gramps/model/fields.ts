// The fields of a record, or of a part of one, as a tool's arguments.
import { ToolError, z } from "../../index.ts";
import type { Data } from "../data.ts";
import type { Edit, Form } from "./form.ts";
import { addItems, removeItems, replaceItems } from "./items.ts";

export interface Field {
  /** Where Gramps keeps it. */
  readonly key: string;
  /** For a list, the form of an item. */
  readonly form: Form;
  readonly isList?: boolean;
  /** A new record has to have it. */
  readonly isRequired?: boolean;
  /** It is shown, and no tool sets it. */
  readonly isReadOnly?: boolean;
  /** Wherever its record is mentioned, that says it already. */
  readonly inSummary?: boolean;
  readonly about?: string;
}

/** By the name of the argument, which is also its label in answers. */
export type Fields = Readonly<Record<string, Field>>;

/** The arguments that set `fields`. To update, none is required, and each list also has `add_` and `remove_`. */
export function argumentsOf(fields: Fields, purpose: "create" | "update"): Record<string, z.ZodType> {
  const shape: Record<string, z.ZodType> = {};
  for (const [name, { form, isList, isRequired, isReadOnly, about }] of Object.entries(fields)) {
    if (isReadOnly) continue;
    const value = isList ? z.array(form.schema) : form.schema;
    const optional = purpose === "update" ? keptIfNull(value) : value.optional();
    const schema = isRequired && purpose === "create" ? value : optional;
    shape[name] = about ? schema.describe(about) : schema;
    if (!isList || purpose === "create") continue;
    shape[`add_${name}`] = optional;
    shape[`remove_${name}`] = keptIfNull(z.array(z.string()));
  }
  return shape;
}

/** In an update, null means "keep it". Repair never reads a destructive tool's null that way, so the field does. */
function keptIfNull(schema: z.ZodType): z.ZodType {
  return z.preprocess((value) => value ?? undefined, schema.optional()).optional();
}

/** Writes the arguments into `target`, and touches nothing else in it. */
export async function writeFields(fields: Fields, args: Data, target: Data, edit: Edit): Promise<void> {
  for (const [name, { key, form, isList, isRequired }] of Object.entries(fields)) {
    const [whole, added, removed] = [args[name], args[`add_${name}`], args[`remove_${name}`]];
    try {
      if (isRequired && typeof whole === "string" && whole.trim() === "") throw new ToolError("It cannot be empty.");
      // Some clients turn every value into text.
      if (whole === "null")
        throw new ToolError('"null" is not a value. Leave it out to keep it, or give "" to clear it.');
      if (whole !== undefined) {
        target[key] = await (isList
          ? replaceItems(form, whole, target[key], edit)
          : form.write(whole, target[key], edit));
      }
      if (removed !== undefined) target[key] = await removeItems(form, removed, target[key], edit);
      if (added !== undefined) target[key] = await addItems(form, added, target[key], edit);
    } catch (error) {
      if (error instanceof ToolError) error.message = `${name}: ${error.message}`;
      throw error;
    }
  }
}
