import type { VNode } from "preact";
import { useId, useRef } from "preact/hooks";
import { isRecord, getOwn, type JsonSchema } from "../../../core/json.ts";
import type { Values } from "../../protocol.ts";
import { afterRender, FIELD } from "../state.ts";
import { controlFor, propertiesOf, simplify, tagOf, toChoice, typeInWords, type Control } from "./controls.ts";
import { Checkboxes, JsonInput, NumberInput, Select, TextInput, type InputProps } from "./inputs.tsx";

interface FormProps {
  schema: JsonSchema;
  value: Values;
  onChange: (value: Values) => void;
  /** Shows more below an argument's input. */
  below?: ((name: string) => VNode | null) | undefined;
}

type EditorProps = InputProps & { schema: JsonSchema; root: JsonSchema };
type FieldsProps = EditorProps & Pick<FormProps, "below"> & { except?: string };

/** Shows the fields for a schema. It validates nothing, so that the author sees the server's own errors. */
export function Form({ schema: root, value, onChange, below }: FormProps): VNode {
  const schema = simplify(root, root);
  const props = { schema, root, value, onChange: (next: unknown) => onChange(isRecord(next) ? next : {}) };
  const control = controlFor(schema, root);
  if (control.kind === "object") return <Fields {...props} below={below} />;
  if (control.kind === "variants") return <Variants {...props} {...control} />;
  const isOpen = schema["anyOf"] ?? schema["allOf"] ?? schema["patternProperties"] ?? schema["additionalProperties"];
  return isOpen ? <JsonInput {...props} label="JSON" isObject /> : <p class="muted">It takes no arguments.</p>;
}

function Fields({ schema, root, value, onChange, except, below }: FieldsProps): VNode {
  const required = [schema["required"]].flat();
  return (
    <div class="fields">
      {propertiesOf(schema)
        .filter(([name]) => name !== except)
        .map(([name, property]) => (
          <Field
            key={name}
            {...{ name, root }}
            schema={simplify(property, root)}
            isRequired={required.includes(name)}
            isInline={getOwn(property, "properties") !== undefined}
            value={getOwn(value, name)}
            onChange={(next) => onChange({ ...(isRecord(value) && value), [name]: next })}
            below={below?.(name)}
          />
        ))}
    </div>
  );
}

interface FieldProps extends EditorProps {
  name: string;
  isRequired: boolean;
  /** True if the field's schema is written in place, and not reached through a reference or a union. */
  isInline: boolean;
  below: VNode | null | undefined;
}

function Field({ name, isRequired, isInline, below, ...props }: FieldProps): VNode {
  const id = useId();
  const { schema, root, value, onChange } = props;
  const { title, description } = schema;
  const control = controlFor(schema, root);
  const isGroup = ["object", "list", "choices"].includes(control.kind);
  // An optional or referenced object unfolds only on request, since a recursive schema would otherwise never end.
  const isFoldable = control.kind === "object" && !(isRequired && isInline);
  const placeholder = "default" in schema ? `Default: ${toChoice(schema["default"]).label}` : undefined;
  return (
    <div class="field" role={isGroup ? "group" : undefined} aria-label={isGroup ? name : undefined}>
      <div class="name">
        <label for={id}>{typeof title === "string" ? title : name}</label>
        <span>{[typeInWords(schema) || [], isRequired ? [] : "optional"].flat().join(" · ")}</span>
      </div>
      <div class="value">
        {(!isFoldable || value !== undefined) && <Editor {...props} {...{ id, control, placeholder }} />}
        {isFoldable && (
          <button type="button" class="quiet" onClick={() => onChange(value === undefined ? {} : undefined)}>
            {value === undefined ? "+ Fill in" : "Leave out"}
          </button>
        )}
        {below}
        {typeof description === "string" && <p class="hint">{description}</p>}
      </div>
    </div>
  );
}

function Editor({ control, ...props }: EditorProps & { control: Control }): VNode {
  if (control.kind === "list") return <List {...props} schema={simplify(control.items, props.root)} />;
  if (control.kind === "variants") return <Variants {...props} {...control} />;
  if (control.kind === "choice") return <Select {...props} {...control} />;
  if (control.kind === "choices") return <Checkboxes {...props} {...control} />;
  const Input = { text: TextInput, number: NumberInput, json: JsonInput, object: Fields }[control.kind];
  return <Input {...props} />;
}

/** Edits a list. `schema` is the schema of one item. */
function List({ schema, root, value, onChange }: EditorProps): VNode {
  const items: unknown[] = Array.isArray(value) ? value : [];
  const control = controlFor(schema, root);
  const blank = control.kind === "object" ? {} : control.kind === "text" ? "" : undefined;
  const adder = useRef<HTMLButtonElement>(null);
  const add = (): void => {
    onChange([...items, blank]);
    afterRender(() => adder.current?.previousElementSibling?.querySelector<HTMLElement>(FIELD)?.focus());
  };
  const remove = (index: number): void => {
    adder.current?.focus();
    onChange(items.toSpliced(index, 1));
  };
  return (
    <div class="items">
      {items.map((item, index) => (
        <div class="item">
          <div>
            <Editor
              {...{ schema, root, control }}
              label={`Item ${index + 1}`}
              value={item}
              onChange={(next) => onChange(items.with(index, next ?? blank))}
            />
          </div>
          <button type="button" class="quiet" aria-label={`Remove item ${index + 1}`} onClick={() => remove(index)}>
            ✕
          </button>
        </div>
      ))}
      <button ref={adder} type="button" class="quiet" onClick={add}>
        + Add item
      </button>
    </div>
  );
}

function Variants({ tag, variants, ...props }: EditorProps & { tag: string; variants: readonly JsonSchema[] }): VNode {
  const chosen = getOwn(props.value, tag);
  const variant = variants.find((branch) => tagOf(branch, tag) === chosen);
  return (
    <>
      <Select
        id={props.id}
        label={props.id === undefined ? tag : undefined}
        placeholder={`Choose “${tag}”`}
        choices={variants.map((branch) => toChoice(tagOf(branch, tag)))}
        value={chosen}
        onChange={(next) => props.onChange(next === undefined ? undefined : { [tag]: next })}
      />
      {variant && <Fields {...props} schema={variant} except={tag} />}
    </>
  );
}
