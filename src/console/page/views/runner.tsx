import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { stringifyExact } from "../../../core/numerals.ts";
import type { Item, Values } from "../../protocol.ts";
import { act, useReply } from "../connection.ts";
import { buildForm, readJson, typedFor, typeIn } from "../form/fields.ts";
import { Form } from "../form/form.tsx";
import { JsonInput } from "../form/inputs.tsx";
import { ActionButton, perform } from "../parts/action.tsx";
import { Actions, Arguments, CallBody, Facts, HttpRequest, useCall } from "../parts/call.tsx";
import { Part, Switch } from "../parts/elements.tsx";
import { changeDraft, draftOf, FIELD, persona } from "../state.ts";

const verbs = { tool: "Run", prompt: "Get", resource: "Read" };
const MAX_SUGGESTIONS = 8;

/** Shows an item's arguments, beside the last call that the current persona made with them. */
export function Runner({ item }: { item: Item }): VNode {
  const { kind, id, form: schema } = item;
  const { typed = {}, mode = "Form", json: editedJson, calls } = draftOf(item);
  const as = persona.value;
  const call = calls?.[JSON.stringify(as)];
  const [startedHere, setStartedHere] = useState<number>();
  const [hasFocus, setFocus] = useState(false);
  const element = useRef<HTMLFormElement>(null);

  const field = buildForm(schema, typed);
  const json = editedJson ?? stringifyExact(field.value ?? {}, 2);
  const args = ((mode === "Form" ? field.value : readJson(json, true).value) ?? {}) as Values;

  const setMode = (next: typeof mode): void => {
    // Invalid JSON has no place in the other mode, so it has to be mended first.
    if (next === mode || !element.current!.reportValidity()) return;
    changeDraft(item, { mode: next, json: undefined, typed: editedJson === undefined ? typed : typeIn(schema, args) });
  };
  const run = async (): Promise<void> => {
    const started = await act("start", { kind, name: id, args, as });
    if (started === undefined) return;
    setStartedHere(started);
    changeDraft(item, { calls: { ...calls, [JSON.stringify(as)]: started } });
  };
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    perform(run);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.defaultPrevented) return;
    event.preventDefault();
    element.current!.requestSubmit();
  };
  const suggest = (name: string): VNode | null => {
    const { control } = field.members!.find((member) => member.name === name)!.field;
    const onPick = (text: string): void => {
      const picked = { ...typedFor(typed, name), [control.kind]: text };
      changeDraft(item, { typed: { ...typed, fields: { ...typed.fields, [name]: picked } } });
    };
    return control.kind === "text" || control.kind === "number" ? (
      <Suggestions {...{ item, name, args, onPick }} />
    ) : null;
  };

  return (
    <div class="bench">
      <form
        ref={element}
        class="runner"
        aria-label="Arguments"
        {...{ onSubmit, onKeyDown }}
        onFocusIn={() => setFocus(true)}
      >
        {(kind !== "resource" || "properties" in schema) && (
          <Part
            title="Arguments"
            aside={<Switch label="Enter as" choices={["Form", "JSON"] as const} value={mode} onChange={setMode} />}
          >
            {mode === "Form" ? (
              <Form
                field={field}
                onChange={(next) => changeDraft(item, { typed: next })}
                below={kind !== "tool" && hasFocus ? suggest : undefined}
              />
            ) : (
              <JsonInput
                label="Arguments as JSON"
                value={json}
                onChange={(next = "") => changeDraft(item, { json: next })}
                isObject
              />
            )}
          </Part>
        )}
        <div class="actions">
          <ActionButton class="primary">{verbs[kind]}</ActionButton>
          <kbd>{/Mac/.test(navigator.userAgent) ? "⌘" : "Ctrl"} ↵</kbd>
        </div>
        {item.api && <HttpRequest of={{ tool: id, args, as }} />}
      </form>
      {call !== undefined && <CallOutcome key={call} id={call} isFresh={call === startedHere} />}
    </div>
  );
}

/** Shows a call beside the form that made it. With `isFresh`, it is scrolled into view, and its questions take the focus. */
function CallOutcome({ id, isFresh }: { id: number; isFresh: boolean }): VNode | null {
  const call = useCall(id);
  const article = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!isFresh || !document.activeElement?.matches("body, .runner *")) return;
    article.current?.scrollIntoView({ block: "nearest" });
    article.current?.querySelector("form")?.focus();
  }, [call?.outcome, call?.questions[0]?.id]);
  if (!call) return null;
  return (
    <article ref={article} class="call" aria-label="Call">
      <header class="verdict">
        <Facts {...call}>{call.user !== undefined && <span>as {call.user}</span>}</Facts>
        <Actions {...call} />
      </header>
      <CallBody {...call}>{call.repairs.length > 0 && <Arguments {...call} />}</CallBody>
    </article>
  );
}

interface SuggestionsProps {
  item: Item;
  name: string;
  args: Values;
  onPick: (text: string) => void;
}

function Suggestions({ item, name, args, onPick }: SuggestionsProps): VNode | null {
  const values = useReply("complete", { kind: item.kind, id: item.id, argument: name, args, as: persona.value }) ?? [];
  const others = values.filter((value) => value !== args[name]).slice(0, MAX_SUGGESTIONS);
  const pick = (button: HTMLElement, value: string): void => {
    // The button is about to go, so the focus returns to its field.
    button.closest(".field")!.querySelector<HTMLElement>(FIELD)!.focus();
    onPick(value);
  };
  return others.length === 0 ? null : (
    <div class="suggestions">
      {others.map((value) => (
        <button key={value} type="button" onClick={({ currentTarget }) => pick(currentTarget, value)}>
          {value}
        </button>
      ))}
    </div>
  );
}
