import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { chromium, type Browser } from "playwright-core";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { run } from "../cli/support.ts";
import { executablePath } from "../console/browser/page.ts";
import { dev } from "../console/support.ts";
import { eventually, repository } from "../support/process.ts";
import { showView } from "./host.ts";
import { projectWith, toolWith } from "./support.ts";

const example = join(repository, "examples/board");
const EXPOSES = 'import { connect } from "toolwright/view";\nglobalThis.view = connect();\n';
const text = (value) => [{ type: "text", text: value }];

/** A project whose view gives the test its connection, as `view`. */
const exposing = (code = "", fields?, settings = {}) =>
  projectWith({
    "tools/board.ts": toolWith({ file: "./board.view.ts", ...settings }, fields),
    "tools/board.view.ts": EXPOSES + code,
  });

describe.skipIf(!executablePath)("in a browser", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath });
    return () => browser.close();
  });

  describe("under AppBridge", () => {
    test("the example shows its result, calls tools, and follows the host", async () => {
      const asked = [];
      const decline = ({ params }) => ({ action: asked.push(params.message) && "decline" });
      const options = { context: { theme: "light" }, answers: { "elicitation/create": decline } };
      const { page, frame, call, sent, send, sees } = await showView(browser, example, options);
      await sees("Loading…");
      await send("sendToolResult", await call("board"));
      await frame.getByRole("button", { name: "Start" }).first().click();
      await frame.getByRole("region", { name: "doing" }).getByText("wrong currency").waitFor();
      await eventually(async () => {
        const [{ params }] = await sent("ui/update-model-context");
        expect(params.content).toEqual(text("The user moved #1 to doing."));
      });

      await frame.getByRole("button", { name: "Delete" }).click();
      await frame.getByRole("alert").getByText("did not allow").waitFor();
      expect(asked).toEqual([expect.stringContaining("ticket_remove")]);

      const color = () => frame.evaluate("getComputedStyle(document.body).color");
      expect(await color()).toBe("rgb(0, 0, 0)");
      await send("sendHostContextChange", { theme: "dark" });
      await eventually(async () => expect(await color()).toBe("rgb(255, 255, 255)"));
      await eventually(async () => {
        const height = await frame.evaluate("Math.ceil(document.body.getBoundingClientRect().height)");
        expect(await page.getAttribute("iframe", "height")).toBe(String(height));
      });
    });

    test("a view that generate writes for React shows the result", async () => {
      const manifest = JSON.stringify({ dependencies: { "react-dom": "*" } });
      const cwd = projectWith({ "package.json": manifest }, ["esbuild", "react", "react-dom"]);
      await run(["generate", "tool", "board", "team:string", "--view"], { cwd });
      const { call, send, sees } = await showView(browser, cwd);
      await send("sendToolResult", await call("board", { team: "red" }));
      await sees('{"team":"red"}');
    });

    test("the snapshot follows a call, and a late listener gets it too", async () => {
      const context = { viewState: { tab: 2 }, styles: { variables: { "--font-sans": "serif" } } };
      const { frame, send } = await showView(browser, exposing(), { context });
      const has = (fields) =>
        eventually(async () => {
          expect(await frame.evaluate("new Promise((resolve) => view.subscribe(resolve))")).toMatchObject(fields);
        });
      await send("sendToolInputPartial", { arguments: { team: "r" } });
      await has({ status: "waiting", args: { team: "r" }, state: { tab: 2 } });
      await send("sendToolInput", { arguments: { team: "red" } });
      await has({ status: "running", args: { team: "red" } });
      await send("sendToolResult", { content: text("One"), structuredContent: { ids: [1] }, _meta: { cursor: "c" } });
      await has({ status: "done", data: { ids: [1] }, text: "One", meta: { cursor: "c" }, args: { team: "red" } });
      await send("sendToolResult", { content: text('{"ids":[2]}') });
      await has({ data: { ids: [2] }, meta: {} });
      await send("sendToolCancelled", { reason: "Stopped" });
      await has({ status: "cancelled", error: "Stopped" });
      expect(await frame.evaluate("getComputedStyle(document.body).fontFamily")).toBe("serif");
    });

    test("each request reaches the host, and a refusal reaches the view", async () => {
      const link = 'document.body.innerHTML = `<a href="https://example.com/a">Open</a>`;';
      const source = exposing(link, undefined, { displayModes: ["inline", "fullscreen"] });
      const modes = { availableDisplayModes: ["inline", "fullscreen"] };
      const context = { ...modes, viewState: null };
      const { frame, sent, send } = await showView(browser, source, { context });
      const outcome = (code) => frame.evaluate(`view.${code}.catch((error) => error.message)`);
      expect((await sent())[0].params.appCapabilities).toEqual(modes);
      expect(await outcome('call("board", {})')).toMatchObject({ text: "ok" });
      expect(await outcome('call("absent", {})')).toContain("Unknown tool");
      expect(await outcome('readResource("ui://views/board/0.html")')).toMatchObject([{ text: expect.any(String) }]);
      expect(await outcome('sendMessage("Hello")')).toBeUndefined();
      expect(await outcome('download("a b.csv", { mimeType: "text/csv", text: "1" })')).toBeUndefined();
      expect(await outcome('openLink("https://example.com/refused")')).toBe("The host refused to open a link.");
      expect(await outcome('requestDisplayMode("pip")')).toBe("inline");
      expect(await outcome('requestDisplayMode("fullscreen")')).toBe("fullscreen");
      expect(await outcome("saveState({ tab: 1 })")).toBe(true);
      expect(await outcome('saveState({ long: "a".repeat(200) })')).toContain("too large");

      await frame.getByRole("link").click();
      await eventually(async () => expect((await sent("ui/open-link"))[1].params.url).toBe("https://example.com/a"));
      await frame.evaluate('view.onTeardown(() => view.updateModelContext("Gone")); view.close()');
      await send("teardownResource");
      expect(await sent("ui/update-model-context")).toHaveLength(1);
      expect(await sent("ui/notifications/request-teardown")).toHaveLength(1);
    });

    test("no link replaces the view", async () => {
      const links = ["#end", "#", "", "other.html", "tel:123"].map((href) => `<a href="${href}">To ${href}.</a>`);
      const source = exposing(`document.body.innerHTML = '${links.join(" ")}<p id="end">End</p>';`);
      const { frame, sent, sees } = await showView(browser, source);
      const click = (href) => frame.getByText(`To ${href}.`, { exact: true }).click();
      await click("#end");
      await frame.locator("#end:target").waitFor();
      for (const href of ["#", "", "tel:123", "other.html"]) await click(href);
      await sees('not "other.html"');
      expect(await sent("ui/open-link")).toMatchObject([{ params: { url: "tel:123" } }]);
      expect(await sent("ui/initialize")).toHaveLength(1);
    });

    test("a host is not asked for what it has not declared", async () => {
      const { frame, sent } = await showView(browser, exposing(), { capabilities: {} });
      expect(await frame.evaluate('view.sendMessage("Hello").catch((error) => error.message)')).toBe(
        "This host cannot send a message.",
      );
      expect(await frame.evaluate("view.saveState({ tab: 1 })")).toBe(false);
      expect(await frame.evaluate("view.getSnapshot().state")).toEqual({ tab: 1 });
      expect([...(await sent("ui/message")), ...(await sent("ui/set-view-state"))]).toEqual([]);
    });

    test("a frame is never empty", async () => {
      const code = `view.subscribe(({ data }) => { if (data) document.getElementById("root").textContent = data.ids.join(); });`;
      const fields = "output: { ids: z.array(z.number()) }, execute: () => ({ ids: [] })";
      const { frame, send, sees } = await showView(browser, exposing(code, fields));
      await send("sendToolResult", { content: text("Two tickets") });
      await sees(/The host did not pass this view its data.\s+Two tickets/);
      await send("sendToolResult", { content: text("<b>Out of order</b>"), isError: true });
      await sees("<b>Out of order</b>");
      await send("sendToolResult", { content: [], structuredContent: { ids: [1, 2] } });
      await eventually(async () => expect(await frame.innerText("body")).toBe("1,2"));
      await send("sendToolResult", { content: [], structuredContent: {} });
      await frame.getByRole("alert").getByText("join").waitFor();
    });

    test("markup in a script stays text, and two scripts share one connection", async () => {
      const markup = "<!-- <script> </script> </SCRIPT >";
      const source = projectWith({
        "tools/board.ts": toolWith("./board.html"),
        "tools/board.html": `<!doctype html><script type="module" src="./a.view.js"></script>
          <script type="module">${EXPOSES}</script>`,
        "tools/a.view.js": `${EXPOSES} document.body.append(${JSON.stringify(markup)}.replace(/(?<!--)x/, ""));`,
      });
      const { frame, sent, sees } = await showView(browser, source);
      await sees(markup);
      expect(await frame.evaluate("document.compatMode")).toBe("CSS1Compat");
      expect(await sent("ui/initialize")).toHaveLength(1);
    });
  });

  describe("in the console", () => {
    async function preview(root) {
      const server = await dev(root);
      const page = await browser.newPage();
      onTestFinished(() => page.close());
      await page.goto(`${server.page}#tools/board`);
      await page.getByRole("button", { name: "Run", exact: true }).click();
      const view = page.frameLocator("iframe").frameLocator("iframe");
      return { server, page, view, events: page.getByRole("list", { name: "What the view did" }) };
    }

    test("a view calls tools, has consent asked outside it, and keeps its state through a save", async () => {
      const root = projectWith({}, ["esbuild", "preact"]);
      cpSync(example, root, { recursive: true });
      const { server, page, view, events } = await preview(root);
      await view.getByRole("button", { name: "Delete" }).click();
      const question = page.getByRole("region", { name: "View" }).locator("form");
      await question.getByText("ticket_remove").first().waitFor();
      await question
        .getByRole("button", { name: /^(Allow|Approve)/ })
        .first()
        .click();
      await events.getByText("The user deleted #4.").waitFor();

      await view.getByRole("checkbox").check();
      await events.getByText('{"hidesDone":true}').waitFor();
      await server.save("tools/board.css", `${readFileSync(join(root, "tools/board.css"))} h2 { color: red }`);
      const color = () =>
        view
          .locator("h2")
          .first()
          .evaluate((heading) => getComputedStyle(heading).color);
      await eventually(async () => expect(await color()).toBe("rgb(255, 0, 0)"));
      expect(await view.getByRole("checkbox").isChecked()).toBe(true);

      await server.save("tools/board.view.tsx", "const = 1;", /board\.view\.tsx:1[^]*last good version/);
      await page.getByLabel("Host", { exact: true }).selectOption("data");
      await view.getByText("The host did not pass this view its data.").waitFor();
    });

    test("a view has an origin of its own, and what its policy blocks is shown", async () => {
      const root = exposing('document.body.append("Shown");');
      const { server, page, view, events } = await preview(root);
      await view.getByText("Shown").waitFor();
      const [, sandbox, inner] = page.frames();
      const { origin } = new URL(server.page);
      expect(new URL(sandbox.url()).origin).not.toBe(origin);
      expect(await inner.evaluate("origin")).toBe("null");
      expect(await sandbox.evaluate("document.referrer")).toBe("");

      const health = `${server.url}/health`;
      const load = `fetch(${JSON.stringify(health)}, { mode: "no-cors" }).then(() => "loaded", () => "blocked")`;
      expect(await inner.evaluate(load)).toBe("blocked");
      await events.getByText(/connect-src.*csp\.connectDomains/).waitFor();
      await inner.evaluate('document.body.append(Object.assign(new Image(), { src: "./logo.png" }))');
      await events.getByText(/^logo\.png.*Import the file/).waitFor();

      const csp = { connectDomains: [new URL(health).origin] };
      const modelOnly = 'export const hidden = tool({ _meta: { ui: { visibility: ["model"] } }, execute: () => "" });';
      await server.save("tools/board.ts", toolWith({ file: "./board.view.ts", csp }) + modelOnly);
      const evaluate = (code) => page.frames().at(-1)!.evaluate(code);
      await eventually(async () => expect(await evaluate(`view && ${load}`)).toBe("loaded"));
      expect(await evaluate('view.call("board_hidden", {}).catch((error) => error.message)')).toContain("may not call");
    });
  });
});
