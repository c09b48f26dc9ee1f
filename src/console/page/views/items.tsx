import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Item, Kind, Overview, Values } from "../../protocol.ts";
import { Empty, Part, Switch } from "../parts/basics.tsx";
import { Browser } from "../parts/browser.tsx";
import { propertiesOf } from "../parts/controls.ts";
import { Form } from "../parts/form.tsx";
import { JsonInput } from "../parts/inputs.tsx";
import { act, useReply } from "../server.ts";
import { changeDraft, draftOf, persona, type Section } from "../state.ts";
import { CallOutcome } from "./call.tsx";
import { Schemas } from "./schemas.tsx";

const verbs = { tool: "Run", prompt: "Get", resource: "Read" };
const MAX_SUGGESTIONS = 8;

export function Items({ section, kind, overview }: { section: Section; kind: Kind; overview: Overview }): VNode {
  const items = overview.items.filter((item) => item.kind === kind);
  const rows = items.map(({ id, title, description }) => ({ id, title: id, note: description ?? title }));
  const [tab, setTab] = useState<"Try" | "Schema">("Try");
  return (
    <Browser {...{ section, rows }} fallback={items[0]?.id}>
      {(id) => {
        const item = items.find((listed) => listed.id === id) ?? (kind === "resource" && id ? unlisted(id) : undefined);
        if (!item) return <Missing {...{ section, kind, id }} />;
        return (
          <>
            <Heading {...item}>
              {kind === "tool" && (
                <Switch label="View" choices={["Try", "Schema"] as const} value={tab} onChange={setTab} />
              )}
            </Heading>
            {tab === "Try" ? <Runner item={item} /> : <Schemas tool={item.id} />}
          </>
        );
      }}
    </Browser>
  );
}

/** A result can link to a resource that no list has. */
function unlisted(id: string): Item {
  return { kind: "resource", id, title: undefined, description: undefined, origin: undefined, traits: [], form: {} };
}

function Missing({ section, kind, id }: { section: Section; kind: Kind; id: string | undefined }): VNode {
  return id === undefined ? (
    <Empty title={`No ${section} for this caller`}>
      Save a file in <code>{section}/</code> and it appears here, or try <code>toolwright generate {kind} Name</code>.
      “Run as” chooses another profile or user.
    </Empty>
  ) : (
    <Empty title={`There is no ${kind} ${id}`}>It has been removed, or this caller is not offered it.</Empty>
  );
}

function Heading({ id, title, description, origin, traits, children }: Item & { children: VNode | false }): VNode {
  return (
    <header class="heading">
      <h1>{id}</h1>
      {children}
      {(title ?? description) && <p class="about">{[title ?? [], description ?? []].flat().join(": ")}</p>}
      <p class="facts">
        {traits.map((trait) => (
          <span class={`trait ${trait === "destructive" ? "bad" : ""}`}>{trait}</span>
        ))}
        <span>{origin}</span>
      </p>
    </header>
  );
}

function Runner({ item }: { item: Item }): VNode {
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

function Suggestions({
  item,
  name,
  args,
  onChange,
}: {
  item: Item;
  name: string;
  args: Values;
  onChange: (args: Values) => void;
}): VNode | null {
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
