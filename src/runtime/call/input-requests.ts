import { asDelay } from "../../core/async.ts";
import { toBlocks, type ContentBlock } from "../../core/content.ts";
import type { Client, Root, Sample, SampleRequest } from "../../core/context.ts";
import { MissingCapability, ToolError } from "../../core/errors.ts";
import { getOwn, isRecord, preview } from "../../core/json.ts";
import type { InputRequest, SamplingParams } from "./request.ts";
import type { Run } from "./run.ts";

/** A client's form cannot check a refinement, so an honest answer can be wrong. The user gets a few tries. */
export const MAX_FORM_ATTEMPTS = 3;

/** Sends an input request, and resolves with the answer, unchecked. */
export type SendInput = (input: InputRequest) => Promise<unknown>;

export function withProblem(message: string, problem: string | undefined): string {
  return problem === undefined ? message : `${message}\n\nThat answer did not fit:\n${problem}`;
}

export async function requestSample(
  run: Run,
  key: string,
  request: string | SampleRequest,
  send: SendInput = (input) => requestInput(run, input),
): Promise<Sample> {
  if (!run.request.client.capabilities.sampling) {
    throw new MissingCapability("sampling", "This needs the client's model, and the client does not offer sampling.");
  }
  return readSample(await send({ kind: "sample", key, params: toSamplingParams(request) }));
}

export function readSample(answer: unknown): Sample {
  const content = [getOwn(answer, "content")].flat();
  const { model, stopReason } = isRecord(answer) ? answer : {};
  if (typeof model !== "string" || !content.every(isRecord)) throw malformed("sample", answer);
  const texts = content.filter(({ type, text }) => type === "text" && typeof text === "string");
  return {
    text: texts.map(({ text }) => text).join(""),
    content: content as unknown as ContentBlock[],
    model,
    ...(typeof stopReason === "string" && { stopReason }),
  };
}

export async function requestRoots(
  run: Run,
  key: string,
  send: SendInput = (input) => requestInput(run, input),
): Promise<Root[]> {
  if (!run.request.client.capabilities.roots) {
    throw new MissingCapability("roots", "This needs the client's open folders, and the client does not offer roots.");
  }
  return readRoots(await send({ kind: "roots", key }));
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

export function malformed(what: string, answer: unknown): ToolError {
  return new ToolError(`The client sent a malformed ${what}: ${preview(answer)}`, { reason: "invalid" });
}

/** Sends one input request to the caller, within the limits on how many may be open and for how long. */
export async function requestInput(run: Run, input: InputRequest): Promise<unknown> {
  const { openInputs, limits } = run.deps;
  run.throwIfEnded();
  const share = run.deps.shareOf(run.request.principal);
  if (!openInputs.hasRoom(share)) {
    const own = share === undefined ? 0 : openInputs.countOf(share);
    const message = own
      ? `This caller already has ${own} questions open, which is its share of the limit. Try again later.`
      : `The server already has ${openInputs.countOf(undefined)} questions open, which is its limit. Try again later.`;
    throw new ToolError(message, { reason: "busy" });
  }

  if (run.isAsking(input.key))
    throw new TypeError(`Two open questions have the key "${input.key}". Give each its own.`);
  const controller = new AbortController();
  const expiry = setTimeout(() => {
    const message = `The question expired: it got no answer within ${limits.questionTtl / 1000} s.`;
    controller.abort(new ToolError(message, { reason: "expired" }));
  }, asDelay(limits.questionTtl));
  openInputs.add(share);
  return run.ask(input, controller).finally(() => {
    clearTimeout(expiry);
    openInputs.remove(share);
  });
}
