import { createInterface } from "node:readline/promises";
import type { JsonSchema } from "../../core/json.ts";
import { printable } from "../../core/text.ts";
import { checkerFor } from "../../schema/checker.ts";
import { explain } from "../../schema/explain.ts";
import { constantsOf, fromText, propertiesOf, requiredOf, schemasAt } from "../../schema/tree.ts";
import { ajvValidator } from "../../server/ajv.ts";
import { printNote } from "../terminal.ts";

/**
 * Asks for a form's fields on the terminal, and returns an elicitation result. An invalid field is asked again. Ctrl-C
 * or Ctrl-D cancels the form.
 */
export async function fillForm(
  { message, form }: { message: string; form: JsonSchema },
  withdrawn?: AbortSignal,
): Promise<object> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, signal: withdrawn });
  const lines = terminal[Symbol.asyncIterator]();
  // Lines that were typed ahead can still be read after stdin has closed, but newer versions of Node then refuse to prompt.
  let prompt = (): unknown => terminal.prompt();
  terminal.once("close", () => (prompt = () => process.stderr.write(terminal.getPrompt())));
  try {
    printNote(message);
    const entries: [string, unknown][] = [];
    for (const [name, field] of Object.entries(propertiesOf(form) as Record<string, JsonSchema>)) {
      terminal.setPrompt(printable(`  ${label(form, name, field)}: `));
      // An empty line means the default. That of an optional field is filled in later, when the tool gets the answer.
      const blank = requiredOf(form).includes(name) ? field["default"] : undefined;
      for (;;) {
        prompt();
        const line = await lines.next();
        if (line.done) return { action: "cancel" };
        const value = line.value === "" ? blank : read(form, name, field, line.value);
        const problem = problemWith(form, name, value);
        if (problem !== undefined) {
          printNote(`  ${problem}`);
          continue;
        }
        if (value !== undefined) entries.push([name, value]);
        break;
      }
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
    (field["description"] as string | undefined)?.replace(/\.$/, ""),
    field["type"] === "boolean" ? "y/n" : choices.join(isList ? ", " : "/"),
    "default" in field && `default ${JSON.stringify(field["default"])}`,
    !("default" in field) && !requiredOf(form).includes(name) && "optional",
  ].filter(Boolean);
  return `${(field["title"] as string | undefined) ?? name}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
}

function read(form: JsonSchema, name: string, field: JsonSchema, text: string): unknown {
  if (field["type"] === "array") return text.split(",").map((item) => item.trim());
  if (field["type"] === "boolean" && /^(y|yes|n|no)$/i.test(text.trim())) return /^y/i.test(text.trim());
  return fromText(form, [name], text);
}

function problemWith(form: JsonSchema, name: string, value: unknown): string | undefined {
  const answer = value === undefined ? {} : { [name]: value };
  const issues = checkerFor(ajvValidator, form)
    .issues(answer)
    .filter(({ path }) => path[0] === name);
  return issues.length > 0 ? explain(form, answer, issues) : undefined;
}
