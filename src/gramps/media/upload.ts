import { createHash } from "node:crypto";
import { ToolError } from "../../index.ts";
import { UnknownOutcome } from "../api/api.ts";
import { handleOf, idOf, type Data } from "../data.ts";
import { writeFields } from "../model/fields.ts";
import { kindOf } from "../model/kinds.ts";
import type { Tree } from "../tree.ts";
import type { Change } from "../write/changes.ts";
import { describingUpload } from "../write/undo.ts";
import type { Writer } from "../write/writer.ts";
import { readGivenFile } from "./files.ts";

/** Uploads a file and describes it. The API takes these as two writes, so the first is taken back if the second fails. */
export async function upload(tree: Tree, args: Data, signal: AbortSignal): Promise<string> {
  const { api, writer } = tree;
  const kind = kindOf("media");
  const file = await readGivenFile(tree.settings.media, args);

  return writer.enqueue("editor", async () => {
    const dryRun = writer.draft();
    await dryRun.create(kind.name, args);
    await dryRun.finish();
    const checksum = createHash("md5").update(file.bytes).digest("hex");
    const [duplicate] = await api.selectAmong(kind.plural, ["handle"], "checksum", [checksum]);
    if (duplicate) {
      throw new ToolError(
        `This file is in the tree already: ${await dryRun.view.label(kind.name, handleOf(duplicate))}.`,
      );
    }

    signal.throwIfAborted();
    const added = await writer.addFile(file);
    const number = await writer.numberOf([added]);
    try {
      const draft = writer.draft();
      const { stored } = await draft.target(kind, added.handle);
      await writeFields(kind.fields, args, stored, draft);
      const saved = await writer.save(draft, describingUpload(number));
      const final = saved.find(({ handle }) => handle === added.handle) ?? added;
      const others = saved.filter((change) => change !== final);
      return await writer.reportSaved(draft, [...others, { ...final, old: undefined }]);
    } catch (error) {
      if (!(error instanceof ToolError)) throw error;
      const isKnown = !(error instanceof UnknownOutcome);
      if (isKnown && (await rollBackUpload(writer, added)))
        throw new ToolError(`${error.message} The upload was taken back.`);
      // An undo must not reach past the upload, to the change before.
      if (isKnown) writer.undoable.push(number);
      throw new ToolError(`${error.message} The file itself is in the tree as ${idOf(added.now!)}.`);
    }
  });
}

/** Deletes an uploaded file's record again. Returns whether that succeeded. */
async function rollBackUpload(writer: Writer, { kind, handle }: Change): Promise<boolean> {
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
