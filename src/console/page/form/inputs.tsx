import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Choice } from "./controls.ts";
import { readJson } from "./fields.ts";

/** Each input shows exactly `value`, and keeps no state of its own. Undefined is a value that is left out. */
export interface InputProps {
  id?: string | undefined;
  label?: string | undefined;
  placeholder?: string | undefined;
  value: string | undefined;
  onChange: (value: string | undefined) => void;
}

function attributesOf({ id, label, placeholder, value = "", onChange }: InputProps) {
  const onInput = (event: Event): void => onChange((event.currentTarget as HTMLInputElement).value || undefined);
  return { id, "aria-label": label, placeholder, value, onInput, spellcheck: false };
}

/** A text field that grows with its content. Enter submits and Shift+Enter breaks the line, except in code. */
export function TextInput({ isCode, ...props }: InputProps & { isCode: boolean }): VNode {
  const { value, onChange } = props;
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    (event.target as HTMLTextAreaElement).form?.requestSubmit();
  };
  if (isCode) return <textarea {...attributesOf(props)} class="source script" />;
  return (
    <div class="text">
      <textarea
        {...attributesOf(props)}
        placeholder={value === "" ? "An empty string" : props.placeholder}
        rows={1}
        onKeyDown={onKeyDown}
      />
      {!value && (
        <button
          type="button"
          class="quiet"
          title="Send an empty string"
          aria-label="Empty string"
          aria-pressed={value === ""}
          onClick={() => onChange(value === "" ? undefined : "")}
        >
          ""
        </button>
      )}
    </div>
  );
}

export function NumberInput({ isText, ...props }: InputProps & { isText: boolean }): VNode {
  return (
    <>
      <input {...attributesOf(props)} autocomplete="off" />
      {isText && <p class="hint">This is not a decimal number, so it is sent as text.</p>}
    </>
  );
}

/** A JSON field. While its text is invalid, its form cannot be sent. */
export function JsonInput({ isObject, ...props }: InputProps & { isObject?: boolean | undefined }): VNode {
  const { problem = "" } = readJson(props.value ?? "", isObject);
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => area.current?.setCustomValidity(problem), [problem]);
  return (
    <>
      <textarea {...attributesOf(props)} ref={area} class="source" aria-invalid={!!problem} />
      {problem && <p class="problem">{problem}</p>}
    </>
  );
}

export function Select({
  id,
  label,
  placeholder = "Not set",
  value,
  onChange,
  choices,
}: InputProps & { choices: readonly Choice[] }): VNode {
  const chosen = choices.findIndex(({ json }) => json === value);
  // An option's value is its JSON, so that the choice does not move when the options do.
  return (
    <select
      id={id}
      aria-label={label}
      class={chosen < 0 ? "unset" : undefined}
      value={choices[chosen]?.json ?? ""}
      onChange={({ currentTarget }) => onChange(currentTarget.value || undefined)}
    >
      <option value="">{placeholder}</option>
      {choices.map((choice) => (
        <option key={choice.json} value={choice.json}>
          {choice.label}
        </option>
      ))}
    </select>
  );
}

interface CheckboxesProps {
  choices: readonly Choice[];
  ticked: readonly string[];
  isDefault: boolean;
  onChange: (ticked: readonly string[]) => void;
}

export function Checkboxes({ choices, ticked, isDefault, onChange }: CheckboxesProps): VNode {
  const toggle = (json: string): void =>
    onChange(ticked.includes(json) ? ticked.filter((other) => other !== json) : [...ticked, json]);
  return (
    <div class={`checks ${isDefault ? "unset" : ""}`}>
      {choices.map(({ json, label }) => (
        <label key={json}>
          <input type="checkbox" checked={ticked.includes(json)} onChange={() => toggle(json)} />
          {label}
        </label>
      ))}
    </div>
  );
}
