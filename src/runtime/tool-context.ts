import { setTimeout as delay } from "node:timers/promises";
import { isContent, toBlocks, type ContentBlock } from "../core/content.ts";
import type { ConsentScope, ToolContext } from "../core/context.ts";
import { preview } from "../core/json.ts";
import { asDelay } from "../core/limits.ts";
import { randomId } from "../core/random.ts";
import { checkName, checkStep, type QuestionOptions, type StepContext, type StepOptions } from "../core/task.ts";
import { observed } from "../core/telemetry.ts";
import { headOf } from "../core/text.ts";
import { toMilliseconds } from "../core/units.ts";
import { digest } from "../store/digest.ts";
import { handled, reportProgress } from "./call/context.ts";
import { withContext } from "./call/input-requests.ts";
import type { Run } from "./call/run.ts";
import { stepOperation } from "./telemetry.ts";

type Own = "extra" | "render" | "consent" | "step" | "sleep" | "taskId" | "prepared";

/** What differs between a plain call and a task. Each is given arguments that have been checked. */
export interface ContextBackend {
  readonly extra: ToolContext["extra"];
  readonly taskId?: string;
  readonly prepared?: unknown;
  /** Where what is rendered now goes. */
  outputBuffer(): ContentBlock[];
  consent(key: string, question: string, options: QuestionOptions, scope: ConsentScope | undefined): Promise<void>;
  step?(name: string, work: (step: StepContext) => unknown, options: StepOptions): Promise<unknown>;
  sleep?(name: string, milliseconds: number): Promise<void>;
}

const PROGRESS_TEXT = 500;

/** The members that a tool's context has beside those of any other. */
export function toolMembers(run: Run, backend: ContextBackend): Pick<ToolContext, Own> {
  return {
    extra: backend.extra,
    taskId: backend.taskId,
    prepared: backend.prepared,

    render(content) {
      const blocks = (Array.isArray(content) ? content : [content]).flatMap((item: unknown) => {
        if (typeof item === "string" || isContent(item)) return toBlocks(item)!;
        throw new TypeError(`ctx.render() takes strings and content, such as text() or image(), not ${preview(item)}.`);
      });
      if (run.ended) return;
      run.noteProgress();
      for (const block of blocks) {
        backend.outputBuffer().push(block);
        if (block.type === "text") reportProgress(run, { message: headOf(block.text, PROGRESS_TEXT) });
      }
    },

    consent(key, message, options) {
      if (typeof key !== "string" || typeof message !== "string")
        throw new TypeError("ctx.consent() takes a key and a message.");
      const scope = options && "keeps" in options ? (options as ConsentScope) : undefined;
      return handled(
        backend.consent(key, scope ? message : withContext("ctx.consent()", message, options), options ?? {}, scope),
      );
    },

    async step(name, work, options = {}): Promise<never> {
      checkStep(name, work, options);
      const begin = (step: StepContext): unknown => {
        if (options.label === undefined) run.noteProgress();
        else reportProgress(run, { message: options.label });
        return observed<unknown>(
          () => stepOperation(run.entry.name, name, step.attempt),
          () => work(step),
        );
      };
      if (backend.step) return backend.step(name, begin, options) as Promise<never>;
      run.checkpoint();
      // A plain call never retries or replays a step, so each one gets a new key, even if its name was used before.
      return begin({ signal: run.signal, idempotencyKey: digest(randomId()), attempt: 1 }) as never;
    },

    async sleep(name, duration) {
      checkName("ctx.sleep()", name);
      const milliseconds = toMilliseconds(`The duration of the sleep "${name}"`, duration);
      await (backend.sleep?.(name, milliseconds) ?? delay(asDelay(milliseconds), undefined, { signal: run.signal }));
    },
  };
}
