import { expect, test } from "vitest";
import { readProfiles } from "../../src/sources/profiles-file.ts";
import { folderWith } from "../support/process.ts";

const clean = "shared:\n  profile: café\n  profiles:\n    café:\n      tools: [a]\n      resources: [all]\n";
const read = (text) => readProfiles(folderWith({ "config/mcp.yml": text }));

test.each([
  ["LF", clean],
  ["CRLF and a BOM", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
  ["CR", clean.replaceAll("\n", "\r")],
  ["fields that are ActionMCP's own", `${clean}      options: { logging_enabled: true }\n  pool_size: 5\n`],
])("a file with %s reads like a clean one", async (_, text) => {
  expect(await read(text)).toEqual({ defaultProfile: "café", profiles: { café: { tools: ["a"], resources: ["*"] } } });
});

test.each([
  [`\`\`\`yaml\n${clean}\`\`\``, "mcp.yml:1: This is a Markdown code block"],
  [clean.replace("profile: ", "profile:\u00a0"), "mcp.yml:2: This line has a no-break space"],
  [clean.replace("tools", "tool"), 'the profile "café" has no field "tool". Did you mean "tools"?'],
  [clean.replace("profiles", "Profiles"), 'has no field "Profiles". Did you mean "profiles"?'],
  [clean.replace("profile:", "proflie:"), 'has no field "proflie". Did you mean "profile"?'],
])("a mistake is named, and nothing is offered by accident: %#", async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});
