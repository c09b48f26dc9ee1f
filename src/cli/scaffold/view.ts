import { existsSync } from "node:fs";
import { join } from "node:path";
import { literal } from "../../console/source-code.ts";
import { getOwn } from "../../core/json.ts";
import { findScripts, withoutComments } from "../../sources/project/scan.ts";
import { readTextFile } from "../../sources/text-file.ts";
import { readJsonFile, type Files } from "../files.ts";
import { toWords } from "./fields.ts";

export type ViewLibrary = "react" | "preact" | "none";

/** The packages that bundling a view usually takes. */
export const VIEW_PACKAGES = ["esbuild", "preact", "react", "react-dom"];

/** Whether the project at `root` seems to give a tool a view. None of its code is run. */
export function hasViews(root: string): boolean {
  const namesView = (file: string): boolean => /\bview\s*:\s*["'`{]/.test(withoutComments(readTextFile(file)));
  return findScripts(join(root, "tools")).some(namesView);
}

/** Returns the library that the project at `root` depends on. */
export function viewLibraryOf(root: string): ViewLibrary {
  const file = join(root, "package.json");
  const manifest = existsSync(file) ? readJsonFile(file) : {};
  const has = (name: string): boolean =>
    ["dependencies", "devDependencies"].some((section) => getOwn(getOwn(manifest, section), name) !== undefined);
  if (has("preact")) return "preact";
  return has("react-dom") ? "react" : "none";
}

export function viewFileName(name: string, library: ViewLibrary): string {
  return `${name}.view.${library === "none" ? "ts" : "tsx"}`;
}

const IMPORTS = {
  none: [],
  react: ['import { useSyncExternalStore } from "react";', 'import { createRoot } from "react-dom/client";'],
  preact: ['import { render } from "preact";', 'import { useSyncExternalStore } from "preact/compat";'],
};

/** Returns a view that shows the `message` in the data of the tool `name`. */
export function scaffoldView(name: string, library: ViewLibrary): Files {
  const title = toWords(name);
  const component = (mount: string): string => `
function View() {
  const { data, text, error } = useSyncExternalStore(view.subscribe, view.getSnapshot);
  return (
    <main>
      <h3>${title}</h3>
      <p>{error ?? data?.message ?? (text || "Loading…")}</p>
    </main>
  );
}

${mount};
`;
  const bodies = {
    none: `
const heading = document.createElement("h3");
const message = document.createElement("p");
heading.textContent = ${literal(title)};
root.append(heading, message);

view.subscribe(({ data, text, error }) => {
  message.textContent = error ?? data?.message ?? (text || "Loading…");
});
`,
    react: component("createRoot(root).render(<View />)"),
    preact: component("render(<View />, root)"),
  };
  const head = [
    ...(library === "preact" ? ["/** @jsxImportSource preact */"] : []),
    ...IMPORTS[library],
    'import { connect } from "toolwright/view";',
    `import type tool from "./${name}.ts";`,
    "",
    "const view = connect<typeof tool>();",
    'const root = document.getElementById("root")!;',
  ];
  return { [`tools/${viewFileName(name, library)}`]: `${head.join("\n")}\n${bodies[library]}` };
}
