import { describe, expect, test } from "vitest";
import { cli, folderWith, kitchen, serve } from "../support/process.ts";
import { transports } from "../support/wire.ts";
import { runOfficial } from "./tools.ts";

describe.each(["legacy", "modern"])("the Inspector CLI, in its %s era", (era) => {
  test.each(transports)("lists and calls over %s", async (transport) => {
    const target = transport === "http" ? [(await serve("http")).url] : [process.execPath, cli, "serve", kitchen];
    const env = { HOME: folderWith(), MCP_INSPECTOR_SECRET_STORE: "memory", MCP_AUTO_OPEN_ENABLED: "false" };
    const inspect = async (...args) => {
      const command = ["--cli", ...target, "--protocol-era", era, ...args];
      const { code, stdout, stderr } = await runOfficial("inspector/clients/launcher/build/index.js", command, { env });
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    };
    expect((await inspect("--method", "tools/list")).tools.map(({ name }) => name)).toContain("add");
    const { content } = await inspect("--method", "tools/call", "--tool-name", "add", "--tool-arg", "a=2", "b=3");
    expect(content).toEqual([{ type: "text", text: "5" }]);
  });
});
