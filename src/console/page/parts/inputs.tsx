import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isRecord } from "../../../core/json.ts";
import { isNumeralText, parseExact, stringifyExact } from "../../../core/numerals.ts";
import type { Choice } from "./controls.ts";

/** A value of `undefined` is one that is left out. */
export interface InputProps {
  id?: string;
  label?: string | undefined;
  placeholder?: string | undefined;
  value: unknown;
  onChange: (value: unknown) => void;
}

type ChoiceProps = InputProps & { choices: readonly Choice[] };
type JsonProps = InputProps & { isObject?: boolean };

/**
 * Returns the attributes of an input whose value is parsed from its text. The typed text stays for as long as it gives
 * the current value.
 */
function useText(
  { id, label, value, onChange }: InputProps,
  read: (text: string) => unknown,
  write: (value: unknown) => string,
) {
  const [typed, setTyped] = useState<{ text: string; json: string }>();
  const isCurrent = typed !== undefined && typed.json === JSON.stringify(value);
  const text = isCurrent ? typed.text : value === undefined ? "" : write(value);
  const onInput = (event: Event): void => {
    const { value: next } = event.currentTarget as HTMLInputElement;
    const parsed = read(next);
    setTyped({ text: next, json: JSON.stringify(parsed) });
    onChange(parsed);
  };
  return { id, "aria-label": label, value: text, onInput };
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : stringifyExact(value);
}

/** A text field that grows with its content. Enter submits, and Shift+Enter breaks the line. */
export function TextInput(props: InputProps): VNode {
  const field = useText(props, (text) => text || undefined, asText);
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    (event.target as HTMLTextAreaElement).form?.requestSubmit();
  };
  return <textarea {...field} placeholder={props.placeholder} rows={1} spellcheck={false} onKeyDown={onKeyDown} />;
}

/** A number field. Any other input is sent as text, so that the reply is the one that a model would get. */
export function NumberInput(props: InputProps): VNode {
  return <input {...useText(props, readNumber, asText)} placeholder={props.placeholder} autocomplete="off" />;
}

function readNumber(text: string): unknown {
  const trimmed = text.trim();
  if (trimmed === "") return undefined;
  if (isNumeralText(trimmed)) return parseExact(trimmed);
  // People also write .5 and +5.
  return Math.abs(Number(trimmed)) <= Number.MAX_SAFE_INTEGER ? Number(trimmed) : text;
}

/** A JSON field. While its text is invalid, the value stays as it was and the form cannot be sent. */
export function JsonInput({ placeholder = "JSON", isObject, ...props }: JsonProps): VNode {
  const read = (text: string): unknown => {
    const reading = readJson(text, isObject);
    return reading.problem ? props.value : reading.value;
  };
  const field = useText(props, read, (value) => stringifyExact(value, 2));
  const { problem = "" } = readJson(field.value, isObject);
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => area.current?.setCustomValidity(problem), [problem]);
  return (
    <>
      <textarea
        {...field}
        placeholder={placeholder}
        ref={area}
        class="source"
        aria-invalid={!!problem}
        spellcheck={false}
      />
      {problem && <p class="problem">{problem}</p>}
    </>
  );
}

function readJson(text: string, isObject: boolean | undefined): { value?: unknown; problem?: string } {
  if (text.trim() === "") return { value: isObject ? {} : undefined };
  try {
    const value = parseExact(text);
    return isObject && !isRecord(value) ? { problem: "It has to be an object." } : { value };
  } catch (error) {
    return { problem: (error as Error).message };
  }
}

export function Select({ id, label, placeholder, value, onChange, choices }: ChoiceProps): VNode {
  const chosen = choices.findIndex((choice) => JSON.stringify(choice.value) === JSON.stringify(value));
  return (
    <select
      id={id}
      aria-label={label}
      class={chosen < 0 ? "unset" : undefined}
      value={chosen}
      onChange={({ currentTarget }) => onChange(choices[Number(currentTarget.value)]?.value)}
    >
      <option value={-1}>{placeholder ?? "Not set"}</option>
      {choices.map((choice, index) => (
        <option value={index}>{choice.label}</option>
      ))}
    </select>
  );
}

export function Checkboxes({ value, onChange, choices }: ChoiceProps): VNode {
  const chosen: unknown[] = Array.isArray(value) ? value : [];
  const toggle = (item: unknown): void => {
    const next = chosen.includes(item) ? chosen.filter((other) => other !== item) : [...chosen, item];
    onChange(next.length > 0 ? next : undefined);
  };
  return (
    <div class="checks">
      {choices.map((choice) => (
        <label>
          <input type="checkbox" checked={chosen.includes(choice.value)} onChange={() => toggle(choice.value)} />
          {choice.label}
        </label>
      ))}
    </div>
  );
}
