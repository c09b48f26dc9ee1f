import { folderWith } from "../support/process.ts";

/** The files of a project with a task tool and a guarded tool, which both answer with `word`. */
export function filesOf(word, config = "", folder = ".") {
  const tool = (fields) => `import { tool } from "toolwright";
    export default tool({ description: "Says a word.", ${fields}, execute: () => "${word}" });`;
  return {
    [`${folder}/toolwright.config.ts`]: `import { defineApp } from "toolwright"; export default defineApp({ ${config} });`,
    [`${folder}/tools/sync.ts`]: tool("task: true"),
    [`${folder}/tools/drop.ts`]: tool("consent: true"),
  };
}

export const named = (name, word = name) => folderWith(filesOf(word, `name: "${name}"`));
