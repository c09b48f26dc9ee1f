// A page that hosts a view with the official AppBridge, in front of a real server.
import { buildSync } from "esbuild";
import { expect, onTestFinished } from "vitest";
import { policyFor } from "../../src/console/preview/sandbox.ts";
import { insertAtStart } from "../../src/features/views/resource.ts";
import { connectOfficial, officialClients } from "../support/official.ts";
import { repository } from "../support/process.ts";
import { serveInProcess } from "../support/server.ts";
import { expectValidMessage, viewOf } from "./support.ts";

const EVERYTHING = {
  serverTools: {},
  serverResources: {},
  openLinks: {},
  downloadFile: {},
  message: { text: {} },
  updateModelContext: { text: {} },
  viewState: { maxBytes: 100 },
};

const HOST = `import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";
  window.sent = [];
  window.show = async (html, capabilities, hostContext) => {
    const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", width: 700 });
    const { contentWindow } = document.body.appendChild(frame);
    addEventListener("message", ({ source, data }) => source === contentWindow && sent.push(data));
    window.bridge = new AppBridge(null, { name: "host", version: "1" }, capabilities, { hostContext });
    bridge.oncalltool = (params) => callServer("callTool", params);
    bridge.onreadresource = (params) => callServer("readResource", params);
    for (const name of ["onmessage", "onupdatemodelcontext", "ondownloadfile", "onsetviewstate"]) bridge[name] = async () => ({});
    bridge.onopenlink = async ({ url }) => ({ isError: url.includes("refused") });
    bridge.onrequestdisplaymode = async ({ mode }) => ({ mode });
    bridge.onsizechange = ({ height }) => (frame.height = height);
    await bridge.connect(new PostMessageTransport(contentWindow, contentWindow));
    await new Promise((resolve) => {
      bridge.oninitialized = resolve;
      frame.srcdoc = html;
    });
  };`;

let hostScript: string | undefined;

/** Shows the view of a project's tool `board`. Every message that it sends is checked when the test ends. */
export async function showView(browser, source, { capabilities = EVERYTHING, context = {}, answers = {} }: any = {}) {
  const stdin = { contents: HOST, resolveDir: repository };
  hostScript ??= buildSync({ stdin, bundle: true, write: false }).outputFiles[0].text;
  const { client, call } = await connectOfficial(officialClients[1], await serveInProcess("http", { source }), answers);
  const { text: html, _meta } = await viewOf(client, "board");

  const page = await browser.newPage();
  const sent = (method?): Promise<any[]> =>
    page.evaluate((wanted) => globalThis.sent.filter((one) => !wanted || one.method === wanted), method);
  onTestFinished(async () => {
    const messages = await sent();
    await page.close();
    expect(messages[0].method).toBe("ui/initialize");
    for (const message of messages) if (message.method?.startsWith("ui/")) expectValidMessage(message);
  });
  await page.exposeFunction("callServer", (method, params) => client[method](params));
  await page.addScriptTag({ content: hostScript });
  const policy = `<meta http-equiv="content-security-policy" content="${policyFor(_meta.ui.csp)}">`;
  await page.evaluate((given) => globalThis.show(...given), [insertAtStart(html, policy), capabilities, context]);
  const frame = await (await page.$("iframe")).contentFrame();
  /** Calls a method of the bridge. */
  const send = (method, params = {}) =>
    page.evaluate(([name, value]) => globalThis.bridge[name](value), [method, params]);
  return { page, frame, call, sent, send, sees: (text) => frame.getByText(text).first().waitFor() };
}
