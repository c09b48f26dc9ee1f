import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { unzipSync } from "fflate";
import { expect, test } from "vitest";
import { LOADERS } from "../../src/sources/views/bundler.ts";
import { bundle, connectTo } from "../cli/bundle-support.ts";
import { run } from "../cli/support.ts";
import { clientOf } from "../support/client.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { eventually, folderWith, repository, run as runProcess, startNode } from "../support/process.ts";
import { linkPackages, typeCheck } from "../support/typescript.ts";
import { projectWith, toolWith, viewOf } from "./support.ts";

const VIEW = 'import { connect } from "toolwright/view";\nconnect();\ndocument.title = "The board";\n';

async function documentIn(source, name = "board") {
  const client = await clientOf({ source });
  const { _meta } = (await client.listTools()).find((tool) => tool.name === name);
  return (await client.readResource(_meta.ui.resourceUri)).contents[0].text;
}

test("the client is one file of at most 5 kB gzipped, even before it is minified", () => {
  const code = readFileSync(join(repository, "dist/view/index.js"), "utf8");
  expect(code).not.toMatch(/^import /m);
  expect(gzipSync(code).length).toBeLessThan(5000);
});

test("a view works in a package that npm init has made, unless it has a default export", async () => {
  const files = { "package.json": '{ "type": "commonjs" }', "tools/board.ts": toolWith("./board.view.ts") };
  expect(await documentIn(projectWith({ ...files, "tools/board.view.ts": VIEW }))).toContain("The board");
  const { stderr } = await run(["list", projectWith({ ...files, "tools/board.view.ts": "export default 1;" })]);
  expect(stderr).toContain("its default export would never be shown");
});

test("a view is found beside the file that defines its tool, and never runs on the server", async () => {
  const source = projectWith({
    "toolwright.config.ts": 'import { defineApp } from "toolwright"; export default defineApp({});',
    "tools/board.ts": 'export { default } from "../lib (old)/board.ts";',
    "lib (old)/board.ts": toolWith("./board.view.ts"),
    "lib (old)/board.view.ts": VIEW,
    "tools/named.ts": toolWith("./named.view.ts"),
    "tools/named.view.ts": 'document.title = "Named";',
    "tools/other.ts": toolWith("./screen.ts"),
    "tools/screen.ts": VIEW,
  });
  expect(await run(["list", source])).toMatchObject({ code: 0, stderr: "" });
  expect(await documentIn(source)).toContain("The board");
  expect(await documentIn(source, "named")).toContain("Named");
});

test("a tool in a view's file is reported", async () => {
  const source = folderWith({ "tools/a.view.ts": toolWith("./a.html"), "tools/b.ts": VIEW + toolWith("./a.html") });
  const { stderr } = await run(["list", source]);
  expect(stderr).toContain('A file with ".view." in its name is a view.');
  expect(stderr).toContain('A file that imports "toolwright/view" is a view.');
});

test("an HTML file gets its local files inlined, and keeps the rest", async () => {
  const kept = [
    '<!-- <img src="gone.png"> -->',
    '<script src="https://cdn.example.com/a.js"></script>',
    '<script type="application/json">"<img src=gone.png>"</script>',
    '<img alt="a > b" src="data:,">',
  ];
  const html = await documentIn(
    projectWith({
      "tools/board.ts": toolWith("../ui/board.html"),
      "ui/board.html": `<!doctype html><script defer src="late.js"></script><LINK rel=stylesheet href='a%20b.css?v=1'>
        ${kept.join("")}<img src="./dot.svg" alt="Dot"><script type="module">import "./main.ts";</script>`,
      "ui/late.js": 'var late = "</script>";',
      "ui/a b.css": "p { background: url(dot.svg) }",
      "ui/dot.svg": "<svg/>",
      "ui/main.ts": VIEW,
    }),
  );
  for (const part of kept) expect(html).toContain(part);
  expect(html).toMatch(/<style>p\{background:url\(.?data:image\/svg\+xml/);
  expect(html).toContain(`<img src="data:image/svg+xml;base64,${btoa("<svg/>")}" alt="Dot">`);
  expect(html).toMatch(/^<!doctype html><meta name="toolwright-view"[^]*The board/);
  expect(html.endsWith(String.raw`<script>var late = "<\/script>";</script>`)).toBe(true);
});

test("a picture is inlined wherever an HTML file names it", async () => {
  const page = (dot, quoted = (mark) => mark + dot + mark) =>
    [
      "<p title=it's>",
      `<img srcset="${dot} 1x,${dot} 2x, data:image/gif;base64,AA 3x, https://example.com/a,b.png 4x">`,
      `<picture><source srcset="${dot}, ${dot} 2x"></picture>`,
      `<p style="background: url(${quoted("'")}), url(${quoted("&quot;")}); mask: url('#m')">`,
      `<svg><image href="${dot}#part"/><use href="#a"/></svg>`,
      `<input type="image" src="${dot}"><x-map src="Paris"></x-map><a href="dot.svg">`,
    ].join("\n");
  const files = { "tools/board.ts": toolWith("./a.html"), "tools/a.html": page("dot.svg"), "tools/dot.svg": "<svg/>" };
  const embedded = `data:image/svg+xml;base64,${btoa("<svg/>")}`;
  expect(await documentIn(folderWith(files))).toBe(page(embedded, () => embedded));
});

test("files with a BOM, CRLF or UTF-16 give the same document", async () => {
  const encodings = [
    (text) => text,
    (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
    (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  ];
  const documents = new Set();
  for (const encode of encodings) {
    const files = {
      "tools/board.ts": toolWith("./board.html"),
      "tools/board.html": encode('<!doctype html>\n<p>Größe</p>\n<script type="module" src="a.view.ts"></script>\n'),
      "tools/a.view.ts": encode(VIEW),
    };
    documents.add(await documentIn(projectWith(files)));
  }
  expect([...documents]).toEqual([expect.stringContaining("Größe")]);
});

test("each mistake is named with its place, and the tool is served without its view", async () => {
  const mistakes = {
    absent: [undefined, 'absent.ts: the view of "absent": There is no file tools/absent.view.tsx.'],
    empty: ["\n", 'the view of "empty": The file is empty.'],
    syntax: ["\nconst = 1;", "syntax.view.tsx:2: "],
    leak: ['import tool from "./leak.ts";\nconsole.log(tool);', 'Import a tool into a view with "import type"'],
    node: [
      'import "node:fs";',
      'node.view.tsx:1: the view of "node": Cannot find "node:fs". A view runs in a browser.',
    ],
    library: ["document.body.append(<p />);", 'Cannot find "react/jsx-runtime". Is its package installed?'],
    unrendered: ["export default () => null;", "its default export would never be shown"],
  };
  const files = { "tools/page.ts": toolWith("./page.html"), "tools/page.html": '\n\n<img src="gone.png">' };
  for (const [name, [code]] of Object.entries(mistakes)) {
    files[`tools/${name}.ts`] = toolWith(`./${name}.view.tsx`);
    if (code) files[`tools/${name}.view.tsx`] = code;
  }
  const { code, stdout, stderr } = await runProcess(["list", "--json"], { cwd: projectWith(files) });
  expect(code).toBe(1);
  for (const [, message] of Object.values(mistakes)) expect(stderr).toContain(message);
  expect(stderr).toContain('page.html:3: the view of "page": There is no file gone.png.');
  expect(JSON.parse(stdout).tools.map(({ _meta }) => _meta)).toEqual(Array(8).fill(undefined));
});

test("only a view with code needs esbuild", async () => {
  const cwd = folderWith({
    "tools/board.ts": toolWith("./board.view.ts"),
    "tools/board.view.ts": VIEW,
    "tools/page.ts": toolWith("./page.html"),
    "tools/page.html": "<p>Plain</p><script>1</script>",
  });
  const { stdout, stderr } = await runProcess(["list"], { cwd, env: { NODE_PATH: "" } });
  expect(stderr).toMatch(/"board": A view's code needs esbuild. In .*, run: npm install esbuild/);
  expect(stdout).toContain("ui://views/page/");
});

test("every kind of build, and a bundle, serves the view with no bundler and no view file", async () => {
  const cwd = projectWith({ "tools/board.ts": toolWith("./board.view.ts"), "tools/board.view.ts": VIEW });
  const expected = await documentIn(cwd);
  const out = folderWith();
  for (const target of ["node", "workerd"])
    expect(await runProcess(["build", "--for", target, "--out", join(out, target)], { cwd })).toMatchObject({
      code: 0,
    });
  expect(await bundle(["--out", join(out, "a.mcpb")], { cwd })).toMatchObject({ code: 0 });
  expect(await runProcess(["build", "--for", "index", "--out", "index"], { cwd })).toMatchObject({ code: 0 });
  rmSync(join(cwd, "tools/board.view.ts"));
  rmSync(join(cwd, "node_modules"), { recursive: true });

  const expectServed = async (target, options?) => {
    const { client } = await connectOfficial(officialClients[0], target, {}, options);
    expect((await viewOf(client, "board")).text).toBe(expected);
  };
  const unused = () => expect.unreachable("A view needs no store.");
  const DB = { prepare: unused, batch: unused };
  const expectHandled = (handler) =>
    expectServed("http://localhost/mcp", { fetch: (url, init) => handler.fetch(new Request(url, init), { DB }) });

  const server = startNode([join(out, "node/server.mjs"), "--port", "0"], { cwd: folderWith() });
  await expectServed(await eventually(() => (/http:\S+/.exec(server.stderr) ?? expect.fail(server.stderr))[0]));

  renameSync(join(out, "workerd/worker.js"), join(out, "worker.mjs"));
  await expectHandled((await import(pathToFileURL(join(out, "worker.mjs")).href)).default);

  linkPackages(cwd);
  const { createHandler } = await import(pathToFileURL(join(repository, "dist/web/index.js")).href);
  await expectHandled(createHandler((await import(pathToFileURL(join(cwd, "index/index.js")).href)).default));

  const unpacked = folderWith();
  for (const [path, bytes] of Object.entries(unzipSync(readFileSync(join(out, "a.mcpb"))))) {
    mkdirSync(dirname(join(unpacked, path)), { recursive: true });
    writeFileSync(join(unpacked, path), bytes);
  }
  expect(existsSync(join(unpacked, "node_modules/esbuild"))).toBe(false);
  const { entry_point: entry } = JSON.parse(readFileSync(join(unpacked, "manifest.json"), "utf8")).server;
  const client = await connectTo({ args: [join(unpacked, entry)], env: {} }, folderWith());
  expect((await viewOf(client, "board")).text).toBe(expected);
}, 300_000);

test.each([
  ["build", "out"],
  ["bundle", "out.mcpb"],
])("%s refuses a view that is too large for its server to start", async (command, out) => {
  const cwd = projectWith({
    "toolwright.config.ts":
      'import { defineApp } from "toolwright"; export default defineApp({ limits: { contentBytes: 1000 } });',
    "tools/board.ts": toolWith("./board.html"),
    "tools/board.html": "x".repeat(2000),
  });
  const { stderr } = await runProcess([command, "--out", out], { cwd });
  expect(stderr).toContain('The view of "board" has 2000 bytes');
  expect(existsSync(join(cwd, out))).toBe(false);
});

test.each([
  ["none", {}, "ts"],
  ["preact", { preact: "*" }, "tsx"],
  ["react", { react: "*", "react-dom": "*" }, "tsx"],
])("generate writes a view that bundles, with the library %s", async (library, dependencies, extension) => {
  const cwd = folderWith({ "package.json": JSON.stringify({ dependencies: { ...dependencies, toolwright: "*" } }) });
  expect(await run(["init"], { cwd })).toMatchObject({ code: 0 });
  linkPackages(cwd);
  expect(await run(["generate", "tool", "Board", "team:string", "--view"], { cwd })).toMatchObject({ code: 0 });
  expect(existsSync(join(cwd, `tools/board.view.${extension}`))).toBe(true);
  expect(await documentIn(cwd)).toContain("ui/initialize");
  const imports = Object.keys(LOADERS).map((ending, index) => `import a${index} from "./a${ending}"; a${index}.at(0);`);
  const styles = 'import "./a.css"; import classes from "./a.module.css"; classes.title;';
  writeFileSync(join(cwd, "tools/assets.view.ts"), [...imports, styles].join("\n"));
  // React's types are a package of their own.
  if (library !== "react") expect(await typeCheck(cwd)).toEqual({ code: 0, output: "" });
});
