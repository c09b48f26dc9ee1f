// The licences of the packages that are compiled into dist/.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** What a package's licence file leaves out. */
const more = {
  "@jsquash/avif": () => "Its WebAssembly is built from libavif and libaom, both under the BSD 2-Clause licence.",
  "@modelcontextprotocol/client": () =>
    `It carries its own copy of Ajv and of Ajv's dependencies, which are listed here too.\n\n${carried("content-type")}`,
  "@photostructure/sqlite": () =>
    "Its binaries hold SQLite, which is in the public domain, and code that is Copyright Node.js contributors, on the " +
    `same terms as above.\n\n${carried("node-addon-api")}`,
  saxes: () =>
    "That is the licence of sax, from which it was forked. The rest is Copyright (c) Contributors, on the same terms.",
  "jpeg-js": (folder) => /\/\*([^]*?)\*\//.exec(readFileSync(join(folder, "lib/encoder.js"), "utf8"))[1],
  zx: (folder) => readFileSync(join(folder, "build/3rd-party-licenses"), "utf8"),
};

/** The packages that name a standard licence and do not ship it, each with a file that has that licence's text. */
const standardTexts = { openworkflow: "node_modules/typescript/LICENSE", saxes: "node_modules/which/LICENSE" };

function licenceIn(folder) {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return file && join(folder, file);
}

/** The licence of a library that a package has itself compiled in. */
function carried(name) {
  return `It carries ${name}, under this licence:\n\n${readFileSync(licenceIn(join("node_modules", name)), "utf8")}`;
}

/** The text for the packages that `files` belong to. It throws for one that has no licence file. */
export function noticesFor(files) {
  const folders = files.flatMap((file) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(file)?.[0] ?? []);
  const notices = [...new Set(folders)]
    .toSorted((a, b) => a.localeCompare(b, "en"))
    .map((folder) => {
      const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      const licence = licenceIn(folder) ?? standardTexts[name];
      if (!licence) throw new Error(`${name} has no licence file, so it cannot be compiled in.`);
      return [`== ${name} ${version}`, readFileSync(licence, "utf8"), more[name]?.(folder) ?? ""];
    });
  return ["Code from these packages is compiled into this folder.", ...notices.flat()].filter(Boolean).join("\n\n");
}
