// Bundles `toolwright/web`, and the root entry for hosts other than Node. Any bundler can take these files with no
// settings: they require nothing, and only the PostgreSQL driver imports `node:` modules.
import { resolve } from "node:path";
import { build } from "rolldown";
import { oauthLibraryHost } from "./oauth-library.js";

const POSTGRES = resolve("src/store/drivers/postgres.ts");
const NO_POSTGRES = "\0no-postgres";

/** The driver is imported as `#postgres`, which package.json resolves to a refusal unless the host has Node's modules. */
const postgresByHost = {
  name: "postgres-by-host",
  resolveId(id, importer) {
    if (id === "no-postgres") return NO_POSTGRES;
    return importer && id.endsWith("/drivers/postgres.ts") ? { id: "#postgres", external: true } : null;
  },
  load(id) {
    if (id !== NO_POSTGRES) return null;
    const message =
      "this bundle was made for a host without Node's modules, so it has no PostgreSQL driver. Bundle it with --platform=node";
    return `export function openPostgres() { throw new Error(${JSON.stringify(message)}); }`;
  },
};

/** `src/schema/patterns` spells every class of characters out as ranges, so RE2JS never reads its tables of `\p` names. */
const withoutUnicodeTables = {
  name: "without-unicode-tables",
  transform: {
    filter: { id: /node_modules[\\/]re2js[\\/]/ },
    handler: (code) => code.replace(/^\t+\w+: \(\) => new UnicodeRangeTable\(.*$/gm, ""),
  },
};

/** A bundler keeps every method of a class, and all that those use. These are the methods that Toolwright never calls. */
const withoutUnusedMethods = [
  withoutMethods("re2js", (owner, name) => {
    if (owner === "RE2JS") return !["constructor", "compile", "test"].includes(name);
    // These print a compiled pattern for debugging, with a table of all printable characters.
    if (/^(Regexp|Inst|Prog|Utils|Unicode|UnicodeTables)$/.test(owner))
      return /^(toString|appendTo|escapeRunes?|isPrint|Print)$/.test(name);
    return owner === "RE2" && /^(find|replace|allMatches|pad|matchWithGroup|matchMachineInput|initTest)/.test(name);
  }),
  withoutMethods("lru-cache", (_, name) => /^(fetch|forceFetch|dump|load|info|unsafeExposeInternals)$/.test(name)),
];

/** Removes methods from a library's top-level classes, and then the private methods that only those called. */
function withoutMethods(library, isUnused) {
  function handler(code) {
    const isUncalled = (name) => code.match(new RegExp(`#${name.replaceAll("$", "\\$")}(?![\\w$])`, "g")).length === 1;
    const unused = this.parse(code)
      .body.flatMap(({ declarations = [] }) => declarations)
      .filter(({ init }) => init?.type === "ClassExpression")
      .flatMap(({ id, init }) =>
        init.body.body
          .filter(({ type }) => type === "MethodDefinition")
          .filter(({ key }) => (key.type === "PrivateIdentifier" ? isUncalled(key.name) : isUnused(id.name, key.name))),
      );
    const rest = unused.reduceRight((text, { start, end }) => text.slice(0, start) + text.slice(end), code);
    return unused.length > 0 ? handler.call(this, rest) : rest;
  }
  const id = new RegExp(`node_modules[\\\\/]${library}[\\\\/]`);
  return { name: `${library}-without-unused-methods`, transform: { filter: { id }, handler } };
}

/** The network guard needs Node's modules, so sign-in relies on the host's own instead. */
const webFetch = {
  name: "web-fetch",
  resolveId: (id) => (id === "./public-fetch.ts" ? resolve("src/features/sign-in/public-fetch.web.ts") : null),
};

export async function bundleWeb() {
  const { output } = await build({
    input: { index: "src/web/index.ts", root: "src/index.ts", postgres: POSTGRES, "no-postgres": "no-postgres" },
    platform: "browser",
    external: [/^node:/, "zod", "jose", "postgres"],
    plugins: [postgresByHost, withoutUnicodeTables, withoutUnusedMethods, oauthLibraryHost, webFetch],
    checks: { ineffectiveDynamicImport: false },
    output: {
      dir: "dist/web",
      chunkFileNames: "chunks/[name].js",
      comments: { legal: true, annotation: true, jsdoc: false },
      // Wrangler does not minify by default, and a Worker's size is limited.
      minify: { compress: true, mangle: true, codegen: false },
    },
  });
  return output;
}
