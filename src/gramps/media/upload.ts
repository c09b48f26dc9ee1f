import { createHash } from "node:crypto";
import { readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { ToolError, z } from "../../index.ts";
import { UnknownOutcome } from "../api/api.ts";
import { handleOf, idOf, type Data } from "../data.ts";
import { writeFields } from "../model/form.ts";
import { kindOf } from "../model/kinds.ts";
import type { MediaOptions } from "../settings.ts";
import type { Tree } from "../tree.ts";
import type { Change } from "../write/changes.ts";
import { describingUpload } from "../write/undo.ts";
import type { Writer } from "../write/writer.ts";
import { checkType, sniff, tooLarge } from "./policy.ts";

/** What `create_media` takes beside the fields of the record. */
export const uploadArguments = {
  data: z.string().optional().describe("The file's content, in base64"),
  filename: z.string().optional().describe("Instead of data: a file in the server's upload folder"),
  mime_type: z.string().optional().describe("Needed unless it is a common picture, a sound or a PDF"),
};

type Upload = z.infer<z.ZodObject<typeof uploadArguments>>;

/** Uploads a file and describes it. The API takes these as two writes, so the first is taken back if the second fails. */
export async function upload(tree: Tree, args: Data, signal: AbortSignal): Promise<string> {
  const { api, writer } = tree;
  const kind = kindOf("media");
  const file = await readUpload(tree.settings.media, args as Upload);

  return writer.inTurn(async () => {
    await writer.requireRole("editor");
    const rehearsal = writer.draft();
    await rehearsal.create(kind.name, args);
    await rehearsal.finish();
    const checksum = createHash("md5").update(file.bytes).digest("hex");
    const [twin] = await api.selectAmong(kind.plural, ["handle"], "checksum", [checksum]);
    if (twin)
      throw new ToolError(
        `This file is in the tree already: ${await rehearsal.view.label(kind.name, handleOf(twin))}.`,
      );

    signal.throwIfAborted();
    const [added] = (await writer.send({ path: "/media/", file })) as [Change];
    try {
      const number = await writer.numberOf([added]);
      const draft = writer.draft();
      await writeFields(kind.fields, args, await draft.target(kind, added.handle), draft);
      const saved = await writer.save(draft, describingUpload(number));
      const final = saved.find(({ handle }) => handle === added.handle) ?? added;
      return await writer.answer(draft, [...saved.filter((change) => change !== final), { ...final, old: undefined }]);
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      const isGone = !(error instanceof UnknownOutcome) && (await takeBack(writer, added));
      const outcome = isGone ? "The upload was taken back." : `The file itself is in the tree as ${idOf(added.now!)}.`;
      throw new ToolError(`${error.message} ${outcome}`);
    }
  });
}

/** Says whether it could. */
async function takeBack(writer: Writer, { kind, handle }: Change): Promise<boolean> {
  try {
    const draft = writer.draft();
    await draft.target(kind, handle);
    draft.put(kind, handle, undefined);
    await writer.save(draft, "take back an upload");
    return true;
  } catch {
    return false;
  }
}

async function readUpload(media: Required<MediaOptions>, given: Upload): Promise<{ bytes: Buffer; type: string }> {
  const { data, filename, mime_type: stated } = given;
  if (!data === !filename) throw new ToolError("Give the file as either data or filename.");
  const [, typeInUrl, base64 = ""] = /^(?:data:([^;,]+);base64,)?(.*)$/s.exec(data ?? "") ?? [];
  if (/[^\w\s+/=-]/.test(base64)) throw new ToolError("data has to be base64.");

  const bytes = filename ? await readFromFolder(media, filename) : Buffer.from(base64, "base64");
  if (bytes.length === 0) throw new ToolError("The file is empty.");
  if (bytes.length > media.maxBytes) throw tooLarge(media);
  const claimed = (stated || typeInUrl || (/\.txt$/i.test(filename ?? "") ? "text/plain" : "")).toLowerCase();
  const type = sniff(bytes) ?? claimed;
  if (!/^[\w-]+\/[\w.+-]+$/.test(type)) throw new ToolError("Give the file's mime_type, such as text/plain.");
  if (!sniff(bytes) && /^(?:image\/(?:jpe?g|png|gif|webp)|application\/pdf)$/.test(type)) {
    throw new ToolError(`The file's content is not ${type}.`);
  }
  checkType(media, type);
  return { bytes, type };
}

/** A model names the file, so it has to lie in the one folder that the user has set aside, links followed. */
async function readFromFolder(media: Required<MediaOptions>, filename: string): Promise<Buffer> {
  const { uploadFolder } = media;
  if (!uploadFolder) throw new ToolError("Uploading by name needs GRAMPS_MEDIA_UPLOAD_DIR to be set. Or give data.");
  const missing = new ToolError(`There is no file "${filename}" in the upload folder.`);
  const [folder, path] = await Promise.all([realpath(uploadFolder), realpath(resolve(uploadFolder, filename))]).catch(
    () => {
      throw missing;
    },
  );
  const inside = relative(folder, path);
  const stats = await stat(path);
  if (inside.split(sep)[0] === ".." || isAbsolute(inside) || !stats.isFile()) throw missing;
  if (stats.size > media.maxBytes) throw tooLarge(media);
  return readFile(path);
}
