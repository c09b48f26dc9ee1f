import { expect, test } from "vitest";
import { defineApp, tool, z } from "../../src/index.ts";
import { callOnce, clientOf } from "../support/client.ts";

const refund = (consent) => ({ args: { order: z.string() }, consent, execute: ({ order }) => `Refunded ${order}.` });

test("the author's question is shown with the arguments", async () => {
  const definition = refund({ message: ({ order }) => `Refund ${order}?` });
  const { text, questions } = await callOnce(definition, { order: "A1" }, { consent: true });
  expect(text).toBe("Refunded A1.");
  expect(questions[0].message).toBe('The tool "it" asks: Refund A1?\n\nArguments: {\n  "order": "A1"\n}');
  expect(questions[0].form.properties).toHaveProperty("remember");
});

test("a refusal quotes the question", async () => {
  const { text } = await callOnce(refund({ message: "Refund it?" }), { order: "A1" }, { consent: false });
  expect(text).toBe("The user did not allow this: Refund it?");
});

test("with always, nothing can be remembered", async () => {
  const { questions } = await callOnce(refund({ always: true }), { order: "A1" }, { consent: true });
  expect(questions[0].message).toMatch(/^Allow the tool "it" to run\?/);
  expect(questions[0].form.properties).not.toHaveProperty("remember");
});

test("a policy words the question, with the services and the user, and cannot lift always", async () => {
  const message = async ({ order }, { services, user }) => `${user.id}, refund ${services.totals[order]}?`;
  const app = defineApp({ services: () => ({ totals: { A1: "€5" } }), policies: { it: { consent: { message } } } });
  const client = await clientOf({ app, tools: { it: app.tool(refund("always")) }, user: { id: "ada" } });
  const { questions } = await client.call("it", { order: "A1" }, { consent: true });
  expect(questions[0].message).toContain("asks: ada, refund €5?");
  expect(questions[0].form.properties).not.toHaveProperty("remember");
});

test("a message that is no text fails the call, which does not run", async () => {
  const { text } = await callOnce(refund({ message: () => undefined }), { order: "A1" }, { consent: true });
  expect(text).toContain("The consent message of it must be a string");
});

test("a misspelt field is refused", () => {
  expect(() => tool(refund({ allways: true }))).toThrow('"consent" has no field "allways"');
});
