import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "toolwright";

/** A title is also a file name, so it can hold nothing that leads out of the folder. */
export const title = z
  .string()
  .regex(/^[^\\/:*?"<>|.][^\\/:*?"<>|]{0,79}$/)
  .describe("The note's title");

export interface Notebook {
  titles(): Promise<string[]>;
  read(title: string): Promise<string | undefined>;
  write(title: string, text: string): Promise<void>;
  remove(title: string): Promise<void>;
}

/** Markdown notes in a folder, a file each. */
export async function openNotebook(folder: string): Promise<Notebook> {
  await mkdir(folder, { recursive: true });
  const fileOf = (name: string) => join(folder, `${name}.md`);
  const titles = async () =>
    (await readdir(folder)).filter((file) => file.endsWith(".md")).map((file) => file.slice(0, -3));
  return {
    titles,
    // The file system decides, since on some "Plans" and "plans" are one file.
    read: async (name: string) =>
      basename(name) === name && existsSync(fileOf(name)) ? readFile(fileOf(name), "utf8") : undefined,
    write: (name: string, text: string) => writeFile(fileOf(name), text),
    remove: (name: string) => rm(fileOf(name)),
  };
}
