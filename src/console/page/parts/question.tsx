import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { getOwn, type JsonSchema } from "../../../core/json.ts";
import type { OpenQuestion } from "../../protocol.ts";
import { failure, sendFile } from "../connection.ts";
import { buildForm, typeIn, typeInDefaults } from "../form/fields.ts";
import { Form } from "../form/form.tsx";
import { changeDraft, draftOf } from "../state.ts";
import { ActionButton, perform, usePauseOn } from "./action.tsx";
import { Message, Quoted } from "./elements.tsx";

const headings = {
  input: "It has a question",
  consent: "It needs consent",
  link: "It asks you to open a page",
  sample: "It asks the client’s model",
  roots: "It asks for the client’s folders",
};

/** At the console, the person stands in for the client's model and its folders too. */
const replyForms: Partial<Record<OpenQuestion["kind"], JsonSchema>> = {
  sample: { properties: { reply: { type: "string", title: "The model’s reply" } }, required: ["reply"] },
  roots: {
    properties: {
      uris: { type: "array", title: "Folders", items: { type: "string" }, description: "As file:// URIs" },
    },
  },
};

function toResponse({ kind }: OpenQuestion, values: unknown): unknown {
  if (kind === "sample")
    return { role: "assistant", model: "console", content: { type: "text", text: getOwn(values, "reply") ?? "" } };
  if (kind === "roots") return { roots: [getOwn(values, "uris") ?? []].flat().map((uri) => ({ uri })) };
  return { action: "accept", content: values ?? {} };
}

interface Props {
  /** The id of the call or the task that asks. */
  asker: number | string;
  /** Gets the id of a question, and its answer in MCP's shape. */
  onAnswer: (question: string, response: unknown) => Promise<unknown>;
}

type QuestionProps = Props & { ask: OpenQuestion };

const views = {
  input: FormQuestion,
  sample: FormQuestion,
  roots: FormQuestion,
  consent: ConsentQuestion,
  link: LinkQuestion,
};

export function Questions({ questions, ...props }: Props & { questions: readonly OpenQuestion[] }): VNode[] {
  usePauseOn(questions.map(({ id }) => id).join());
  return questions.map((ask) => {
    const Question = ask.isOurs ? views[ask.kind] : ForeignQuestion;
    return <Question key={ask.id} ask={ask} {...props} />;
  });
}

interface CardProps {
  ask: OpenQuestion;
  action?: () => Promise<unknown>;
  children: ComponentChildren;
}

function Card({ ask, action, children }: CardProps): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    if (action) perform(action);
  };
  return (
    <form class="question" aria-label={headings[ask.kind]} tabIndex={-1} onSubmit={submit}>
      <h2>{headings[ask.kind]}</h2>
      <Message text={ask.message} />
      {ask.arguments && <Quoted caption="Arguments" text={ask.arguments} />}
      {children}
    </form>
  );
}

function ForeignQuestion({ ask }: QuestionProps): VNode {
  return (
    <Card ask={ask}>
      <p class="muted">Its own caller is showing this question.</p>
    </Card>
  );
}

/** A call has to hear that its link was opened. A task goes on by itself once the page is done. */
function LinkQuestion({ ask, asker, onAnswer }: QuestionProps): VNode {
  const { url = "" } = ask;
  const onClick = (): void => {
    if (typeof asker === "number") void onAnswer(ask.id, { action: "accept" });
  };
  return (
    <Card ask={ask}>
      <p>
        <a href={/^https?:/.test(url) ? url : undefined} target="_blank" rel="noreferrer" onClick={onClick}>
          {url}
        </a>
      </p>
      <div class="actions">
        <ActionButton action={() => onAnswer(ask.id, { action: "decline" })}>Decline</ActionButton>
      </div>
    </Card>
  );
}

function FormQuestion({ ask, asker, onAnswer }: QuestionProps): VNode {
  const schema = replyForms[ask.kind] ?? ask.form!;
  // A question that is asked again keeps its key and its first paragraph, and so what was typed for it.
  const draft = { kind: "question", id: `${asker} ${ask.key} ${ask.message.split("\n\n")[0]}` };
  const field = buildForm(schema, draftOf(draft).typed ?? typeInDefaults(schema));
  return (
    <Card ask={ask} action={() => onAnswer(ask.id, toResponse(ask, field.value))}>
      <Form field={field} onChange={(typed) => changeDraft(draft, { typed })} />
      {ask.wantsFile && <FilePicker onPath={(path) => changeDraft(draft, { typed: typeIn(schema, { path }) })} />}
      <div class="actions">
        <ActionButton class="primary">Answer</ActionButton>
        {ask.kind === "input" && (
          <ActionButton action={() => onAnswer(ask.id, { action: "decline" })}>Decline</ActionButton>
        )}
      </div>
    </Card>
  );
}

/** Fills in the path of a copy of the chosen file. The old path goes first, so that it cannot be sent for the new file. */
function FilePicker({ onPath }: { onPath: (path: string | undefined) => void }): VNode {
  const [isSending, setSending] = useState(false);
  const choose = async (input: HTMLInputElement): Promise<void> => {
    const file = input.files?.[0];
    if (!file) return;
    onPath(undefined);
    setSending(true);
    try {
      onPath(await sendFile(file));
    } catch (error) {
      failure.value = (error as Error).message;
    }
    input.value = "";
    setSending(false);
  };
  return (
    <label class="picker">
      {isSending ? "Copying…" : "Choose a file…"}
      <input type="file" disabled={isSending} onChange={({ currentTarget }) => void choose(currentTarget)} />
    </label>
  );
}

function ConsentQuestion({ ask, onAnswer }: QuestionProps): VNode {
  const [remember, setRemember] = useState(false);
  const offer = getOwn(getOwn(ask.form, "properties"), "remember");
  const content = remember ? { confirm: true, remember } : { confirm: true };
  return (
    <Card ask={ask} action={() => onAnswer(ask.id, { action: "accept", content })}>
      <div class="actions">
        <ActionButton class="primary">Approve</ActionButton>
        <ActionButton action={() => onAnswer(ask.id, { action: "decline" })}>Deny</ActionButton>
        {offer !== undefined && (
          <label title={String(getOwn(offer, "description"))}>
            <input type="checkbox" checked={remember} onChange={() => setRemember(!remember)} />
            Do not ask again
          </label>
        )}
      </div>
    </Card>
  );
}
