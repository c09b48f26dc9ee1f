import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { failure } from "../server.ts";

interface SwitchProps<Choice> {
  label: string;
  choices: readonly Choice[];
  value: Choice;
  onChange: (choice: Choice) => void;
}

export function Switch<Choice extends string>({ label, choices, value, onChange }: SwitchProps<Choice>): VNode {
  return (
    <div class="switch" role="group" aria-label={label}>
      {choices.map((choice) => (
        <button key={choice} type="button" aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {choice}
        </button>
      ))}
    </div>
  );
}

export function CopyButton(props: {
  label: string;
  class?: string;
  text: () => string | Promise<string | undefined>;
}): VNode {
  const [isCopied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    const text = await props.text();
    if (text === undefined) return;
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <button class={props.class} onClick={() => void copy().catch((error: Error) => (failure.value = error.message))}>
      {isCopied ? "Copied" : props.label}
    </button>
  );
}
