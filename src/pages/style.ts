/** The one style sheet of all pages. It has the console's colours, and loads no font or image. */
export const STYLE = `
:root{color-scheme:light dark;--page:#f6f6f4;--card:#fff;--well:#f6f6f4;--line:#e0e1dc;--ink:#1e2322;--muted:#5f6663;--accent:#17695f;--on-accent:#fff;--warn:#8f5c00;--warn-well:#fdf5e4;--bad:#b3372c}
@media(prefers-color-scheme:dark){:root{--page:#111314;--card:#1a1d1e;--well:#232728;--line:#343a3b;--ink:#e4e7e5;--muted:#9ba4a1;--accent:#6cc7b8;--on-accent:#0d1f1c;--warn:#e3b261;--warn-well:#2b2517;--bad:#f0938a}}
*{box-sizing:border-box;margin:0;min-width:0}
body{background:var(--page);color:var(--ink);font:16px/1.5 system-ui,sans-serif;overflow-wrap:anywhere;padding:clamp(16px,12vw - 24px,12vh) 16px 32px}
main,header{max-width:30rem;margin:auto}
header{color:var(--muted);font-size:.875rem;font-weight:600;padding:0 4px 12px}
main{background:var(--card);border:1px solid var(--line);border-radius:14px;padding:clamp(20px,6vw,32px)}
main>*+*,form>*+*{margin-top:16px}
h1{font-size:1.375rem;line-height:1.25;letter-spacing:-.01em}
a{color:var(--accent)}
code,pre{font:.875rem/1.5 ui-monospace,Menlo,Consolas,monospace}
pre{background:var(--well);border-radius:8px;padding:12px;white-space:pre-wrap}
ul{padding-left:1.25em}
.question{font-size:1.125rem;font-weight:600;white-space:pre-wrap}
.muted{color:var(--muted);font-size:.875rem}
.warning{background:var(--warn-well);border-left:3px solid var(--warn);border-radius:6px;font-size:.9375rem;padding:10px 14px}
.facts{border-block:1px solid var(--line);padding:4px 0 14px}
.facts dt{color:var(--muted);font-size:.8125rem;margin-top:10px}
.actions{display:flex;flex-wrap:wrap;gap:12px;margin-top:24px}
button,.button,::file-selector-button{background:var(--card);border:1px solid var(--line);border-radius:8px;color:inherit;cursor:pointer;font:inherit;font-weight:600;min-height:44px;padding:9px 18px;text-align:center;text-decoration:none}
.actions>*{flex:1 1 7rem}
.primary{background:var(--accent);border-color:var(--accent);color:var(--on-accent)}
.danger{color:var(--bad)}
button:hover,.button:hover{filter:brightness(.95)}
:focus-visible{outline:2px solid var(--accent);outline-offset:2px}
input[type=file]{border:1px dashed var(--muted);border-radius:8px;font:inherit;padding:16px;width:100%}
::file-selector-button{display:block;margin-bottom:10px}
`;
