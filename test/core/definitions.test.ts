import { expect, test, vi } from "vitest";
import { audio, defineApp, embed, image, link, prompt, resource, text, tool, ToolError, z } from "../../src/index.ts";

const execute = () => "";

test.each<[() => unknown, string]>([
  [() => tool({ readonly: true, execute } as any), 'tool() has no field "readonly". Did you mean "readOnly"?'],
  [() => tool({ description: "x" } as any), 'tool() needs "execute": a function.'],
  [() => tool({ parameters: {}, execute } as any), 'tool() has no field "parameters". Use "args".'],
  [
    () => defineApp({ limits: { taskTtl: "7MB" } } as any),
    '"taskTtl" must be above 0: milliseconds, or a number and a unit',
  ],
  [
    () => defineApp({ limits: { dataBytes: "5m" } } as any),
    '"dataBytes" must be above 0: bytes, or a number and a unit',
  ],
  [
    () => tool({ timeout: "5", execute } as any),
    'tool(): "timeout" must be above 0: milliseconds, or a number and a unit',
  ],
  [() => tool({ args: {}, inputSchema: {}, execute }), 'tool() takes "args" or "inputSchema", not both.'],
  [() => tool({ readOnly: true, destructive: true, execute }), 'tool() takes "readOnly" or "destructive", not both.'],
  [() => tool({ allow: undefined, execute }), 'tool(): "allow" must be a function that is not async.'],
  [() => defineApp({ policies: { del: { allow: undefined } } }), 'The policy "del": "allow" must be a function'],
  [() => defineApp({ policies: { del: {} } }), 'The policy "del" is empty.'],
  [() => defineApp({ url: "https://:secret@mcp.example.com/mcp" }), '"url" must be the endpoint\'s https URL'],
  [() => tool("add" as any), 'tool() takes an object, not "add".'],
  [() => prompt({ complete: { a: 1 }, execute } as any), '"complete" must be an object whose values are'],
  [() => resource({ uri: "readme", execute }), 'The URI "readme" needs a scheme'],
  [() => resource({ uri: "a://{x*}", execute }), "may use only {name}, {+name} and a final {?a,b}"],
  [() => defineApp({ limits: { timeOut: 1 } } as any), 'limits has no field "timeOut". Did you mean "timeout"?'],
  [() => defineApp().tool({ exec: execute } as any), 'tool() has no field "exec".'],
  [() => image("picture.png", "image/png"), 'image() takes bytes or base64 text, not "picture.png".'],
  [() => audio(new Uint8Array(), undefined), "audio() needs a MIME type"],
  [() => embed({ uri: "a://b" } as any), "embed() needs text or a blob"],
  [() => link({} as any), "link() needs a uri"],
  [() => text(5 as any), "text() needs its text, as a string; it got 5."],
])("a mistake is named where it is made: %#", (define, message) => {
  expect(define).toThrow(message);
});

test("bytes are encoded from the view, not from the whole buffer under it", () => {
  expect(image(new Uint8Array([9, 1, 2, 3, 9]).subarray(1, 4), "image/png")).toMatchObject({ data: "AQID" });
});

test("values from a second copy of the package are recognised", async () => {
  vi.resetModules();
  const other = await import("../../src/index.ts");
  expect(other.ToolError).not.toBe(ToolError);
  expect(new other.ToolError("x")).toBeInstanceOf(ToolError);
  expect(new Error("x")).not.toBeInstanceOf(ToolError);
  expect(new ToolError("x")).not.toBeInstanceOf(class extends ToolError {});

  const { clientOf } = await import("../support/client.ts");
  const client = await clientOf({ tools: { hi: tool({ args: { to: z.string() }, execute: ({ to }) => text(to) }) } });
  expect((await client.call("hi", { to: "you" })).content).toEqual([{ type: "text", text: "you" }]);
});
