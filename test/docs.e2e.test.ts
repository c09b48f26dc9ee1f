import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Command } from "commander";
import { parseSync } from "rolldown/utils";
import { describe, expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { starterFiles } from "../src/cli/commands/init.ts";
import { json } from "../src/cli/edit/json.ts";
import { addCommands } from "../src/cli/program.ts";
import { defaultLimits, resolveLimits } from "../src/core/limits.ts";
import { manifestSchema } from "../src/sources/manifest/schema.ts";
import { cli, eventually, folderWith, repository, run, startNode } from "./support/process.ts";
import { linkPackages, runPackage, typeCheck } from "./support/typescript.ts";

const manual = readdirSync(join(repository, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []));
const pages = ["README.md", ...manual];
const read = (path) => readFileSync(join(repository, path), "utf8").replaceAll("\r\n", "\n");
const exists = (path) => existsSync(join(repository, path));
const { scripts } = JSON.parse(read("package.json"));

const FENCED = /^( *)```(\w*)\n([^]*?)^\1```/gm;
const blocksIn = (text) => [...text.matchAll(FENCED)].map(([, , language, code]) => ({ language, code }));
const proseOf = (page) => read(page).replace(FENCED, "");
const spansOf = (page) => [...proseOf(page).matchAll(/`([^`\n]+)`/g)].map(([, span]) => span.replaceAll("\\|", "|"));

/** Runs `check` on each item, and gives a line for each one that makes it throw. */
function faultsOf(items, check, label = (item) => item) {
  return items.flatMap((item) => {
    try {
      check(item);
      return [];
    } catch (error: any) {
      return `${label(item)}: ${error.message}`;
    }
  });
}

// A first line such as `// tools/add.ts` or `# config/mcp.yml` makes a snippet that file of its page's project.
// One such as `// In src/gramps/kinds.ts` makes it an excerpt, which only has to parse. Any other script is run.
describe("snippets", () => {
  const snippets = pages.flatMap((page) =>
    blocksIn(read(page)).map(({ language, code }, index) => {
      const file = /^(?:\/\/|#) (\S+\.\w+)\n/.exec(code)?.[1];
      const [project, isExcerpt] = [page.replace(/\W/g, "_"), code.startsWith("// In ")];
      return {
        language,
        code,
        file,
        project,
        isExcerpt,
        path: `${project}/${file ?? `block-${index + 1}.${language}`}`,
      };
    }),
  );

  function parseScript({ code }) {
    const [error] = parseSync("snippet.ts", /^\{/m.test(code) ? `(${code})` : code).errors;
    if (error) throw new Error(error.message);
  }

  const parsers = {
    ts: parseScript,
    js: parseScript,
    json: ({ code }) => (code.startsWith('{"') ? code.trim().split("\n") : [code]).map((text) => JSON.parse(text)),
    jsonc: ({ code }) => json.parse(code),
    yaml({ code }) {
      const value = parseYaml(code);
      // A hash that is left for `rehash` to fill in.
      for (const tool of value.tools ?? []) tool.actionHash ??= `sha256:${"0".repeat(64)}`;
      if ("schemaVersion" in value) manifestSchema.parse(value);
    },
  };

  test("each names its language, and parses", () => {
    const check = (snippet) => {
      if (!["sh", "text", "gitignore", "ruby", "mermaid", "sql", "toml"].includes(snippet.language))
        expect(parsers).toHaveProperty([snippet.language]);
      parsers[snippet.language]?.(snippet);
    };
    expect(faultsOf(snippets, check, ({ path }) => path)).toEqual([]);
  });

  test("each script compiles; tools load, tests pass, and the others run", async () => {
    const whole = snippets.filter(({ language, isExcerpt }) => language in parsers && !isExcerpt);
    const missingFrom = ({ code }) =>
      [...code.matchAll(/^import .* from "(?!node:|toolwright)((?:@[^/]+\/)?[^./"][^/"]*)/gm)]
        .map(([, name]) => name)
        .filter((name) => !exists(`node_modules/${name}`));
    const loose = whole.filter((it) => !it.file && /^[jt]s$/.test(it.language) && missingFrom(it).length === 0);
    const tsconfig = JSON.parse(starterFiles("docs")["tsconfig.json"]);
    const cwd = folderWith({
      ...Object.fromEntries(whole.map(({ path, code }) => [path, code])),
      "tsconfig.json": JSON.stringify({ compilerOptions: { ...tsconfig.compilerOptions, checkJs: true } }),
      // A package that only the reader installs has no types here.
      "packages.d.ts": [...new Set(whole.flatMap(missingFrom))].map((name) => `declare module "${name}";\n`).join(""),
      "loose.test.ts": [
        'import { test } from "vitest";',
        ...loose.map(({ path }) => `test("${path}", () => import("./${path}"));`),
      ].join("\n"),
    });
    linkPackages(cwd);
    expect(await typeCheck(cwd)).toEqual({ code: 0, output: "" });
    const { code, output } = await runPackage("vitest/vitest.mjs", ["run"], cwd);
    expect(code, output).toBe(0);

    const isServed = ({ file }) => /^(\.\w+\/)?(tools|prompts|resources)\//.test(file ?? "");
    const projects = new Set(whole.filter(isServed).map(({ project }) => project));
    expect(projects.size).toBeGreaterThan(3);
    for (const project of projects)
      expect({ project, ...(await run(["list", project], { cwd })) }).toMatchObject({ project, code: 0, stderr: "" });
  });
});

describe("commands", () => {
  /** The commands of a page's shell blocks, each as its words. */
  const commandsIn = (text) =>
    blocksIn(text)
      .flatMap(({ language, code }) => (language === "sh" ? code.replaceAll("\\\n", "").split("\n") : []))
      .flatMap((line) => line.replace(/(^|\s)# .*/, "").split(/ (?:&&|\|) /))
      .map(wordsOf)
      .filter((words) => words.length > 0);

  function wordsOf(line) {
    const words = line.replace(/^(\w+=\S* )+/, "").match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
    return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
  }

  /** The arguments that these words give to Toolwright, if they run it. */
  function argumentsOf(words) {
    const at = ["npx", "node", "bun"].includes(words[0]) ? 1 : 0;
    if (!/^toolwright$|dist\/cli\/main\.js$/.test(words[at] ?? "")) return undefined;
    return words[at + 1] === "--manifest" ? ["serve", ...words.slice(at + 1)] : words.slice(at + 1);
  }

  /** Every command with its flags, and with actions that do nothing. */
  function declared(afterDashes?) {
    const program = new Command("toolwright").version("0").exitOverride();
    addCommands(program.configureOutput({ writeOut() {}, writeErr() {} }), afterDashes);
    const leaves = program.commands.flatMap((command) => (command.commands.length > 0 ? command.commands : command));
    for (const leaf of leaves) leaf.action(() => {});
    return { program, leaves };
  }
  const { program, leaves } = declared();
  const flagsOf = (command) => [...command.options.flatMap(({ long, short }) => [long, short ?? []].flat()), "--help"];
  const beforeDashes = (args) => (args.includes("--") ? args.slice(0, args.indexOf("--")) : args);

  function checkOthers([program, word, script]: string[]) {
    if (program === "npm" && word === "run") expect([...Object.keys(scripts), "dev"]).toContain(script);
    if (program === "node" && /^(bench|scripts|test)\//.test(word)) expect(exists(word)).toBe(true);
  }

  test.each(pages)("those in the shell blocks of %s are accepted", (page) => {
    const check = (words) => {
      const args = argumentsOf(words);
      if (!args) return checkOthers(words);
      if (args.includes("--help")) return;
      declared(args.includes("--") ? ["server"] : undefined).program.parse(beforeDashes(args), { from: "user" });
    };
    expect(faultsOf(commandsIn(read(page)), check, (words) => words.join(" "))).toEqual([]);
  });

  test.each(pages)("those in the text of %s exist, with their flags", (page) => {
    const check = (span) => {
      const args = argumentsOf(wordsOf(span));
      if (!args) return checkOthers(wordsOf(span));
      let command: Command = program;
      for (const word of args) {
        if (command.commands.length === 0 || !/^[a-z]+$/.test(word)) break;
        command = command.commands.find((known) => known.name() === word) ?? expect.unreachable(`No command ${word}`);
      }
      const flags = beforeDashes(args).flatMap((word) => /^\[?(--[\w-]+)/.exec(word)?.[1] ?? []);
      expect(flagsOf(command)).toEqual(expect.arrayContaining(flags));
    };
    expect(faultsOf(spansOf(page), check)).toEqual([]);
  });

  // The pages for those who move also name the flags of the program that they leave.
  test.each(pages.filter((page) => !page.startsWith("docs/from-")))("a flag that stands alone in %s exists", (page) => {
    const known = [...[program, ...leaves].flatMap(flagsOf), "--import", "--expose-gc", "--env-file"];
    const named = spansOf(page).flatMap((span) => /^--[\w-]+/.exec(span) ?? []);
    expect(named.filter((flag) => !known.includes(flag))).toEqual([]);
  });

  test("the reference has each command, and each flag under its command or among the shared ones", () => {
    const sections = read("docs/cli.md").split(/^#+ /m);
    const shared = sections.find((section) => section.startsWith("Shared flags"));
    const everything = manual.map(read).join("");
    const missing = leaves.flatMap((leaf) => {
      const [name, inner] = leaf.parent === program ? [leaf.name()] : [leaf.parent.name(), leaf.name()];
      const section = sections.find((text) => text.startsWith(`\`${name}`));
      const own = inner ? section?.split("\n").find((line) => line.startsWith(`| \`${name} ${inner}`)) : section;
      if (!own) return `${name} ${inner ?? ""}`;
      const sharedRows = shared.split("\n").filter((row) => row.includes(`\`${name}\``) || row.includes(" a SOURCE"));
      return leaf.options.flatMap(({ long, helpGroupHeading }) => {
        // The flags for manifests have pages of their own.
        const text = helpGroupHeading?.includes("manifests") ? everything : own + sharedRows.join("");
        return new RegExp(`${long}(?![\\w-])`).test(text) ? [] : `${name} ${inner ?? ""} ${long}`;
      });
    });
    expect(missing).toEqual([]);
  });

  // Installing is stood in for by links to this checkout's packages. The interop tests install for real.
  test.each([
    ["the README's first screen", read("README.md").split("\n## ")[0]],
    ["Getting started", read("docs/getting-started.md")],
  ])("%s runs as written", async (_, text) => {
    const home = folderWith();
    const clone = join(home, "clone");
    mkdirSync(clone);
    const env = { HOME: home, USERPROFILE: home, NOTES_DIR: join(home, "notes") };
    let cwd = clone;

    async function toolwright(args, folder) {
      const ports = { dev: ["--port", "0", "--console-port", "0"], serve: ["--port", "0"] }[args[0]];
      if (!ports) return expect(await run(args, { cwd: folder, env }), args.join(" ")).toMatchObject({ code: 0 });
      const server = startNode([cli, ...args, ...ports], { cwd: folder, env });
      await eventually(() => expect(server.stderr).toMatch(/^Serving \S+ \([1-9]\d* tools?\) at http/m));
    }

    const commands = commandsIn(text);
    expect(commands.length).toBeGreaterThan(4);
    for (const words of commands) {
      const [line, args] = [words.join(" "), argumentsOf(words)];
      if (args) await toolwright(args, cwd);
      else if (words[0] === "cd") cwd = resolve(cwd, words[1]);
      else if (line === "npm start" && cwd === clone) await toolwright(argumentsOf(wordsOf(scripts.start)), repository);
      else if (cwd === clone) expect(line).toMatch(/^npm (ci|test|pack|install -g \.\/toolwright-[\d.]+\.tgz)$/);
      else if (line === "npm install") linkPackages(cwd);
      else if (line === "npm test")
        expect(await runPackage("vitest/vitest.mjs", ["run"], cwd)).toMatchObject({ code: 0 });
      else expect.unreachable(`This test cannot run: ${line}`);
    }
  });
});

describe("references", () => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const anchorsOf = (page) => (proseOf(page).match(/(?<=^#+ ).*/gm) ?? []).map(slug);

  test.each(pages)("the links in %s lead somewhere", (page) => {
    const links = [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)];
    const broken = links.filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return !exists(target) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });

  test.each(pages.filter((page) => !page.startsWith("docs/from-")))(
    "the repository has the files that %s names",
    (page) => {
      const excerpts = read(page).match(/(?<=^\/\/ In )src\/[\w./-]*\w/gm) ?? [];
      const paths = spansOf(page).filter((span) =>
        /^(src|test|bench|examples|docs|scripts|api|\.ci)\/[\w./-]+$/.test(span),
      );
      expect([...excerpts, ...paths].filter((path) => !exists(path))).toEqual([]);
    },
  );

  test("the README links to every page", () => {
    const tables = read("README.md").match(/^\|.*/gm).join("\n");
    expect(manual.filter((page) => !tables.includes(`](${page})`))).toEqual([]);
  });

  test("the manual lists each limit with its default", () => {
    const rows = [...read("docs/limits.md").matchAll(/^\| `(\w+)` \| (?:([\d,]+)|`"(\w+)"`) \|/gm)];
    const listed = Object.fromEntries(
      rows.map(([, name, count, text]) => [name, text ?? Number(count.replaceAll(",", ""))]),
    );
    expect(Object.keys(listed)).toEqual(Object.keys(defaultLimits));
    expect(resolveLimits(listed)).toEqual(defaultLimits);
  });
});
