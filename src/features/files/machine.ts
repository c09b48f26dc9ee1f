// Files for the callers on this machine. This and local-files.ts are the only parts of the folder that need Node.
import { existsSync, mkdtempSync } from "node:fs";
import { open, rm, stat } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { messageOf, ToolError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { ReadableFile } from "../../runtime/deps.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { stateFolder } from "../../store/drivers/location.ts";
import { LocalFiles, streamOf } from "./local-files.ts";
import { inSizeUnits, toFileName, typeOfName, UNKNOWN_TYPE } from "./names.ts";
import { FileTooLarge } from "./room.ts";
import { Files, type Machine } from "./service.ts";
import { whyNotAccepted, type WantedFile } from "./upload.ts";

/** If `isEphemeral`, a local caller's files go into a temporary folder, which is removed when the runtime closes. */
export function createFilesOnMachine(runtime: Runtime, isEphemeral: boolean): Files {
  return new Files(runtime, createMachine(runtime, isEphemeral));
}

function createMachine({ catalog, limits, store }: Runtime, isEphemeral: boolean): Machine {
  const temporary = isEphemeral ? mkdtempSync(join(tmpdir(), "toolwright-")) : undefined;
  const hasTask = async (id: string): Promise<boolean> =>
    store.mayHaveData && (await store.query("SELECT 1 FROM toolwright_tasks WHERE id = ?", id)).length > 0;
  const local = new LocalFiles(join(temporary ?? stateFolder(catalog), "files"), limits, hasTask);
  return {
    base64: {
      encode: ({ buffer, byteOffset, length }) => Buffer.from(buffer, byteOffset, length).toString("base64"),
      decode: (text) => Buffer.from(text, "base64"),
    },
    write: (file, parts) => local.write(file, parts),
    open: (id, uri, owner) => local.open(id, uri, owner),
    async askForPath(wanted, input) {
      const answer = await input(wanted.key, wanted.message, { path: pathField(wanted) });
      return toPath((answer as { path: string }).path);
    },
    openChosen,
    async close() {
      if (temporary !== undefined) await rm(temporary, { recursive: true, force: true });
    },
  };
}

/** The field refuses a path that will not do, so that the person is told why and is asked again. */
function pathField(wanted: WantedFile): z.ZodType {
  const { accept, maxBytes } = wanted;
  const kind = accept.length > 0 ? ` (${accept.join(", ")})` : "";
  const size = Number.isFinite(maxBytes) ? `, of up to ${inSizeUnits(maxBytes)}` : "";
  return z
    .string()
    .superRefine(async (typed, context) => {
      try {
        await openChosen(toPath(typed), wanted);
      } catch (error) {
        context.addIssue({ code: "custom", message: messageOf(error) });
      }
    })
    .meta({ title: "File", description: `The path of a file on this computer${kind}${size}` });
}

/** Reads a path as people give one: typed, copied with its quotes, or dragged into a terminal. */
function toPath(typed: string): string {
  const bare = typed.trim().replace(/^(["'])(.*)\1$/s, "$2");
  if (bare.startsWith("file://")) return fileURLToPath(bare);
  const readings = [typed, bare, bare.replace(/\\(.)/gs, "$1")];
  const paths = readings.map((text) => resolve(text.replace(/^~(?=[/\\])/, () => homedir())));
  return paths.find((path) => existsSync(path)) ?? paths[1]!;
}

const REASONS: Readonly<Record<string, string>> = { ENOENT: "there is no such file", EACCES: "permission is denied" };

async function openChosen(path: string, { accept, maxBytes }: WantedFile): Promise<ReadableFile> {
  const refuse = (reason: string): never => {
    throw new ToolError(`Cannot read ${path}: ${reason}.`, { reason: "invalid" });
  };
  const explain = (error: unknown): never => refuse(REASONS[String(getOwn(error, "code"))] ?? messageOf(error));
  const found = await stat(path).catch(explain);
  // A pipe or a device could block for good, or never end.
  if (!found.isFile()) refuse(found.isDirectory() ? "it is a folder" : "it is not an ordinary file");
  await (await open(path).catch(explain)).close();
  const name = toFileName(basename(path));
  const mimeType = typeOfName(name) ?? UNKNOWN_TYPE;
  const problem = whyNotAccepted(accept, name, mimeType);
  if (problem !== undefined) throw new ToolError(problem, { reason: "invalid" });
  if (found.size > maxBytes) throw new FileTooLarge(name, maxBytes);
  return { name, mimeType, size: found.size, stream: () => streamOf(path, found) };
}
