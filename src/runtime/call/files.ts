// The part of files that lies on the path of a call. The feature itself is in src/features/files.
import { brand } from "../../core/brand.ts";
import {
  contentOf,
  hasFiles,
  isWholeResult,
  unsavedFileOf,
  type ContentBlock,
  type UnsavedFile,
} from "../../core/content.ts";
import { ToolError } from "../../core/errors.ts";
import type { Upload, UploadOptions } from "../../core/file.ts";
import type { Schema } from "../../core/infer.ts";
import type { StepContext } from "../../core/task.ts";
import type { SavedFiles } from "../deps.ts";
import { maskError } from "../errors.ts";
import { elicit } from "./form-questions.ts";
import type { Run } from "./run.ts";

/** The arguments of `ctx.upload`, unchecked. */
export interface UploadRequest {
  readonly key: string;
  readonly message: string;
  readonly options: UploadOptions | undefined;
}

/** How an upload on this machine asks for its path. A task has its own way, and has steps. */
export interface UploadBackend {
  /** Shows a form that only a person may fill in. */
  readonly input: (key: string, message: string, form: Schema) => Promise<unknown>;
  readonly step?: <Result>(name: string, work: (step: StepContext) => Promise<Result>) => Promise<Result>;
}

/** What the runtime needs from the extension that keeps files. */
export interface FileService extends SavedFiles {
  /** Saves a tool's file, and returns the blocks that take its place in the result. */
  save(run: Run, file: UnsavedFile): Promise<ContentBlock[]>;
  upload(run: Run, request: UploadRequest, backend: UploadBackend): Promise<Upload>;
}

function filesOf({ deps }: Run): FileService {
  const files = deps.files();
  if (files) return files as FileService;
  throw new ToolError('This server keeps no files. Its operator has to pass "files" and "store" to createHandler().');
}

/** Carries out `ctx.upload`. */
export async function requestUpload(run: Run, request: UploadRequest, backend?: UploadBackend): Promise<Upload> {
  const input: UploadBackend["input"] = (key, message, form) => elicit(run, key, message, form, {}, true);
  return filesOf(run).upload(run, request, backend ?? { input });
}

/** Saves the files in what a tool has returned, and gives a copy that has their links instead. */
export async function withSavedFiles(run: Run, returned: unknown): Promise<unknown> {
  if (!hasFiles(returned)) return returned;
  const given = contentOf(returned);
  const content: unknown[] = [];
  for (const item of [given].flat()) {
    const file = unsavedFileOf(item);
    const blocks = file && (await save(run, file));
    content.push(...(blocks?.map((block) => ({ ...block, [brand]: "content" })) ?? [item]));
  }
  if (given === returned) return content;
  if (isWholeResult(returned)) return { ...returned, result: { ...returned.result, content } };
  return { ...(returned as object), content };
}

async function save(run: Run, file: UnsavedFile): Promise<ContentBlock[]> {
  try {
    return await filesOf(run).save(run, file);
  } catch (cause) {
    if (file.failureNote === undefined || run.hasEnded) throw cause;
    const message = maskError(cause, run.entry.subject, run.request.principal, run.deps.log);
    throw new ToolError(`${message}\n${file.failureNote}`, { cause });
  }
}

/** Saves the files in a list of rendered content, and puts their links in their places. */
export async function saveRendered(run: Run, rendered: ContentBlock[]): Promise<void> {
  if (!hasFiles(rendered)) return;
  const saved = (await withSavedFiles(run, rendered)) as ContentBlock[];
  rendered.length = 0;
  for (const block of saved) rendered.push(block);
}

/** Replaces the files that a call has rendered before it failed. They are not saved, as they may be incomplete. */
export function withoutFiles(rendered: readonly ContentBlock[]): ContentBlock[] {
  const note = { type: "text", text: "[A file was left out, because the call failed.]" } as const;
  return rendered.map((block) => (unsavedFileOf(block) ? note : block));
}
