// The files of a tree's media. A tree's paths can point anywhere, so only its package and a folder that the user named are read.
import { readFile } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { ToolError } from "../../index.ts";
import { asText, idOf, type Data } from "../data.ts";
import { findInFolder, tooLarge } from "../media/files.ts";
import type { MediaSettings } from "../settings.ts";
import { readMember } from "./package.ts";

export interface MediaSource {
  readonly settings: MediaSettings;
  /** The folder that Gramps takes relative paths to start from. */
  readonly mediaPath: string;
  /** The package that the tree is in, if it is in one. */
  readonly archive?: { readonly path: string; readonly maxBytes: number };
}

export async function readMedia(
  { settings, mediaPath, archive }: MediaSource,
  media: Data,
  maxBytes: number,
): Promise<Buffer> {
  const path = asText(media["path"]);
  const checkSize = (size: number): void => {
    if (size > maxBytes)
      throw tooLarge(
        settings,
        maxBytes > settings.maxBytes ? "A thumbnail takes ten times that." : "A thumbnail may do.",
      );
  };
  const packed = archive && (await readMember(archive.path, path, { packageBytes: archive.maxBytes, checkSize }));
  if (packed) return packed;
  if (!settings.dir) {
    const where = archive ? "is not in the package" : "is not a part of the tree";
    throw new ToolError(
      `The file of ${idOf(media)} ${where}. To show it, set GRAMPS_MEDIA_DIR to the folder that holds it.`,
    );
  }
  // The named folder may be Gramps' base path itself, a copy of it, or a folder around it.
  for (const name of isAbsolute(mediaPath) && !isAbsolute(path) ? [join(mediaPath, path), path] : [path]) {
    const file = await findInFolder(settings.dir, name);
    if (!file) continue;
    checkSize(file.size);
    return readFile(file.path);
  }
  throw new ToolError(`The file of ${idOf(media)} is not in the folder that GRAMPS_MEDIA_DIR names.`);
}
