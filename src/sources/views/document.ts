// Makes one HTML document of a view. A host blocks every file outside it, so all that is local goes in.
import { existsSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { decodePercents } from "../../core/uri-template.ts";
import { lineAt, readBytes } from "../text-file.ts";
import { ASSET_TYPES, ViewError, type Bundle, type ViewBundler } from "./bundler.ts";

const BASE_STYLE =
  "body{margin:0;padding:16px;font:var(--font-text-sm-size,14px)/1.5 var(--font-sans,system-ui,sans-serif);" +
  "color:var(--color-text-primary,CanvasText)}button,input,select,textarea{font:inherit}";

const ATTRIBUTES = String.raw`(?:"[^"]*"|'[^']*'|[^"'>])*`;
/** Matches a comment, an element whose content is not markup, or a tag that may name a file. */
const ELEMENT = new RegExp(
  String.raw`<!--[^]*?(?:-->|$)` +
    String.raw`|<(script|style|textarea|title)(?=[\s>])(${ATTRIBUTES})>([^]*?)(?:<\/\1\s*>|$)` +
    String.raw`|<(link|img|source|video|audio)(?=\s)(${ATTRIBUTES})>`,
  "gi",
);
const ATTRIBUTE = /([^\s=/]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?/g;
const NOT_LOCAL = /^([a-z][a-z\d+.-]*:|\/\/|#|$)/i;

export async function toDocument(file: string, bundler: ViewBundler): Promise<string> {
  const isHtml = /\.html?$/i.test(file);
  if (!isHtml && !/\.[cm]?[jt]sx?$/.test(file)) throw new ViewError("A view is a script or an HTML file.", file);
  if (bundler.read(file).trim() === "") throw new ViewError("The file is empty.", file);
  if (isHtml) return inlineFiles(file, bundler);
  const { js, css, hasDefaultExport } = await bundler.bundle(file);
  if (hasDefaultExport) {
    const fix = 'Render it into document.getElementById("root") instead.';
    throw new ViewError(`A view is a script that runs, so its default export would never be shown. ${fix}`, file);
  }
  return `<!doctype html>
<html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">${toStyle(BASE_STYLE + css)}</head>
<body><div id="root"></div>${toScript(js, ' type="module"')}</body></html>
`;
}

/** An element of an HTML file. */
interface Element {
  readonly tag: string;
  readonly attributes: ReadonlyMap<string, string>;
  readonly content: string;
  readonly file: string;
  /** Returns the line on which it starts. */
  readonly line: () => number;
}

async function inlineFiles(file: string, bundler: ViewBundler): Promise<string> {
  const html = bundler.read(file);
  const parts: string[] = [];
  // A browser ignores `defer` on an inline script, so those that have it go last.
  const deferred: string[] = [];
  let end = 0;
  for (const match of html.matchAll(ELEMENT)) {
    const element: Element = {
      tag: (match[1] ?? match[4] ?? "").toLowerCase(),
      attributes: parseAttributes(match[2] ?? match[5] ?? ""),
      content: match[3] ?? "",
      file,
      line: () => lineAt(html, match.index),
    };
    const inlined = await inline(element, bundler);
    if (inlined === undefined) continue;
    parts.push(html.slice(end, match.index));
    (element.attributes.has("defer") ? deferred : parts).push(inlined);
    end = match.index + match[0].length;
  }
  return [...parts, html.slice(end), ...deferred].join("");
}

/** Returns an element with its local files in it, or undefined if it has none. */
async function inline(element: Element, bundler: ViewBundler): Promise<string | undefined> {
  const { tag, attributes, content, file } = element;
  if (tag === "script") return inlineScript(element, bundler);
  if (tag === "style") {
    if (!/@import|url\(\s*(?!["']?(data:|https?:|#))/i.test(content)) return undefined;
    const { css } = await bundler.bundle(file, { contents: atItsLine(element), loader: "css" });
    return toStyle(css, writeAttributes(attributes));
  }
  if (tag === "link") {
    const sheet = /\bstylesheet\b/i.test(attributes.get("rel") ?? "") && localFile(element, "href", bundler);
    if (!sheet) return undefined;
    return toStyle((await bundler.bundle(sheet)).css, writeAttributes(attributes, "rel", "href"));
  }
  const inlined = new Map(attributes);
  for (const name of ["src", "poster"]) {
    const asset = localFile(element, name, bundler);
    if (asset) inlined.set(name, toDataUrl(asset, element));
  }
  const hasChanged = [...inlined].some(([name, value]) => attributes.get(name) !== value);
  return hasChanged ? `<${tag}${writeAttributes(inlined)}>` : undefined;
}

async function inlineScript(element: Element, bundler: ViewBundler): Promise<string | undefined> {
  const { attributes, content, file } = element;
  const isModule = attributes.get("type")?.toLowerCase() === "module";
  const script = localFile(element, "src", bundler);
  const kept = writeAttributes(attributes, "src", "type", "defer", "integrity");
  const asModule = ({ js, css }: Bundle): string => (css && toStyle(css)) + toScript(js, ` type="module"${kept}`);
  if (script === undefined) {
    const mayImport = isModule && /\b(import|from)\s*\(?\s*["'](?!https?:)/.test(content);
    // With an import map, the browser resolves the names itself.
    if (!mayImport || /<script[^>]+importmap/i.test(bundler.sources.get(file)!)) return undefined;
    return asModule(await bundler.bundle(file, { contents: atItsLine(element), loader: "js" }));
  }
  // A classic script declares globals, which bundling would hide.
  if (!isModule && script.endsWith(".js")) return toScript(bundler.read(script), kept);
  return asModule(await bundler.bundle(script));
}

/** Returns the file that an attribute names, unless it names none or an address on the web. */
function localFile({ attributes, file, line }: Element, name: string, bundler: ViewBundler): string | undefined {
  const value = attributes.get(name)?.trim() ?? "";
  if (NOT_LOCAL.test(value)) return undefined;
  const path = resolve(dirname(file), decodePercents(value.replace(/[?#].*/, "")).replace(/^\//, ""));
  bundler.onFile(path);
  if (!existsSync(path)) throw new ViewError(`There is no file ${value}.`, file, line());
  return path;
}

function toDataUrl(path: string, { file, line }: Element): string {
  const type = ASSET_TYPES[extname(path).toLowerCase()];
  if (type) return `data:${type};base64,${readBytes(path).toString("base64")}`;
  throw new ViewError(`A view can hold only these kinds of media: ${Object.keys(ASSET_TYPES).join(" ")}`, file, line());
}

/** Returns an element's content after as many lines as come before it, so that an error has the file's own line. */
function atItsLine({ content, line }: Element): string {
  return "\n".repeat(line() - 1) + content;
}

function parseAttributes(text: string): Map<string, string> {
  const matches = [...text.matchAll(ATTRIBUTE)];
  return new Map(matches.map(([, name, ...values]) => [name!.toLowerCase(), values.find(Boolean) ?? ""]));
}

function writeAttributes(attributes: Element["attributes"], ...except: string[]): string {
  const kept = [...attributes].filter(([name]) => !except.includes(name));
  return kept.map(([name, value]) => ` ${name}="${value.replaceAll('"', "&quot;")}"`).join("");
}

/** In HTML, `</script` ends a script wherever it stands, and after `<!--` the real end tag may not. */
function toScript(code: string, attributes: string): string {
  const escaped = code.replace(/<(?=\/script)/gi, "<\\").replaceAll("<!--", String.raw`<!\x2d-`);
  return `<script${attributes}>${escaped}</script>`;
}

/** esbuild has escaped any `</style` in the text. */
function toStyle(css: string, attributes = ""): string {
  return `<style${attributes}>${css}</style>`;
}
