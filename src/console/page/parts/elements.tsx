import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Progress } from "../../../core/context.ts";
import type { LogLine } from "../../protocol.ts";
import { failure } from "../connection.ts";
import { clock, stateInWords } from "../format.ts";

interface SectionProps {
  title: string;
  children?: ComponentChildren;
}

export function Part({ title, aside, children }: SectionProps & { aside?: ComponentChildren }): VNode {
  return (
    <section class="part" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: SectionProps): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** Shows a question's text. A context that is an object follows the text as JSON, which has no empty line. */
export function Message({ text }: { text: string }): VNode {
  const parts = text.split(/\n\n([{[]\n(?:.+\n)+[}\]])(?=\n\n|$)/);
  return (
    <>
      {parts.map((part, index) =>
        index % 2 === 1 ? <Quoted caption="Context" text={part} /> : part && <p class="message">{part.trim()}</p>,
      )}
    </>
  );
}

export function Quoted({ caption, text }: { caption: string; text: string }): VNode {
  return (
    <figure>
      <figcaption>{caption}</figcaption>
      <pre class="code text">{text}</pre>
    </figure>
  );
}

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

type CopyProps = { label: string; class?: string; text: () => string | Promise<string | undefined> };

export function CopyButton(props: CopyProps): VNode {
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

/** The colours for the outcomes of calls and the states of tasks and steps. Any other state is shown as a failure. */
const tones = {
  good: ["ok", "completed", "done", "approved"],
  busy: ["running", "working", "answered"],
  waiting: ["asking", "waiting", "input_required", "consent-required", "pending"],
  neutral: ["task", "cancelled", "declined", "interrupted", "withdrawn"],
};

export function toneOf(state: string): string {
  return Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? "bad";
}

export function Status({ state }: { state: string }): VNode {
  return (
    <span class={`status ${toneOf(state)}`}>
      <span class="dot" />
      {state === "task" ? "became a task" : stateInWords(state)}
    </span>
  );
}

export function ProgressBar({ percent, message }: Progress): VNode {
  return (
    <div class="progress">
      <progress aria-label="Progress" max={100} value={percent} />
      <p>
        <span>{message}</span>
        {percent !== undefined && <span>{Math.round(percent)}%</span>}
      </p>
    </div>
  );
}

export function Logs({ lines }: { lines: readonly LogLine[] }): VNode | null {
  return lines.length === 0 ? null : (
    <Part title="Log">
      <ol class="logs code">
        {lines.map(({ at, level, text }) => (
          <li class={level}>
            <time>{clock(at)}</time>
            <span class="level">{level}</span>
            <span>{text}</span>
          </li>
        ))}
      </ol>
    </Part>
  );
}
