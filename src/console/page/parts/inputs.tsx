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

/** Keeps the text of an input whose value is parsed from it. The typed text stays for as long as it gives the current value. */
function useText(value: unknown, write: (value: unknown) => string): [string, (text: string, value: unknown) => void] {
  const [typed, setTyped] = useState<{ text: string; json: string }>();
  const isCurrent = typed !== undefined && typed.json === JSON.stringify(value);
  const text = isCurrent ? typed.text : value === undefined ? "" : write(value);
  return [text, (next, read) => setTyped({ text: next, json: JSON.stringify(read) })];
}

function asText(value: unknown): string {
  if (value === undefined) return "";
  return typeof value === "string" ? value : stringifyExact(value);
}

/** A text field that grows with its content. Enter submits, and Shift+Enter breaks the line. */
export function TextInput({ id, label, placeholder, value, onChange }: InputProps): VNode {
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    (event.target as HTMLTextAreaElement).form?.requestSubmit();
  };
  return (
    <textarea
      {...{ id, placeholder, onKeyDown }}
      aria-label={label}
      rows={1}
      spellcheck={false}
      value={asText(value)}
      onInput={({ currentTarget }) => onChange(currentTarget.value || undefined)}
    />
  );
}

/** A number field. Any other input is sent as text, so that the reply is the one that a model would get. */
export function NumberInput({ id, label, placeholder, value, onChange }: InputProps): VNode {
  const [text, setText] = useText(value, asText);
  const onInput = (next: string): void => {
    const read = readNumber(next);
    setText(next, read);
    onChange(read);
  };
  return (
    <input
      {...{ id, placeholder }}
      aria-label={label}
      autocomplete="off"
      value={text}
      onInput={({ currentTarget }) => onInput(currentTarget.value)}
    />
  );
}

function readNumber(text: string): unknown {
  const trimmed = text.trim();
  if (trimmed === "") return undefined;
  if (isNumeralText(trimmed)) return parseExact(trimmed);
  // People also write .5 and +5.
  return Math.abs(Number(trimmed)) <= Number.MAX_SAFE_INTEGER ? Number(trimmed) : text;
}

/** A JSON field. While its text is invalid, the value stays as it was and the form cannot be sent. */
export function JsonInput({
  id,
  label,
  placeholder = "JSON",
  value,
  onChange,
  isObject,
}: InputProps & { isObject?: boolean }): VNode {
  const [text, setText] = useText(value, (given) => stringifyExact(given, 2));
  const { problem = "" } = readJson(text, isObject);
  const area = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => area.current?.setCustomValidity(problem), [problem]);
  const onInput = (next: string): void => {
    const reading = readJson(next, isObject);
    const read = reading.problem ? value : reading.value;
    setText(next, read);
    onChange(read);
  };
  return (
    <>
      <textarea
        {...{ id, placeholder }}
        ref={area}
        class="source"
        aria-label={label}
        aria-invalid={problem !== ""}
        spellcheck={false}
        value={text}
        onInput={({ currentTarget }) => onInput(currentTarget.value)}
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

export function Select({
  id,
  label,
  placeholder,
  value,
  onChange,
  choices,
}: InputProps & { choices: readonly Choice[] }): VNode {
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

export function Checkboxes({ value, onChange, choices }: InputProps & { choices: readonly Choice[] }): VNode {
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
