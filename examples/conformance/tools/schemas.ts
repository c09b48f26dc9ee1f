import { tool, z } from "toolwright";

export const mirrored = tool({
  name: "test_header_argument",
  description: "Take an argument that HTTP clients repeat in a header",
  args: { region: z.string().meta({ "x-mcp-header": "Region" }) },
  execute: ({ region }) => `Routed to ${region}.`,
});

export const dialect = tool({
  name: "json_schema_2020_12_tool",
  description: "Take arguments described with the keywords of JSON Schema 2020-12",
  inputSchema: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    properties: {
      name: { type: "string" },
      address: { $ref: "#/$defs/address" },
      contactMethod: { enum: ["phone", "email"], type: "string" },
      phone: { type: "string" },
      email: { type: "string" },
    },
    additionalProperties: false,
    allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
    if: { required: ["contactMethod"], properties: { contactMethod: { const: "phone" } } },
    // oxlint-disable-next-line unicorn/no-thenable -- a JSON Schema keyword
    then: { required: ["phone"] },
    else: { required: ["email"] },
    $defs: {
      address: {
        $anchor: "addressDef",
        type: "object",
        properties: { street: { type: "string" }, city: { type: "string" } },
      },
    },
  },
  execute: (contact) => contact,
});
