// How a call or a task is getting on.
import type { VNode } from "preact";
import type { Progress } from "../../../core/context.ts";
import type { LogLine } from "../../protocol.ts";
import { clock } from "../format.ts";
import { Part } from "./section.tsx";

/** For the outcomes of calls, and the states of tasks and steps. Any other is a failure. */
const tones = {
  good: ["ok", "completed", "done", "approved"],
  busy: ["running", "working"],
  waiting: ["asking", "waiting", "input_required", "consent-required", "pending"],
  neutral: ["task", "cancelled", "declined", "interrupted"],
};

export function toneOf(state: string): string {
  return Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? "bad";
}

export function Status({ state }: { state: string }): VNode {
  return (
    <span class={`status ${toneOf(state)}`}>
      <span class="dot" />
      {state === "task" ? "became a task" : state.replace(/[-_]/g, " ")}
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
