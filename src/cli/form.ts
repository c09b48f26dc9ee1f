import { createInterface } from "node:readline/promises";
import { member, type JsonSchema } from "../core/json.ts";
import { printable } from "../runtime/logger.ts";
import { fromText } from "../schema/text.ts";
import { constantsOf, schemasAt } from "../schema/tree.ts";
import { remark } from "./terminal.ts";

/** Asks for a form's fields on the terminal, and gives MCP's answer. Ctrl-C or Ctrl-D cancels the question. */
export async function fillForm(
  { message, form }: { message: string; form: JsonSchema },
  withdrawn: AbortSignal,
): Promise<object> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, signal: withdrawn });
  const lines = terminal[Symbol.asyncIterator]();
  try {
    remark(message);
    const entries: [string, unknown][] = [];
    for (const [name, field] of Object.entries(form["properties"] as Record<string, JsonSchema>)) {
      terminal.setPrompt(printable(`  ${label(form, name, field)}: `));
      terminal.prompt();
      const line = await lines.next();
      if (line.done) return { action: "cancel" };
      if (line.value !== "") entries.push([name, read(form, name, field, line.value)]);
    }
    return { action: "accept", content: Object.fromEntries(entries) };
  } finally {
    terminal.close();
  }
}

function label(form: JsonSchema, name: string, field: JsonSchema): string {
  const isList = field["type"] === "array";
  const choices = schemasAt(form, isList ? [name, 0] : [name]).flatMap((schema) => constantsOf(schema) ?? []);
  const notes = [
    member(field, "description"),
    field["type"] === "boolean" ? "y/n" : choices.join(isList ? ", " : "/"),
    "default" in field && `default ${JSON.stringify(field["default"])}`,
  ].filter(Boolean);
  return `${(field["title"] as string | undefined) ?? name}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
}

function read(form: JsonSchema, name: string, field: JsonSchema, text: string): unknown {
  if (field["type"] === "array") return text.split(",").map((item) => item.trim());
  if (field["type"] === "boolean" && /^(y|yes|n|no)$/i.test(text.trim())) return /^y/i.test(text.trim());
  return fromText(form, [name], text);
}
