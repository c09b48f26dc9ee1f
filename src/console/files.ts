// The files that pass between the page and tools: those of `file()`, and those that are chosen for `ctx.upload()`.
import { createWriteStream, mkdtempSync, rmSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Principal } from "../access/principal.ts";
import { SetupError } from "../core/errors.ts";
import { inSizeUnits, toFileName } from "../features/files/names.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import type { StoredCall } from "../features/tasks/stored-call.ts";
import type { ReadableFile } from "../runtime/deps.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { CallHistory } from "./call-history.ts";

/** Every path of a chosen file starts with this. */
export const CHOSEN_FILES: string = join(tmpdir(), "toolwright-console-");

/** Opens the file at the query's `uri`, as the caller of the `call` or the `task` that it names. */
export async function openFile(
  query: URLSearchParams,
  runtime: Runtime,
  history: CallHistory,
): Promise<ReadableFile | undefined> {
  const caller = history.get(Number(query.get("call")))?.principal ?? (await callerOfTask(query.get("task"), runtime));
  return caller && runtime.deps.files()?.open(query.get("uri") ?? "", caller);
}

async function callerOfTask(id: string | null, runtime: Runtime): Promise<Principal | undefined> {
  const { queue } = tasksOf(runtime);
  const task = id === null ? undefined : await queue.get(id);
  if (!task) return undefined;
  const { remote, userId } = (await queue.input(task)) as StoredCall;
  return { remote, user: userId === undefined ? undefined : { id: userId } };
}

let root: string | undefined;

/** A browser does not tell a file's path, so the file is copied here until the process ends. Returns the copy's path. */
export async function keepChosenFile(name: string, body: AsyncIterable<Buffer>, maxBytes: number): Promise<string> {
  if (root === undefined) {
    const created = mkdtempSync(CHOSEN_FILES);
    process.once("exit", () => rmSync(created, { recursive: true, force: true }));
    root = created;
  }
  const folder = await mkdtemp(join(root, "file-"));
  const path = join(folder, toFileName(name));
  async function* withinLimit(): AsyncGenerator<Buffer> {
    let size = 0;
    for await (const part of body) {
      size += part.length;
      if (size > maxBytes) throw new SetupError(`The file has more than ${inSizeUnits(maxBytes)}, which is the limit.`);
      yield part;
    }
  }
  try {
    await pipeline(withinLimit, createWriteStream(path));
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    throw error;
  }
  return path;
}
