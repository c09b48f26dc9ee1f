import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { getOwn } from "../../../core/json.ts";
import type { OpenQuestion, Values } from "../../protocol.ts";
import { propertiesOf } from "./controls.ts";
import { Message, Quoted } from "./elements.tsx";
import { Form } from "./form.tsx";

const headings = {
  input: "It has a question",
  consent: "It needs consent",
  sample: "It asks the client’s model",
  roots: "It asks for the client’s folders",
};

/** At the console, the person stands in for the client's model and its folders too. */
const replyForms = {
  sample: { properties: { reply: { type: "string", title: "The model’s reply" } }, required: ["reply"] },
  roots: {
    properties: {
      uris: { type: "array", title: "Folders", items: { type: "string" }, description: "As file:// URIs" },
    },
  },
};

function toResponse({ kind }: OpenQuestion, values: Values): unknown {
  if (kind === "sample")
    return { role: "assistant", model: "console", content: { type: "text", text: values["reply"] ?? "" } };
  if (kind === "roots") return { roots: [values["uris"] ?? []].flat().map((uri) => ({ uri })) };
  return { action: "accept", content: kind === "consent" ? { ...values, confirm: true } : values };
}

/** Gets the id of a question, and its answer in MCP's shape. */
type OnAnswer = (question: string, response: unknown) => unknown;

export function Questions({
  questions,
  onAnswer,
}: {
  questions: readonly OpenQuestion[];
  onAnswer: OnAnswer;
}): VNode[] {
  return questions.map((ask) => <Question key={ask.id} ask={ask} onAnswer={onAnswer} />);
}

function Question({ ask, onAnswer }: { ask: OpenQuestion; onAnswer: OnAnswer }): VNode {
  const { kind, message, form, isOurs } = ask;
  const defaults = propertiesOf(form).map(([name, schema]) => [name, getOwn(schema, "default")]);
  const [values, setValues] = useState<Values>(ask.given ?? Object.fromEntries(defaults));
  const remember = kind === "consent" && getOwn(getOwn(form, "properties"), "remember");
  const submit = (event: Event): void => {
    event.preventDefault();
    onAnswer(ask.id, toResponse(ask, values));
  };
  return (
    <form class="question" aria-label={headings[kind]} tabIndex={-1} onSubmit={submit}>
      <h2>{headings[kind]}</h2>
      <Message text={message} />
      {ask.arguments && <Quoted caption="Arguments" text={ask.arguments} />}
      {isOurs && kind !== "consent" && (
        <Form schema={kind === "input" ? form! : replyForms[kind]} value={values} onChange={setValues} />
      )}
      {isOurs ? (
        <div class="actions">
          <button class="primary">{kind === "consent" ? "Approve" : "Answer"}</button>
          {(kind === "consent" || kind === "input") && (
            <button type="button" onClick={() => onAnswer(ask.id, { action: "decline" })}>
              {kind === "consent" ? "Deny" : "Decline"}
            </button>
          )}
          {Boolean(remember) && (
            <label title={String(getOwn(remember, "description"))}>
              <input type="checkbox" onChange={({ currentTarget }) => setValues({ remember: currentTarget.checked })} />
              Do not ask again
            </label>
          )}
        </div>
      ) : (
        <p class="muted">Its own client is showing this question.</p>
      )}
    </form>
  );
}
