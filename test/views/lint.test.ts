import { expect, test } from "vitest";
import { run } from "../cli/support.ts";
import { folderWith } from "../support/process.ts";
import { toolWith } from "./support.ts";

const CONNECTS = '<script>"ui/initialize"</script>';
const HINTS = "readOnly: true, destructive: false, openWorld: false,";

async function rulesFor({ html = "", view = {}, fields = HINTS, start = CONNECTS }) {
  const source = folderWith({
    "tools/board.ts": toolWith({ file: "./board.html", ...view }, `${fields} execute: () => ""`),
    "tools/board.html": `${start}\n${html}`,
  });
  const findings = JSON.parse((await run(["lint", "--json", "--all", source])).stdout);
  return findings.filter(({ rule }) => rule.startsWith("view-")).map(({ severity, rule }) => `${severity} ${rule}`);
}

test.each([
  ["error view-csp", { html: '<script src="https://cdn.example.com/a.js"></script>' }],
  ["error view-csp", { html: '<link href="https://cdn.example.com/a.css" rel="stylesheet">' }],
  ["error view-csp", { html: '<img srcset="https://cdn.example.com/a.png 2x">' }],
  [
    "error view-csp",
    {
      html: '<source srcset="https://example.com/a.png 1x,\n https://cdn.example.com/a.png 2x">',
      view: { csp: { resourceDomains: ["https://example.com"] } },
    },
  ],
  [
    "error view-csp",
    {
      html: '<video poster="https://cdn.example.com/a.png" src="https://example.com/a.mp4"></video>',
      view: { csp: { resourceDomains: ["https://example.com"] } },
    },
  ],
  ["error view-csp", { html: '<script>`<img srcSet={"https://cdn.example.com/a.png"} />`</script>' }],
  ["error view-csp", { html: '<track src="https://cdn.example.com/a.vtt">' }],
  ["error view-csp", { html: '<svg><image href="https://cdn.example.com/a.png"/></svg>' }],
  ["error view-csp", { html: '<base href="https://cdn.example.com/">' }],
  ["error view-csp", { html: "<style>p { background: url(https://cdn.example.com/a.png) }</style>" }],
  [
    "error view-csp",
    {
      html: "<script>fetch(`https://example.com/a`)</script>",
      view: { csp: { connectDomains: ["https://*.example.com"] } },
    },
  ],
  ["error view-entrypoint", { view: { entrypoints: ["global"] }, fields: `${HINTS} args: { team: z.string() },` }],
  ["error view-meta", { fields: `${HINTS} _meta: { ui: { resourceUri: "https://example.com" } },` }],
  ["warning view-meta", { fields: `${HINTS} _meta: { ui: { csp: {} } },` }],
  ["warning view-frames", { view: { csp: { frameDomains: ["https://maps.example.com"] } } }],
  ["warning view-domain", { view: { domain: "https://app.example.com" } }],
  ["warning view-storage", { html: '<script>localStorage.getItem("tab")</script>' }],
  ["warning view-form", { html: '<form onsubmit="save()"></form>' }],
  ["warning view-dialog", { html: '<script>confirm("Sure?")</script>' }],
  ["warning view-eval", { html: '<script>new Function("1")</script>' }],
  ["warning view-handshake", { start: "<p>A board</p>" }],
  ["warning view-hints", { fields: "readOnly: true," }],
  ["warning view-only-consent", { fields: "readOnly: false, destructive: true, openWorld: false, viewOnly: true," }],
])("%s for %j", async (rule, project) => {
  expect(await rulesFor(project)).toEqual([rule]);
});

test("what a host allows is not reported", async () => {
  const html = `<a href="https://example.org">A link</a><svg xmlns="http://www.w3.org/2000/svg"></svg>
    <img src="https://cdn.example.com/a.png" srcset="https://cdn.example.com/b.png 2x" data-src="https://example.org/a">
    <script>
    // Not localStorage, which throws.
    fetch("https://api.example.com/a"); dialog.confirm();</script>`;
  const csp = { resourceDomains: ["https://*.example.com"], connectDomains: ["https://api.example.com"] };
  expect(await rulesFor({ html, view: { csp } })).toEqual([]);
});
