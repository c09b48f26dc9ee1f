import { expect, test } from "vitest";
import { ToolError, z } from "../../src/index.ts";
import { callOnce } from "../support/client.ts";

const asking = (form) => ({ execute: (_, { input }) => input("q", "Well?", form) });

test("a form is shown in MCP's flat subset, while all of its schema is enforced", async () => {
  const form = {
    code: z.string().regex(/^A/).describe("Starts with A"),
    id: z.uuid().optional(),
    age: z.int().min(0).nullable().default(null),
    size: z.union([z.literal("s"), z.literal("l")]),
    extras: z
      .array(z.enum(["a", "b"]))
      .max(1)
      .optional(),
  };
  const result = await callOnce(
    asking(form),
    {},
    {
      answers: {
        q: [
          { code: "B", size: "s" },
          { code: "A", size: "s" },
        ],
      },
    },
  );
  expect(result.questions[0].form).toEqual({
    type: "object",
    properties: {
      code: { type: "string", description: "Starts with A" },
      id: { type: "string" },
      age: { type: "integer", minimum: 0 },
      size: { type: "string", enum: ["s", "l"] },
      extras: { type: "array", maxItems: 1, items: { type: "string", enum: ["a", "b"] } },
    },
    required: ["code", "size"],
  });
  expect(result.questions[1].message).toContain("must match pattern /^A/");
  expect(result.structuredContent).toEqual({ code: "A", age: null, size: "s" });
});

test("a JSON Schema form passes on only its own fields", async () => {
  const form = { type: "object", properties: { ok: { type: "boolean" } } };
  expect((await callOnce(asking(form), {}, { answers: { q: { ok: true, admin: true } } })).structuredContent).toEqual({
    ok: true,
  });
});

test("a form that no client could show is the author's error", async () => {
  expect((await callOnce(asking({ home: z.object({}) }))).text).toMatch(
    /^The form field "home" must be a string, number/,
  );
});

test("a tool can catch a refusal, and see why", async () => {
  const execute = (_, { input }) =>
    input("q", "Well?", {}).catch((error) => error instanceof ToolError && error.reason);
  expect((await callOnce({ execute }, {}, { answers: { q: "decline" } })).text).toBe("declined");
  expect((await callOnce({ execute }, {}, { answers: { q: () => "cancel" } })).text).toBe("cancelled");
  expect((await callOnce({ execute }, {}, { client: { capabilities: {} } })).text).toBe("unsupported");
});

test("two open questions cannot share a key, and one left open is no unhandled rejection", async () => {
  const never = { answers: { q: () => new Promise(() => {}) } };
  const twice = (_, { input }) => Promise.all([input("q", "A?", {}), input("q", "B?", {})]);
  expect((await callOnce({ execute: twice }, {}, never)).text).toMatch(/Two open questions have the key "q"/);
  expect((await callOnce({ execute: (_, { input }) => (void input("q", "A?", {}), "done") }, {}, never)).text).toBe(
    "done",
  );
});

test("a script that lacks an answer fails the test, even if the tool swallows the error", async () => {
  const execute = (_, { input }) => input("name", "Who?", {}).catch(() => "fine");
  await expect(callOnce({ execute })).rejects.toThrow('No answer is scripted for "name" (Who?)');
});

test("sampling and roots can be scripted", async () => {
  const execute = async (_, { sample, roots }) => {
    const { text } = await sample({
      messages: [{ role: "assistant", content: "Hi" }],
      prompt: "Go on",
      temperature: 0,
    });
    return { sent: JSON.parse(text), roots: await roots() };
  };
  const result = await callOnce({ execute }, {}, { sample: JSON.stringify, roots: [{ uri: "file:///a" }] });
  const turn = (role, text) => ({ role, content: { type: "text", text } });
  expect(result.structuredContent).toEqual({
    sent: { temperature: 0, maxTokens: 1024, messages: [turn("assistant", "Hi"), turn("user", "Go on")] },
    roots: [{ uri: "file:///a" }],
  });
});
