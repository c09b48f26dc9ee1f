// The frame between the console and a view. It is served from a port of its own, so that no view shares an origin with
// the console's API. It holds no secret, and shows only what its parent sends it.
import { getOwn } from "../../core/json.ts";
import { isCspOrigin, type ViewCsp } from "../../core/view.ts";
import { insertAtStart } from "../../features/views/resource.ts";
import { listen } from "../../server/node-http.ts";

/** The frames that a page may hold, for the console's own policy. */
export const SANDBOX_SOURCE = "http://127.0.0.1:*";

const REPORT_VIOLATIONS = `addEventListener("securitypolicyviolation", (event) =>
  parent.postMessage({ report: "violation", directive: event.effectiveDirective, blocked: event.blockedURI }, "*"));`;

const REPORT_ERRORS = `addEventListener("error", ({ message }) => parent.postMessage({ report: "error", message }, "*"));
addEventListener("unhandledrejection", ({ reason }) =>
  parent.postMessage({ report: "error", message: String(reason) }, "*"));`;

// The view's frame inherits the policy, which also keeps that frame from going to another page. It gets only
// "allow-scripts", as in the strictest hosts.
const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>View</title><style>html, body, iframe { display: block; width: 100%; height: 100%; margin: 0; border: 0 }</style>
<body><script>
${REPORT_VIOLATIONS}
const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", title: "View" });
const useTheme = (theme) => theme && (document.documentElement.style.colorScheme = theme);
addEventListener("message", ({ source, data }) => {
  const isForSandbox = String(data?.method).startsWith("ui/notifications/sandbox-");
  if (source !== parent) {
    if (source === frame.contentWindow && !isForSandbox) parent.postMessage(data, "*");
  } else if (!isForSandbox) {
    // A browser paints a frame's background unless its colour scheme is its parent's.
    useTheme((data.result?.hostContext ?? data.params)?.theme);
    frame.contentWindow?.postMessage(data, "*");
  } else if (!frame.isConnected) {
    const { html, policy, allow } = data.params;
    document.head.append(Object.assign(document.createElement("meta"), { httpEquiv: "content-security-policy", content: policy }));
    document.body.append(Object.assign(frame, { allow, srcdoc: html }));
  }
});
parent.postMessage({ jsonrpc: "2.0", method: "ui/notifications/sandbox-proxy-ready", params: {} }, "*");
</script>`;

/** Serves the sandbox for the life of the process, and returns its address. */
export async function openSandbox(): Promise<string> {
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "frame-ancestors http://127.0.0.1:* http://localhost:*",
    "cache-control": "no-store",
  };
  const { origin } = await listen((_, response) => response.writeHead(200, headers).end(PAGE), "127.0.0.1", 0);
  return `${origin}/`;
}

/** Adds the script by which a view reports what is blocked and what it throws. */
export function withReports(html: string): string {
  return insertAtStart(html, `<script>${REPORT_VIOLATIONS}${REPORT_ERRORS}</script>`);
}

/** Returns the policy for a view. `csp` may come from another server, so whatever is not an origin is left out. */
export function policyFor(csp: unknown): string {
  const origins = (list: keyof ViewCsp): unknown[] => [getOwn(csp, list)].flat().filter(isCspOrigin);
  const resources = origins("resourceDomains");
  const directives = {
    "default-src": [],
    "script-src": ["'unsafe-inline'", ...resources],
    "style-src": ["'unsafe-inline'", ...resources],
    "img-src": ["data:", ...resources],
    "media-src": ["data:", ...resources],
    "font-src": resources,
    "connect-src": origins("connectDomains"),
    "frame-src": origins("frameDomains"),
    "base-uri": origins("baseUriDomains"),
    "form-action": [],
  };
  return Object.entries(directives)
    .map(([name, sources]) => `${name} ${sources.join(" ") || "'none'"}`)
    .join("; ");
}
