import type { Backend, WholeTree } from "../backend.ts";
import { MemoryTree, type LoadedTree } from "../file/memory-tree.ts";
import type { Settings } from "../settings.ts";

/** The invented family, which is read as a file would be. */
export function demoBackend(settings: Settings): Backend {
  let tree: WholeTree | undefined;
  return { open: () => (tree ??= new MemoryTree(loadDemo(), settings)) };
}

async function loadDemo(): Promise<LoadedTree> {
  const [{ demoXml, LETTER }, { readXml }] = await Promise.all([import("./family.ts"), import("../file/xml.ts")]);
  return {
    contents: await readXml(Buffer.from(demoXml()), "The demo"),
    name: "The Quillfeathers",
    origin: "Demo: its people, places and sources are invented.",
    readMedia: () => Promise.resolve(Buffer.from(LETTER)),
  };
}
