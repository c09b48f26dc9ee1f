// What the hosts of views block, ignore or require. docs/views.md lists the rules.
import { getOwn } from "../../core/json.ts";
import { isViewOnly, type BundledView, type ViewCsp } from "../../core/view.ts";
import type { ToolEntry } from "../../runtime/catalog/entries.ts";
import { viewOf } from "../../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Finding } from "../../schema/lint/index.ts";
import { labelOf } from "../../schema/lint/linted-tool.ts";
import { whyTooLarge } from "./extension.ts";

type Problem = Pick<Finding, "rule" | "severity" | "message">;

/** What a view's own code may use, though a host's sandbox does not let it work. */
const BLOCKED_CODE: readonly (readonly [rule: string, pattern: RegExp, message: string])[] = [
  [
    "view-storage",
    /\b(localStorage|sessionStorage|indexedDB|document\.cookie)\b/,
    "A sandboxed frame may throw on any use of storage. Use saveState().",
  ],
  [
    "view-form",
    /\bonsubmit\s*=|addEventListener\(\s*["']submit["']/i,
    "A form in a sandboxed frame may never be submitted. Handle a button's click, and the Enter key.",
  ],
  [
    "view-dialog",
    /(?<![\w.$])(window\.(open|alert|confirm|prompt)|alert|confirm|prompt)\(/,
    "A sandboxed frame opens no dialog or window. Ask in the view, or use openLink().",
  ],
  [
    "view-eval",
    /(?<![\w.$])(eval|new Function)\(/,
    "Hosts forbid code that is made from text. Write it as a function.",
  ],
];

const URL_IN_QUOTES = String.raw`["'\x60]?((?:https?|wss?):\/\/[a-z\d.-]+(?::\d+)?)(?=[/?#"'\x60)\s>])`;

/** Matches the start of an element in HTML or JSX, up to the value of one of its attributes. */
function attribute(elements: string, names: string): string {
  return String.raw`<(?:${elements})\b[^<>]*?\s(?:${names})\s*=\s*\{?\s*`;
}

/** The ways to load something from an address, with the list in `csp` that has to allow each. */
const LOADS: readonly (readonly [list: keyof ViewCsp, leads: readonly string[]])[] = [
  ["connectDomains", [String.raw`\b(?:fetch|WebSocket|EventSource|sendBeacon)\(\s*`]],
  ["frameDomains", [attribute("iframe", "src")]],
  ["baseUriDomains", [attribute("base", "href")]],
  [
    "resourceDomains",
    [
      attribute("script|img|input|source|video|audio|track", "src"),
      attribute("video", "poster"),
      attribute("image", "href|xlink:href"),
      attribute("link(?=[^<>]*(?:stylesheet|preload))", "href"),
      // A `srcset` is a list of addresses, so this looks back from each one.
      String.raw`(?=https?:)(?<=${attribute("img|source", "srcset")}(?:["'\x60](?:[^"'\x60]*,)?\s*)?)`,
      String.raw`\burl\(\s*|\b(?:import|from)\b\s*\(?`,
    ],
  ],
];

const HINTS = ["readOnly", "destructive", "openWorld"] as const;

/** Checks the views of a runtime's tools. `foreign` are tools as other servers list them. */
export function lintViews(runtime: Runtime | undefined, foreign: readonly unknown[]): Finding[] {
  const findings: Finding[] = [];
  const report = (tool: string, problems: Iterable<Problem>): void => {
    for (const problem of problems) findings.push({ tool, target: "portable", path: "", ...problem });
  };
  for (const [index, tool] of foreign.entries()) report(labelOf(tool, index), checkMeta(getOwn(tool, "_meta")));
  if (!runtime) return findings;
  const { entries, items } = viewOf(runtime.catalog, runtime.target);
  for (const [index, entry] of entries.entries()) {
    const { name } = items[index]!;
    report(name, checkMeta(entry.listing._meta));
    report(name, checkTool(entry, runtime.limits.contentBytes));
    if (entry.definition.view?.html !== undefined) report(name, checkCode(entry.definition.view as BundledView));
  }
  return findings;
}

const error = (rule: string, message: string): Problem => ({ rule, severity: "error", message });
const warning = (rule: string, message: string): Problem => ({ rule, severity: "warning", message });

/** Checks metadata that was written by hand. */
function* checkMeta(meta: unknown): Iterable<Problem> {
  const ui = getOwn(meta, "ui");
  const uri = getOwn(ui, "resourceUri");
  if (uri !== undefined && !(typeof uri === "string" && uri.startsWith("ui://")))
    yield error("view-meta", '"_meta.ui.resourceUri" has to start with ui://.');
  for (const field of ["csp", "permissions", "domain", "prefersBorder"]) {
    if (getOwn(ui, field) !== undefined)
      yield warning("view-meta", `Hosts ignore "_meta.ui.${field}" on a tool. Set it on the view.`);
  }
}

function* checkTool(entry: ToolEntry, maxBytes: number): Iterable<Problem> {
  const { definition, listing, rules } = entry;
  if (isViewOnly(listing) && definition.destructive && !rules.consent) {
    const problem = "A client that knows no views offers this destructive tool to its model.";
    yield warning("view-only-consent", `${problem} Give it "consent".`);
  }
  const { view } = definition;
  if (!view) return;
  const tooLarge = whyTooLarge(entry, maxBytes);
  if (tooLarge) yield error("view-size", tooLarge);
  const { required } = listing.inputSchema;
  if (view.entrypoints?.length && Array.isArray(required) && required.length > 0) {
    const problem = `From an entry point the tool is called with {}, but it requires ${required.join(", ")}.`;
    yield error("view-entrypoint", `${problem} Make its arguments optional.`);
  }
  if (view.csp?.frameDomains?.length)
    yield warning("view-frames", 'Claude has been reported to ignore "frameDomains". Offer a link as well.');
  if (typeof view.domain === "string")
    yield warning("view-domain", 'Claude and ChatGPT want different forms of "domain". With true, each gets its own.');
  const unset = HINTS.filter((hint) => definition[hint] === undefined);
  if (unset.length > 0)
    yield warning("view-hints", `To list an app, ChatGPT requires true or false for: ${unset.join(", ")}.`);
}

/** Checks the author's own files. A library's code is left out, since it tests for what it may use. */
function* checkCode({ html, sources = new Map([["html", html]]), csp = {} }: BundledView): Iterable<Problem> {
  if (!html.includes("ui/initialize")) {
    const problem = "The view never connects to its host, so it gets no data, and may stay hidden.";
    yield warning("view-handshake", `${problem} Call connect() from "toolwright/view".`);
  }
  for (const [file, text] of sources) {
    if (file.endsWith(".json")) continue;
    const lines = text.split("\n").map((line) => (/^\s*(\/\/|\/?\*|<!--)/.test(line) ? "" : line));
    for (const [rule, pattern, message] of BLOCKED_CODE) {
      const index = lines.findIndex((line) => pattern.test(line));
      if (index >= 0) yield warning(rule, `${file}:${index + 1}: ${message}`);
    }
    const code = lines.join("\n");
    for (const [list, leads] of LOADS) {
      const matches = leads.flatMap((lead) => [...code.matchAll(new RegExp(`(?:${lead})${URL_IN_QUOTES}`, "gi"))]);
      for (const origin of new Set(matches.map((match) => match[1]!.toLowerCase()))) {
        if (!csp[list]?.some((allowed) => covers(allowed.toLowerCase(), origin)))
          yield error("view-csp", `${file}: Hosts block ${origin}. Add it to the view's "csp.${list}".`);
      }
    }
  }
}

function covers(allowed: string, origin: string): boolean {
  const [scheme = "", domain] = allowed.replace(/\/$/, "").split("*");
  return domain === undefined ? origin === scheme : origin.startsWith(scheme) && origin.endsWith(domain);
}
