// Makes one HTML document of a view. A host blocks every file outside it, so all that is local goes in.
import { existsSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { decodePercents } from "../../core/uri-template.ts";
import { lineAt, readBytes } from "../text-file.ts";
import { ASSET_TYPES, ViewError, type Bundle, type ViewBundler } from "./bundler.ts";

const BASE_STYLE =
  "body{margin:0;padding:16px;font:var(--font-text-sm-size,14px)/1.5 var(--font-sans,system-ui,sans-serif);" +
  "color:var(--color-text-primary,CanvasText)}button,input,select,textarea{font:inherit}";

/** A quotation mark starts a value only after an equals sign. */
const ATTRIBUTES = String.raw`(?:=\s*"[^"]*"|=\s*'[^']*'|=(?!\s*["'])|[^=>])*`;
/** Matches a comment, an element whose content is not markup, or a start tag with attributes. */
const ELEMENT = new RegExp(
  String.raw`<!--[^]*?(?:-->|$)` +
    String.raw`|<(script|style|textarea|title)(?=[\s>])(${ATTRIBUTES})>([^]*?)(?:<\/\1\s*>|$)` +
    String.raw`|<([a-z][\w:-]*)(?=\s)(${ATTRIBUTES})>`,
  "gi",
);
const ATTRIBUTE = /([^\s=/]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?/g;
const NOT_LOCAL = /^([a-z][a-z\d+.-]*:|\/\/|#|$)/i;
/** Matches an address in a `srcset`, which may hold commas, and then its descriptor. */
const SRCSET_CANDIDATE = /([^\s,](?:\S*[^\s,])?)([^,]*)/g;
const CSS_URL = /\burl\(\s*("|'|&quot;|)(.*?)\1\s*\)/gi;

/** For each tag, the attributes that hold the address of a picture, a sound or a video. */
const MEDIA_ATTRIBUTES = new Map([
  ["img", ["src"]],
  ["input", ["src"]],
  ["source", ["src"]],
  ["audio", ["src"]],
  ["video", ["src", "poster"]],
  ["image", ["href", "xlink:href"]],
]);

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
  /** Whether its tag ends in `/>`, which closes an element of SVG. */
  readonly isSelfClosing: boolean;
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
      isSelfClosing: /["'\s]\/>$/.test(match[0]),
      file,
      line: () => lineAt(html, match.index),
    };
    const inlined = await inline(element, bundler);
    if (inlined === undefined) continue;
    parts.push(html.slice(end, match.index));
    (element.tag === "script" && element.attributes.has("defer") ? deferred : parts).push(inlined);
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
    const sheet =
      /\bstylesheet\b/i.test(attributes.get("rel") ?? "") && localFile(attributes.get("href"), element, bundler);
    if (!sheet) return undefined;
    return toStyle((await bundler.bundle(sheet)).css, writeAttributes(attributes, "rel", "href"));
  }
  return inlineMedia(element, bundler);
}

function inlineMedia(element: Element, bundler: ViewBundler): string | undefined {
  const { tag, attributes, isSelfClosing } = element;
  const embed = (address: string): string | undefined => {
    const path = localFile(address, element, bundler);
    // A fragment chooses a part of an SVG file, or a time in a video.
    return path && toDataUrl(path, element) + (/#.*/.exec(address)?.[0] ?? "");
  };
  const inlineValue = (name: string, value: string): string => {
    if (name === "srcset")
      return value.replace(SRCSET_CANDIDATE, (_, url: string, descriptor: string) => (embed(url) ?? url) + descriptor);
    if (name === "style")
      return value.replace(CSS_URL, (whole, _, url: string) => {
        const embedded = embed(url);
        return embedded ? `url(${embedded})` : whole;
      });
    return MEDIA_ATTRIBUTES.get(tag)?.includes(name) ? (embed(value) ?? value) : value;
  };
  const inlined = new Map([...attributes].map(([name, value]) => [name, inlineValue(name, value)]));
  const hasChanged = [...inlined].some(([name, value]) => attributes.get(name) !== value);
  return hasChanged ? `<${tag}${writeAttributes(inlined)}${isSelfClosing ? "/" : ""}>` : undefined;
}

async function inlineScript(element: Element, bundler: ViewBundler): Promise<string | undefined> {
  const { attributes, content, file } = element;
  const isModule = attributes.get("type")?.toLowerCase() === "module";
  const script = localFile(attributes.get("src"), element, bundler);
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

/** Returns the file that an address in an element names, unless it is empty or on the web. */
function localFile(address: string | undefined, { file, line }: Element, bundler: ViewBundler): string | undefined {
  const value = address?.trim() ?? "";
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
