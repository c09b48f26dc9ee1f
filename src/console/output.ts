// A client gets a long text cut short. The console can show all of it.
import type { ContentBlock } from "../core/content.ts";
import { SetupError } from "../core/errors.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import type { Task } from "../features/tasks/queue/task.ts";
import { restOf } from "../runtime/call/overflow.ts";
import { withoutTextLimits } from "../runtime/call/tool-result.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { SESSION } from "./page-request.ts";
import type { Output } from "./protocol.ts";

/** Returns the result of a task that has ended, with its text uncut. */
export function wholeResultOf(task: Task, runtime: Runtime): Output {
  const reader = { remote: false, session: SESSION };
  return tasksOf(runtime).service.result(task, reader, withoutTextLimits(runtime.limits));
}

export function isCutShort({ content = [] }: Output): boolean {
  return content.some((block) => restOf([block]) !== undefined);
}

/** Puts the rest of a text in place of the notice and the link that stand for it. `owner` is the key of its caller. */
export async function withRest(output: Output, owner: string | undefined, runtime: Runtime): Promise<Output> {
  const content: ContentBlock[] = [];
  for (const block of output.content ?? []) {
    const uri = restOf([block]);
    if (uri === undefined) {
      content.push(block);
      continue;
    }
    content.pop();
    const rest = await readRest(uri, owner, runtime);
    const last = content.findLastIndex(({ type }) => type === "text");
    const head = content[last];
    if (head?.type === "text") content[last] = { ...head, text: head.text + rest };
    else content.push({ type: "text", text: rest });
  }
  return { ...output, content };
}

async function readRest(uri: string, owner: string | undefined, { deps }: Runtime): Promise<string> {
  for (let text = ""; ;) {
    const [part, more] = (await deps.overflow.read(`${uri}?from=${Buffer.byteLength(text)}`, owner)) ?? [];
    if (!part || !("text" in part)) throw new SetupError("The rest of the result has expired. Run the call again.");
    text += part.text;
    if (!more) return text;
  }
}
