import { asDelay, type Timer } from "../../core/async.ts";
import { Cancellation } from "../../core/cancellation.ts";
import type { ContentBlock, ToolResult } from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import { isFileLink } from "../../core/file.ts";
import { getOwn, isRecord } from "../../core/json.ts";
import { stringifyExact, toNumeral } from "../../core/numerals.ts";
import { shorten } from "../../core/text.ts";
import { classifyFailure } from "../../runtime/call/audit.ts";
import { innerOutcome, textOf } from "../../runtime/call/inner-call.ts";
import type { ToolOutcome } from "../../runtime/call/request.ts";
import type { Run } from "../../runtime/call/run.ts";
import { maskError } from "../../runtime/errors.ts";
import type { ScriptRequest } from "../../sandbox/protocol.ts";
import { parseJson } from "../../schema/values.ts";

const MAX_SHOWN_ARGUMENTS = 120;

const STATES = {
  pending: "was cancelled, and may have had an effect",
  done: "ran",
  failed: "failed, and may have had an effect",
  refused: "was refused",
};

/** What a script gets for one call: the JSON of a value, or the message of an error to throw. */
export interface Reply {
  readonly ok: boolean;
  readonly text: string;
}

/** The tool calls of one script, and its clock, which stands still while a call waits for a person. */
export class ScriptCalls {
  readonly #run: Run;
  readonly #stop: (reason: string) => void;
  readonly #made: { readonly label: string; state: keyof typeof STATES }[] = [];
  /** The blocks of each file that a call has made, by its URI. */
  readonly #files = new Map<string, ContentBlock[]>();
  readonly #cancellation = new Cancellation();
  #timeLeft: number;
  #clockStartedAt = 0;
  #timer: Timer | undefined;
  #openInputs = 0;

  /** `stop` ends the script for a reason that it must not be able to catch. */
  constructor(run: Run, stop: (reason: string) => void) {
    this.#run = run;
    this.#stop = stop;
    this.#timeLeft = run.deps.limits.codeTimeout;
    this.#startClock();
    run.innerCalls.onCancel((reason) => this.#cancellation.cancel(reason));
  }

  /** Whether a call was still in progress when the script ended. */
  get hasPending(): boolean {
    return this.#made.some(({ state }) => state === "pending");
  }

  /** Makes the call that a script has asked for. It never rejects. */
  async call({ url: name, options }: ScriptRequest): Promise<Reply> {
    const { codeCalls } = this.#run.deps.limits;
    if (this.#made.length >= codeCalls)
      return this.#halt(`The script was stopped at its limit of ${codeCalls} tool calls.`);
    const args = parseJson(String(getOwn(parseJson(options), "body")));
    if (!isRecord(args)) return { ok: false, text: `${name} takes one object of arguments.` };
    const label = `${shorten(name, MAX_SHOWN_ARGUMENTS)}(${shorten(stringifyExact(args), MAX_SHOWN_ARGUMENTS)})`;
    const made = { label, state: "pending" as keyof typeof STATES };
    this.#made.push(made);

    let outcome: ToolOutcome;
    try {
      const onInput = (answer: Promise<unknown>): void => this.#pauseFor(answer);
      outcome = await innerOutcome(this.#run, name, args, { cancellation: this.#cancellation, onInput });
    } catch (error) {
      made.state = error instanceof ToolError ? "refused" : "failed";
      return { ok: false, text: maskError(error, name, this.#run.request.principal, this.#run.deps.log) };
    }
    const { result, error } = outcome;
    for (const [index, block] of result.content.entries()) {
      // A file's link follows the text that gives its address.
      if (isFileLink(block)) this.#files.set(block.uri, result.content.slice(Math.max(0, index - 1), index + 1));
    }
    if (!result.isError) {
      made.state = "done";
      return { ok: true, text: JSON.stringify(valueOf(outcome)) };
    }
    made.state = error !== undefined && classifyFailure(error).event === "refusal" ? "refused" : "failed";
    // A script must not go on as if the person had said no, when nobody could be asked.
    if (error instanceof ToolError && error.reason === "unsupported")
      return this.#halt(`The script was stopped. ${textOf(result)}`);
    return { ok: false, text: `${name} failed: ${textOf(result)}` };
  }

  /** Stops the clock, and cancels the calls that are in progress. The script is their client, so their tasks end too. */
  end(): void {
    clearTimeout(this.#timer);
    this.#cancellation.cancel("client-cancelled");
  }

  /** Returns the files that the calls have made, and that the script's result does not link to. They are the user's. */
  filesMissingFrom({ content }: ToolResult): ContentBlock[] {
    const linked = new Set(content.filter(isFileLink).map(({ uri }) => uri));
    return [...this.#files].filter(([uri]) => !linked.has(uri)).flatMap(([, blocks]) => blocks);
  }

  /** Says what became of each call. */
  describe(): string {
    if (this.#made.length === 0) return "No tool was called.";
    const lines = this.#made.map(({ label, state }, index) => `${index + 1}. ${label} ${STATES[state]}`);
    const hasRun = this.#made.some(({ state }) => state === "done");
    const advice = hasRun
      ? ["What ran is not undone. Leave those calls out of the next script, so that nothing runs twice."]
      : [];
    return ["The script's calls:", ...lines, ...advice].join("\n");
  }

  #halt(reason: string): Reply {
    this.#stop(reason);
    return { ok: false, text: reason };
  }

  #startClock(): void {
    const reason = `The script timed out after ${this.#run.deps.limits.codeTimeout / 1000} s.`;
    this.#clockStartedAt = performance.now();
    this.#timer = setTimeout(() => this.#stop(reason), asDelay(this.#timeLeft));
  }

  #pauseFor(answer: Promise<unknown>): void {
    if (this.#openInputs === 0) {
      clearTimeout(this.#timer);
      this.#timeLeft -= performance.now() - this.#clockStartedAt;
    }
    this.#openInputs++;
    const resume = (): void => {
      this.#openInputs--;
      if (this.#openInputs === 0 && !this.#cancellation.reason) this.#startClock();
    };
    answer.then(resume, resume);
  }
}

/** Returns what a call gives a script: the tool's data, its number or boolean, its text, or else all of its content. */
function valueOf({ result, returned }: ToolOutcome): unknown {
  if (result.structuredContent !== undefined) return result.structuredContent;
  if (typeof returned === "number" || typeof returned === "boolean") return returned;
  if (typeof returned === "bigint") return toNumeral(String(returned));
  if (result.content.length === 0) return null;
  return result.content.every(({ type }) => type === "text") ? textOf(result) : { content: result.content };
}
