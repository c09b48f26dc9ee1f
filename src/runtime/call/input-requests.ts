import { showArguments } from "../../access/consent-form.ts";
import { fitsFairShare } from "../../core/capacity.ts";
import type { Client, Root, Sample, SampleRequest } from "../../core/client.ts";
import { toBlocks, type ContentBlock } from "../../core/content.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import type { Schema } from "../../core/infer.ts";
import { isRecord, getOwn, preview } from "../../core/json.ts";
import { asDelay } from "../../core/limits.ts";
import { checkQuestionOptions, type QuestionOptions } from "../../core/task.ts";
import { explain } from "../../schema/explain.ts";
import { compileForm, type Form } from "../../schema/form.ts";
import { MissingCapability } from "../errors.ts";
import type { InputRequest, SamplingParams } from "./request.ts";
import type { Run } from "./run.ts";

/** A client's form cannot check a refinement, so an honest answer can be wrong. The user gets a few tries. */
export const ATTEMPTS = 3;

/** Puts a question, and gives the answer unchecked. */
export type Put = (question: InputRequest) => Promise<unknown>;

export async function askInput(
  run: Run,
  key: string,
  text: string,
  schema: Schema,
  options?: QuestionOptions,
): Promise<unknown> {
  const { message, form } = toInput(key, text, schema, options);
  if (!showsForms(run.caller.client)) {
    throw new MissingCapability("elicitation", `This client cannot ask the user, and an answer is needed: ${message}`);
  }
  let problem: string | undefined;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const answer = await ask(run, { kind: "input", key, message: withProblem(message, problem), form: form.json });
    const read = await readInput(form, message, answer);
    if (read.problem === undefined) return read.value;
    ({ problem } = read);
  }
  throw new ToolError(`The answer to "${message}" did not fit the form:\n${problem}`, { reason: "invalid" });
}

/** Checks the arguments of `ctx.input`. */
export function toInput(
  key: string,
  message: string,
  schema: Schema,
  options: QuestionOptions | undefined,
): { message: string; form: Form } {
  if (typeof key !== "string" || typeof message !== "string" || schema === undefined) {
    throw new TypeError("ctx.input() takes a key, a message and a form.");
  }
  return { message: withContext("ctx.input()", message, options), form: compileForm(schema) };
}

/** In the message itself, since that is all that a client shows beside a form's fields. */
export function withContext(method: string, message: string, options: QuestionOptions | undefined): string {
  checkQuestionOptions(method, options);
  const context = options?.context;
  if (context === undefined) return message;
  return `${message}\n\n${typeof context === "string" ? context : showArguments(context as object)}`;
}

export function withProblem(message: string, problem: string | undefined): string {
  return problem === undefined ? message : `${message}\n\nThat answer did not fit:\n${problem}`;
}

/** The form's values, or what is wrong with them. Throws if the user gave none. */
export async function readInput(
  form: Form,
  message: string,
  answer: unknown,
): Promise<{ value?: unknown; problem?: string }> {
  const action = getOwn(answer, "action");
  if (action === "decline" || action === "cancel") {
    const reason = action === "decline" ? "declined" : "cancelled";
    throw new ToolError(`The user ${reason} the question: ${message}`, { reason });
  }
  if (action !== "accept") throw malformed("answer", answer);
  const content = getOwn(answer, "content") ?? {};
  const checked = await form.check(content);
  return checked.issues ? { problem: explain(form.json, content, checked.issues) } : { value: checked.value };
}

export async function askSample(
  run: Run,
  key: string,
  request: string | SampleRequest,
  put: Put = (question) => ask(run, question),
): Promise<Sample> {
  if (!run.caller.client.capabilities.sampling) {
    throw new MissingCapability("sampling", "This needs the client's model, and the client does not offer sampling.");
  }
  return readSample(await put({ kind: "sample", key, params: toSamplingParams(request) }));
}

export function readSample(answer: unknown): Sample {
  const content = [getOwn(answer, "content")].flat();
  const { model, stopReason } = isRecord(answer) ? answer : {};
  if (typeof model !== "string" || !content.every(isRecord)) throw malformed("sample", answer);
  return {
    text: content.flatMap(({ type, text }) => (type === "text" && typeof text === "string" ? text : [])).join(""),
    content: content as unknown as ContentBlock[],
    model,
    ...(typeof stopReason === "string" && { stopReason }),
  };
}

export async function askRoots(run: Run, key: string, put: Put = (question) => ask(run, question)): Promise<Root[]> {
  if (!run.caller.client.capabilities.roots) {
    throw new MissingCapability("roots", "This needs the client's open folders, and the client does not offer roots.");
  }
  return readRoots(await put({ kind: "roots", key }));
}

export function readRoots(answer: unknown): Root[] {
  const roots = getOwn(answer, "roots");
  if (Array.isArray(roots) && roots.every((root) => typeof getOwn(root, "uri") === "string")) return roots as Root[];
  throw malformed("list of roots", answer);
}

/** An `elicitation` capability that names no mode means forms. */
export function showsForms({ capabilities: { elicitation } }: Client): boolean {
  return isRecord(elicitation) && ("form" in elicitation || !("url" in elicitation));
}

function toSamplingParams(request: string | SampleRequest): SamplingParams {
  const {
    prompt,
    messages = [],
    maxTokens = 1024,
    ...rest
  } = typeof request === "string" ? { prompt: request } : request;
  const turns = prompt === undefined ? messages : [...messages, { role: "user" as const, content: prompt }];
  if (turns.length === 0) throw new TypeError("ctx.sample() needs a prompt or messages.");
  const written = turns.map(({ role, content }) => {
    const block = toBlocks(content)?.[0];
    if (block?.type === "text" || block?.type === "image" || block?.type === "audio") return { role, content: block };
    throw new TypeError("A message for ctx.sample() must be a string, text(), image() or audio().");
  });
  return { ...rest, messages: written, maxTokens };
}

function malformed(what: string, answer: unknown): ToolError {
  return new ToolError(`The client sent a malformed ${what}: ${preview(answer)}`, { reason: "invalid" });
}

/** Puts one question to the caller, within the limits on how many may be open and for how long. */
export async function ask(run: Run, question: InputRequest): Promise<unknown> {
  const { questions, limits } = run.deps;
  if (run.ended) throw new ToolError("The call has already ended.", { reason: "cancelled" });
  const share = run.deps.shareOf(run.caller);
  const own = share === undefined ? undefined : [...questions].filter((other) => other.share === share).length;
  if (!fitsFairShare(limits.openQuestions, { total: questions.size, own })) {
    const message = own
      ? `This caller already has ${own} questions open, which is its share of the limit. Try again later.`
      : `The server already has ${questions.size} questions open, which is its limit. Try again later.`;
    throw new ToolError(message, { reason: "busy" });
  }
  return run.whileAsking(question.key, async (controller) => {
    const { signal } = controller;
    const expiry = setTimeout(() => {
      const message = `The question expired: it got no answer within ${limits.questionTtl / 1000} s.`;
      controller.abort(new ToolError(message, { reason: "expired" }));
    }, asDelay(limits.questionTtl));
    const open = { share };
    questions.add(open);
    try {
      return await new Promise((resolve, reject) => {
        signal.addEventListener("abort", () => reject(signal.reason));
        run.caller.ask(question, signal).then(resolve, reject);
      });
    } catch (error) {
      if (error instanceof ToolError) throw error;
      throw new ToolError(`The client could not answer: ${messageOf(error)}`, { reason: "unsupported", cause: error });
    } finally {
      clearTimeout(expiry);
      questions.delete(open);
    }
  });
}
