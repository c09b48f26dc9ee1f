import { audio, embed, image, tool, z, type Content, type Tool } from "../../index.ts";
import { handleOf } from "../data.ts";
import { loadFile, loadThumbnail, readableImages, type MediaFile } from "../media/download.ts";
import { region } from "../model/values.ts";
import type { Tree } from "../tree.ts";
import { handle, reading } from "./common.ts";

export const THUMBNAIL_SIZE = 600;

/** A file as the embedded resource that it also is. */
export function embedded({ record, bytes, type: mimeType }: MediaFile, part = "file"): Content {
  const uri = `gramps://media/${encodeURIComponent(handleOf(record))}/${part}`;
  const text = bytes.toString();
  const isText = mimeType.startsWith("text/") && Buffer.from(text).equals(bytes);
  return embed(isText ? { uri, mimeType, text } : { uri, mimeType, blob: bytes });
}

export function mediaTools(tree: Tree): Tool[] {
  return [
    tool({
      ...reading,
      name: "get_media_thumbnail",
      title: "View media",
      description: "Look at a picture, or the first page of a PDF, scaled down. To read small writing, give a region.",
      args: {
        handle,
        size: z.int().min(16).max(2000).default(THUMBNAIL_SIZE).describe("The longer side, in pixels"),
        region: region.schema.optional(),
      },
      async execute(args) {
        const { label, bytes, type } = await loadThumbnail(tree, args.handle, args.size, args.region);
        return [image(bytes, type), label];
      },
    }),
    tool({
      ...reading,
      name: "get_media_file",
      title: "Get media file",
      description: "Get the original file of a media object: a picture, a sound or a document.",
      args: { handle },
      async execute(args) {
        const file = await loadFile(tree, args.handle);
        const { label, bytes, type } = file;
        if (readableImages.has(type)) return [image(bytes, type), label];
        return [type.startsWith("audio/") ? audio(bytes, type) : embedded(file), label];
      },
    }),
  ];
}
