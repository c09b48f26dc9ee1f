import type { VNode } from "preact";
import { useId, useRef } from "preact/hooks";
import { stringifyExact } from "../../../core/numerals.ts";
import { afterRender, FIELD } from "../state.ts";
import { tagOf, toChoice, typeInWords, type Choice, type Control } from "./controls.ts";
import { typedFor, type Field, type Member, type Typed } from "./fields.ts";
import { Checkboxes, JsonInput, NumberInput, Select, TextInput } from "./inputs.tsx";

interface Props {
  field: Field;
  onChange: (typed: Typed) => void;
  /** The id or else the label of the field's input. */
  id?: string | undefined;
  label?: string | undefined;
  /** The root and the items of a list cannot be left out by themselves. */
  place?: "root" | "item" | undefined;
  /** Shows more below the input of one of the field's members. */
  below?: ((name: string) => VNode | null) | undefined;
}

/** Shows the fields from `buildForm`. It validates nothing, so that the author sees the server's own errors. */
export function Form(props: Pick<Props, "field" | "onChange" | "below">): VNode {
  const { controls, control, members } = props.field;
  if (controls.length === 1 && members?.length === 0) return <p class="muted">It takes no arguments.</p>;
  return <Editor {...props} label={control.kind === "json" ? "JSON" : undefined} place="root" />;
}

/** Shows a field's control, and the choice of type if it has several. */
function Editor(props: Props): VNode {
  const { field, onChange } = props;
  const { typed, controls, control } = field;
  const choose = (label: string): void => {
    const moved = control.kind === "text" || control.kind === "number" ? typed[control.kind] : undefined;
    onChange({ ...typed, text: moved ?? typed.text, number: moved ?? typed.number, control: label, isOpen: true });
  };
  return (
    <div class="editor">
      <div class="control">
        <Input {...props} />
      </div>
      {controls.length > 1 && (
        <select
          class="type"
          aria-label="Type"
          value={control.label}
          onChange={({ currentTarget }) => choose(currentTarget.value)}
        >
          {controls.map(({ label }) => (
            <option key={label}>{label}</option>
          ))}
        </select>
      )}
    </div>
  );
}

function Input(props: Props): VNode {
  const { field, onChange, id, label, place } = props;
  const { typed, control, value } = field;
  const bind = (member: "text" | "number" | "json" | "choice") => ({
    id,
    label,
    placeholder: whenUnset(field),
    value: typed[member],
    onChange: (next: string | undefined) => onChange({ ...typed, [member]: next }),
  });
  switch (control.kind) {
    case "null":
      return (
        <output id={id} class="null">
          null
        </output>
      );
    case "text":
      return <TextInput {...bind("text")} isCode={control.schema["contentMediaType"] === "text/javascript"} />;
    case "number":
      return <NumberInput {...bind("number")} isText={typeof value === "string"} />;
    case "json":
      return <JsonInput {...bind("json")} placeholder={`${whenUnset(field)} (JSON)`} isObject={place === "root"} />;
    case "choice":
      return <Select {...bind("choice")} choices={control.choices} />;
    case "choices":
      return <Choices {...props} choices={control.choices} />;
    case "list":
      return <List {...props} />;
    case "object":
      return <Group {...props} />;
    case "variants":
      return <Variants {...props} control={control} />;
  }
}

function whenUnset({ about }: Field): string {
  return "default" in about ? `Default: ${stringifyExact(about["default"])}` : "Not set";
}

function Group(props: Props): VNode {
  const { field, onChange, place } = props;
  const isOpen = field.value !== undefined;
  return (
    <>
      <Members {...props} />
      {!(place && isOpen) && (
        <p class="state">
          <button type="button" class="quiet" onClick={() => onChange({ ...field.typed, isOpen: !isOpen })}>
            {isOpen ? "Leave out" : "+ Fill in"}
          </button>
          {!isOpen && <output>{whenUnset(field)}</output>}
        </p>
      )}
    </>
  );
}

function Variants({ control, ...props }: Props & { control: Control & { kind: "variants" } }): VNode {
  const { field, onChange, id, label } = props;
  const { tag, variants } = control;
  const { typed } = field;
  return (
    <>
      <Select
        id={id}
        label={id === undefined ? (label ?? tag) : undefined}
        placeholder={"default" in field.about ? whenUnset(field) : `Choose “${tag}”`}
        choices={variants.map((variant) => toChoice(tagOf(variant, tag)))}
        value={typedFor(typed, tag).choice}
        onChange={(choice) => onChange({ ...typed, fields: { ...typed.fields, [tag]: { choice } } })}
      />
      <Members {...props} except={tag} />
    </>
  );
}

function Members({
  field: { typed, members = [] },
  onChange,
  below,
  except,
}: Props & { except?: string }): VNode | null {
  const shown = members.filter(({ name }) => name !== except);
  return shown.length === 0 ? null : (
    <div class="fields">
      {shown.map((member) => (
        <Labelled
          key={member.name}
          {...member}
          onChange={(next) => onChange({ ...typed, fields: { ...typed.fields, [member.name]: next } })}
          below={below?.(member.name)}
        />
      ))}
    </div>
  );
}

type LabelledProps = Member & Pick<Props, "onChange"> & { below: VNode | null | undefined };

function Labelled({ name, presence, field, onChange, below }: LabelledProps): VNode {
  const id = useId();
  const { title, description } = field.about;
  const isGroup = ["object", "list", "choices"].includes(field.control.kind);
  const facts = [typeInWords(field.control.schema), presence === "required" ? "" : presence];
  return (
    <div class="field" role={isGroup ? "group" : undefined} aria-label={isGroup ? name : undefined}>
      <div class="name">
        <label for={id}>{typeof title === "string" ? title : name}</label>
        <span>{facts.filter(Boolean).join(" · ")}</span>
      </div>
      <div class="value">
        <Editor {...{ id, field, onChange }} />
        {below}
        {typeof description === "string" && <p class="hint">{description}</p>}
      </div>
    </div>
  );
}

/** While the list is not set, its default is ticked, and the first click starts from that. */
function Choices({ field, onChange, choices }: Props & { choices: readonly Choice[] }): VNode {
  const { typed, value, about } = field;
  const ticked = [value ?? about["default"] ?? []].flat().map((item) => stringifyExact(item));
  const set = (next: readonly string[] | undefined): void => onChange({ ...typed, choices: next });
  return (
    <>
      <Checkboxes {...{ choices, ticked }} isDefault={value === undefined} onChange={set} />
      <p class="state">
        <ListState field={field} onChange={set} />
      </p>
    </>
  );
}

function List({ field, onChange }: Props): VNode {
  const { typed, items = [] } = field;
  const entered = typed.items ?? [];
  const set = (next: readonly Typed[] | undefined): void => onChange({ ...typed, items: next });
  const footer = useRef<HTMLParagraphElement>(null);
  const add = (): void => {
    set([...entered, {}]);
    afterRender(() => footer.current?.previousElementSibling?.querySelector<HTMLElement>(FIELD)?.focus());
  };
  const remove = (index: number, { detail: clicks }: MouseEvent): void => {
    // The second click of a double click would remove the item that has moved up.
    if (clicks > 1) return;
    footer.current?.querySelector("button")?.focus();
    set(entered.toSpliced(index, 1));
  };
  return (
    <>
      {items.map((item, index) => (
        <div class="item">
          <Editor
            field={item}
            place="item"
            label={`Item ${index + 1}`}
            onChange={(next) => set(entered.with(index, next))}
          />
          <button
            type="button"
            class="quiet"
            aria-label={`Remove item ${index + 1}`}
            onClick={(event) => remove(index, event)}
          >
            ✕
          </button>
        </div>
      ))}
      <p ref={footer} class="state">
        <button type="button" class="quiet" onClick={add}>
          + Add item
        </button>
        {items.length === 0 && <ListState field={field} onChange={set} />}
      </p>
    </>
  );
}

/** Tells a list that is not set from one that is empty, and switches between the two. */
function ListState({ field, onChange }: { field: Field; onChange: (items: [] | undefined) => void }): VNode {
  const isSet = field.value !== undefined;
  return (
    <>
      <output>{isSet ? `Sends ${stringifyExact(field.value)}` : whenUnset(field)}</output>
      <button type="button" class="quiet" onClick={() => onChange(isSet ? undefined : [])}>
        {isSet ? "Leave out" : "Make empty"}
      </button>
    </>
  );
}
