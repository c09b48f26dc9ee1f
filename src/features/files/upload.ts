// `ctx.upload`: what a tool asks for, the wait for the page, and the value that the tool gets.
import { ANONYMOUS, ownerOf, personOf } from "../../access/principal.ts";
import { fitsFairShare } from "../../core/capacity.ts";
import { randomId } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import { checkFields, is, type FieldRule } from "../../core/fields.ts";
import type { Upload } from "../../core/file.ts";
import { expiryAfter } from "../../core/limits.ts";
import { linkTo } from "../../core/public-url.ts";
import { checkName } from "../../core/task.ts";
import { decodeText } from "../../core/text.ts";
import { readSize } from "../../core/units.ts";
import { isLoopback } from "../../mcp/http/endpoint.ts";
import type { UploadRequest } from "../../runtime/call/files.ts";
import { awaitInBrowser, LinkRequired, opensLinks } from "../../runtime/call/links.ts";
import type { Run } from "../../runtime/call/run.ts";
import type { ReadableFile } from "../../runtime/deps.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { Records, type StoredRecord } from "../../store/records.ts";
import { endpointOf, noEndpoint } from "./addresses.ts";
import { readWhole, toStream } from "./bytes.ts";
import { essenceOf } from "./names.ts";
import type { StoredFiles } from "./stored-files.ts";

/** The file that a tool asks for. */
export interface WantedFile {
  /** The tool's key, with `#2` and so on if the call has used that before. */
  readonly key: string;
  readonly message: string;
  readonly accept: readonly string[];
  readonly maxBytes: number;
}

/** What is stored for an upload page, under the id in its link. */
export interface UploadLink extends Omit<WantedFile, "key" | "maxBytes"> {
  /** JSON has no `Infinity`, so no limit is null. */
  readonly maxBytes: number | null;
  /** The id of what the call waits for, under which it finds the file. */
  readonly slot: string;
  readonly tool: string;
  readonly endpoint: string;
  readonly task?: string | undefined;
}

export function uploadLinks({ store }: Runtime): Records {
  return new Records(store, "upload");
}

/** Deletes the link of a task that has ended without its file, as by a cancellation. Returns whether it did. */
export async function dropIfAbandoned(runtime: Runtime, { key, value }: StoredRecord): Promise<boolean> {
  const { task } = JSON.parse(value) as UploadLink;
  const tasks = runtime.extensions.find((extension) => extension.hasTaskEnded !== undefined);
  if (task === undefined || !(await tasks?.hasTaskEnded!(task))) return false;
  await uploadLinks(runtime).delete(key);
  return true;
}

const ACCEPT: FieldRule = [
  'a list of extensions and MIME types, such as [".csv", "image/*"]',
  (value) =>
    is.strings[1](value) && (value as string[]).every((item) => /^(\.[^\s,]+|[\w.+-]+\/(\*|[\w.+-]+))$/.test(item)),
];

/** For each run, how often it has asked under each key. */
const keyCounts = new WeakMap<Run, Map<string, number>>();

/** Checks the arguments of `ctx.upload`. */
export function toWanted(run: Run, { key, message, options = {} }: UploadRequest): WantedFile {
  checkName("ctx.upload()", key);
  if (typeof message !== "string") throw new TypeError("ctx.upload() takes a key and a message.");
  checkFields("ctx.upload()", options, { accept: ACCEPT, maxBytes: is.positiveSize });
  const counts = keyCounts.get(run) ?? new Map<string, number>();
  const count = (counts.get(key) ?? 0) + 1;
  keyCounts.set(run, counts.set(key, count));
  return {
    key: count === 1 ? key : `${key}#${count}`,
    message: run.redacted(message),
    accept: options.accept ?? [],
    maxBytes: Math.min(readSize(options.maxBytes) ?? Infinity, run.deps.limits.fileBytes),
  };
}

/** Says why a file is not of a wanted kind. Returns undefined if it is. */
export function whyNotAccepted(accept: readonly string[], name: string, mimeType: string): string | undefined {
  const type = essenceOf(mimeType);
  const fits = (pattern: string): boolean => {
    if (pattern.startsWith(".")) return name.toLowerCase().endsWith(pattern);
    return pattern.endsWith("/*") ? type.startsWith(pattern.slice(0, -1)) : type === pattern;
  };
  if (accept.length === 0 || accept.some((pattern) => fits(pattern.toLowerCase()))) return undefined;
  return `The file ${name} is not of a kind that is asked for: ${accept.join(", ")}.`;
}

/** Sends the person to an upload page, unless their file is there already, and resolves with the file. */
export async function awaitUpload(
  runtime: Runtime,
  stored: StoredFiles,
  run: Run,
  wanted: WantedFile,
): Promise<ReadableFile> {
  const { principal, taskId: task, client } = run.request;
  const endpoint = endpointOf(runtime, principal);
  if (endpoint === undefined) throw noEndpoint();
  const isTask = run.awaitInBrowser !== undefined;
  // A stranger could make the same call, and would be handed the file. So only this very call may find it.
  const isUnknown = !isTask && ownerOf(principal) === ANONYMOUS && !isLoopback(new URL(endpoint).hostname);
  if (isUnknown && (!opensLinks(client) || runtime.isStateless)) throw cannotTellApart();

  const file = await awaitInBrowser(run, {
    key: wanted.key,
    message: wanted.message,
    ...(isUnknown && { id: randomId() }),
    check: (slot) => stored.inSlot(slot),
    async link(slot, ttl) {
      const { message, accept, maxBytes } = wanted;
      const link = { slot, message, accept, maxBytes, endpoint, task, tool: run.entry.name };
      return linkTo(endpoint, `uploads/${await storeLink(runtime, run, link, ttl)}`);
    },
  }).catch((error: unknown) => {
    throw isUnknown && error instanceof LinkRequired ? cannotTellApart() : error;
  });

  if (!isTask) await stored.keepFor(file.id, Math.max(runtime.limits.fileTtl, runtime.limits.approvalTtl));
  run.afterEnd(async (error) => {
    // A task may yet be replayed, if its process dies before its result is stored.
    if (isTask) await stored.markUsed(file.id);
    else if (isUnknown || !willBeRepeated(run, error)) await stored.release(file.id);
    else await stored.keepFor(file.id, runtime.limits.approvalTtl);
  });
  return stored.open(file);
}

/** Whether a call has ended only for want of a further answer, or because of a restart. It then keeps its uploads. */
function willBeRepeated({ request }: Run, error: unknown): boolean {
  const { reason } = request.cancellation;
  if (reason !== undefined) return reason === "unanswered" || reason === "shutdown";
  return error instanceof ToolError && error.reason === "unsupported";
}

function cannotTellApart(): ToolError {
  const message = "An anonymous caller without a session can upload a file only while the call waits for it";
  return new ToolError(`${message}, which needs a client that opens links (URL elicitation).`, {
    reason: "unsupported",
  });
}

/** Stores an upload page, and returns the id for its link. A call that is made again gets the same one. */
async function storeLink(runtime: Runtime, run: Run, link: UploadLink, ttl: number): Promise<string> {
  const links = uploadLinks(runtime);
  const { principal } = run.request;
  const owner = personOf(principal);
  const own = await links.list({ owner, limit: Number.MAX_SAFE_INTEGER });
  const earlier = own.find(({ value }) => (JSON.parse(value) as UploadLink).slot === link.slot);
  const usage = { total: await links.count(), own: run.deps.shareOf(principal) === undefined ? undefined : own.length };
  if (!earlier && !fitsFairShare(runtime.limits.openQuestions, usage)) {
    let hasDropped = false;
    for (const record of await links.list()) if (await dropIfAbandoned(runtime, record)) hasDropped = true;
    if (hasDropped) return storeLink(runtime, run, link, ttl);
    throw new ToolError("Too many calls wait for an upload already. Try again later.", { reason: "busy" });
  }
  const key = earlier?.key ?? randomId();
  await links.put({ key, owner, value: JSON.stringify(link), expiresAt: expiryAfter(ttl) });
  return key;
}

/** Builds what `ctx.upload` resolves to. Reading it counts as progress, so a large file does not time its call out. */
export function toUpload(run: Run, file: ReadableFile): Upload {
  const { name, mimeType, size } = file;
  async function* read(): AsyncGenerator<Uint8Array> {
    for await (const bytes of file.stream()) {
      run.noteProgress();
      yield bytes;
    }
  }
  const upload: Upload = {
    name,
    mimeType,
    size,
    stream: () => toStream(read()),
    bytes: () => readWhole(upload),
    async text() {
      const bytes = await readWhole(upload);
      try {
        return decodeText(bytes);
      } catch (cause) {
        throw new ToolError(`The file ${name} is not text in UTF-8 or UTF-16. Save it as UTF-8.`, { cause });
      }
    },
  };
  return upload;
}
