import { indent, literal, propertyName, testFile } from "../../console/source-code.ts";
import type { Files } from "../files.ts";
import { UsageError } from "../terminal.ts";
import { toWords, type Field } from "./fields.ts";

export type Kind = "tool" | "prompt" | "resource";

export interface ScaffoldSpec {
  readonly name: string;
  readonly fields: readonly Field[];
  readonly title?: string;
  /** The tool's hints that are true, by their field names. */
  readonly hints?: readonly string[];
  /** The config's file name, if the project has one. The definition is then made through its app. */
  readonly config?: string;
  /** The file name of the tool's view, if it gets one. */
  readonly view?: string | undefined;
}

/** The parts that differ between the kinds: the definition's own lines, and the body of its test. */
const templates: Record<Kind, (scaffoldSpec: ScaffoldSpec) => { lines: string[]; test: string[] }> = {
  tool: ({ name, fields, hints = [], view }) => ({
    lines: [
      ...argsLines(fields),
      ...hints.map((hint) => `${hint}: true,`),
      ...(view ? viewLines(view, name, fields) : executeLines("args", name, fields)),
    ],
    test: [
      `const result = await client.call(${literal(name)}, ${literal(examples(fields))});`,
      "expect(result.isError).toBe(false);",
      `expect(result.text).toBe(${literal(echo(name, fields))});`,
    ],
  }),

  prompt: ({ name, fields }) => ({
    lines: [...argsLines(fields), ...executeLines("args", name, fields)],
    test: [
      `const { messages } = await client.getPrompt(${literal(name)}, ${literal(examples(fields))});`,
      `expect(messages).toEqual([{ role: "user", content: { type: "text", text: ${literal(echo(name, fields))} } }]);`,
    ],
  }),

  resource({ name, fields }) {
    const odd = fields.find((field) => field.schema !== "z.string()" || field.name.includes("-"));
    if (odd) throw new UsageError(`A resource's fields are parts of its URI, so "${odd.name}" must be a plain string.`);
    const uri = (part: (field: Field) => string): string => `app://${[name, ...fields.map(part)].join("/")}`;
    return {
      lines: [`uri: ${literal(uri((field) => `{${field.name}}`))},`, ...executeLines("variables", name, fields)],
      test: [
        `const { contents } = await client.readResource(${literal(uri((field) => String(field.example)))});`,
        `expect(contents).toMatchObject([{ text: ${literal(echo(name, fields))} }]);`,
      ],
    };
  },
};

/** Returns a working definition, and a passing test of it. */
export function scaffold(kind: Kind, scaffoldSpec: ScaffoldSpec): Files {
  const { name, title, config, view } = scaffoldSpec;
  const { lines, test } = templates[kind](scaffoldSpec);
  const imports = [
    ...(view ? ["result"] : []),
    ...(config ? [] : [kind]),
    ...(view || lines.includes("args: {") ? ["z"] : []),
  ];
  const definition = [
    ...(imports.length > 0 ? [`import { ${imports.join(", ")} } from "toolwright";`] : []),
    ...(config ? [`import app from "../${config}";`] : []),
    "",
    `export default ${config ? "app." : ""}${kind}({`,
    indent([...(title ? [`title: ${literal(title)},`] : []), `description: ${literal(toWords(name))},`, ...lines]),
    "});",
  ];
  return {
    [`${kind}s/${name}.ts`]: `${definition.join("\n")}\n`,
    [`${kind}s/${name}.test.ts`]: testFile(name, `new URL("${name}.ts", import.meta.url)`, test),
  };
}

/** Returns a tool in the agents' plugin form. It gets no test, because the agents load every script in the folder. */
export function scaffoldPlugin(from: string, { name, fields }: ScaffoldSpec): string {
  const args = fields.length > 0 ? argsLines(fields, "tool.schema") : ["args: {},"];
  const lines = [`description: ${literal(toWords(name))},`, ...args, ...executeLines("args", name, fields)];
  return `import { tool } from ${literal(from)};\n\nexport default tool({\n${indent(lines)}\n});\n`;
}

function argsLines(fields: readonly Field[], zod = "z"): string[] {
  const lines = fields.map(
    ({ name, schema }) =>
      `${propertyName(name)}: ${schema.replace(/\bz\./g, `${zod}.`)}.describe(${literal(toWords(name))}),`,
  );
  return lines.length > 0 ? ["args: {", indent(lines), "},"] : [];
}

function executeLines(parameter: string, name: string, fields: readonly Field[]): string[] {
  const head = `async execute(${fields.length > 0 ? parameter : ""}) {`;
  return [head, `  return ${echoCode(parameter, name, fields)};`, "},"];
}

function viewLines(view: string, name: string, fields: readonly Field[]): string[] {
  return [
    "output: { message: z.string() },",
    `view: ${literal(`./${view}`)},`,
    `async execute(${fields.length > 0 ? "args" : ""}) {`,
    `  const message = ${echoCode("args", name, fields)};`,
    "  // The view gets the data. The text is all that a client without views shows.",
    "  return result({ text: message, data: { message } });",
    "},",
  ];
}

/** Returns the expression that gives the text of `echo`. */
function echoCode(parameter: string, name: string, fields: readonly Field[]): string {
  return fields.length > 0 ? `\`${toWords(name)}: \${JSON.stringify(${parameter})}\`` : literal(toWords(name));
}

/** Returns the text that the generated `execute` gives for the example values. */
function echo(name: string, fields: readonly Field[]): string {
  return fields.length > 0 ? `${toWords(name)}: ${JSON.stringify(examples(fields))}` : toWords(name);
}

export function examples(fields: readonly Field[]): Record<string, unknown> {
  return Object.fromEntries(fields.map(({ name, example }) => [name, example]));
}
