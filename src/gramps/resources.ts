import { resource, type Resource } from "../index.ts";
import { inputGuide } from "./guide.ts";
import { loadFile, loadThumbnail } from "./media/download.ts";
import { treeStats, types } from "./read/overview.ts";
import { embedded, THUMBNAIL_SIZE } from "./tools/media.ts";
import type { Tree } from "./tree.ts";

export function resourcesOf(tree: Tree): Resource[] {
  return [
    resource({
      name: "input-guide",
      uri: "gramps://input-guide",
      description: "How to write names, dates, references and lists",
      mimeType: "text/markdown",
      execute: inputGuide,
    }),
    resource({
      name: "types",
      uri: "gramps://types",
      description: "The types that events, places, names and so on may have in this tree",
      mimeType: "text/plain",
      execute: () => types(tree.api),
    }),
    resource({
      name: "metadata",
      uri: "gramps://metadata",
      description: "The tree's name, size and home person, and the server's version",
      mimeType: "text/plain",
      execute: () => treeStats(tree.reader()),
    }),
    resource({
      name: "media-file",
      uri: "gramps://media/{handle}/file",
      description: "The original file of a media object, by its Gramps ID or handle",
      execute: async ({ handle }) => embedded(await loadFile(tree, handle)),
    }),
    resource({
      name: "media-thumbnail",
      uri: "gramps://media/{handle}/thumbnail",
      description: "A small picture of a media object, by its Gramps ID or handle",
      execute: async ({ handle }) => embedded(await loadThumbnail(tree, handle, THUMBNAIL_SIZE), "thumbnail"),
    }),
  ];
}
