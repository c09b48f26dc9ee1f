import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Item, Values } from "../../protocol.ts";
import { propertiesOf } from "../parts/controls.ts";
import { Part, Switch } from "../parts/elements.tsx";
import { Form } from "../parts/form.tsx";
import { JsonInput } from "../parts/inputs.tsx";
import { act, changeDraft, draftOf, persona, useReply } from "../state.ts";
import { CallOutcome } from "./calls.tsx";

const verbs = { tool: "Run", prompt: "Get", resource: "Read" };
const MAX_SUGGESTIONS = 8;

/** Shows an item's arguments, beside the last call that was made with them. */
export function Runner({ item }: { item: Item }): VNode {
  const { kind, id, form } = item;
  const { args: typed, call } = draftOf(item);
  const [mode, setMode] = useState<"Form" | "JSON">("Form");
  const [earlier] = useState(call);
  const [focused, setFocused] = useState(false);
  // A reload may have taken a field away, and what cannot be seen must not be sent.
  const names = propertiesOf(form).map(([name]) => name);
  const shown = Object.entries(typed).filter(([name]) => mode === "JSON" || names.length === 0 || names.includes(name));
  const args = Object.fromEntries(shown);

  const onChange = (next: unknown): void => changeDraft(item, { args: next as Values });
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    void act("start", { kind, name: id, args, as: persona.value }).then((started) =>
      changeDraft(item, { call: started }),
    );
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.defaultPrevented) return;
    event.preventDefault();
    (event.currentTarget as HTMLFormElement).requestSubmit();
  };
  const suggest = (name: string): VNode => <Suggestions {...{ item, name, args, onChange }} />;

  return (
    <div class="bench">
      <form class="runner" aria-label="Arguments" {...{ onSubmit, onKeyDown }} onFocusIn={() => setFocused(true)}>
        {(kind !== "resource" || names.length > 0) && (
          <Part
            title="Arguments"
            aside={<Switch label="Enter as" choices={["Form", "JSON"] as const} value={mode} onChange={setMode} />}
          >
            {mode === "Form" ? (
              <Form
                schema={form}
                value={args}
                onChange={onChange}
                below={kind !== "tool" && focused ? suggest : undefined}
              />
            ) : (
              <JsonInput label="Arguments as JSON" value={args} onChange={onChange} isObject />
            )}
          </Part>
        )}
        <div class="actions">
          <button class="primary">{verbs[kind]}</button>
          <kbd>{/Mac/.test(navigator.userAgent) ? "⌘" : "Ctrl"} ↵</kbd>
        </div>
      </form>
      {call !== undefined && <CallOutcome key={call} id={call} isFresh={call !== earlier} />}
    </div>
  );
}

interface SuggestionsProps {
  item: Item;
  name: string;
  args: Values;
  onChange: (args: Values) => void;
}

function Suggestions({ item, name, args, onChange }: SuggestionsProps): VNode | null {
  const values = useReply("complete", { kind: item.kind, id: item.id, argument: name, args, as: persona.value }) ?? [];
  const others = values.filter((value) => value !== args[name]).slice(0, MAX_SUGGESTIONS);
  return others.length === 0 ? null : (
    <div class="suggestions">
      {others.map((value) => (
        <button type="button" onClick={() => onChange({ ...args, [name]: value })}>
          {value}
        </button>
      ))}
    </div>
  );
}
