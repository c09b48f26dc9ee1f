// The licences of the packages that are compiled into dist/.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** What a package's licence file leaves out. */
const more = {
  "@jsquash/avif": () => "Its WebAssembly is built from libavif and libaom, both under the BSD 2-Clause licence.",
  saxes: () =>
    "That is the licence of sax, from which it was forked. The rest is Copyright (c) Contributors, on the same terms.",
  "jpeg-js": (folder) => /\/\*([^]*?)\*\//.exec(readFileSync(join(folder, "lib/encoder.js"), "utf8"))[1],
};

/** The packages that name a standard licence and do not ship it, each with a file that has that licence's text. */
const standardTexts = { openworkflow: "node_modules/typescript/LICENSE", saxes: "node_modules/which/LICENSE" };

/** The text for the packages that `files` belong to. It throws for one that has no licence file. */
export function noticesFor(files) {
  const folders = files.flatMap((file) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(file)?.[0] ?? []);
  const notices = [...new Set(folders)]
    .toSorted((a, b) => a.localeCompare(b, "en"))
    .map((folder) => {
      const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      const own = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
      const licence = own ? join(folder, own) : standardTexts[name];
      if (!licence) throw new Error(`${name} has no licence file, so it cannot be compiled in.`);
      return [`== ${name} ${version}`, readFileSync(licence, "utf8"), more[name]?.(folder) ?? ""];
    });
  return ["Code from these packages is compiled into this folder.", ...notices.flat()].filter(Boolean).join("\n\n");
}
