import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { readProfiles } from "../../src/sources/project/profiles-file.ts";
import { folderWith } from "../support/process.ts";

const clean = "shared:\n  profile: café\n  profiles:\n    café:\n      tools: [a]\n      resources: [all]\n";
const PRIMARY = "  profiles:\n    primary:\n      tools: [search]\n";
const ALL = PRIMARY.replace("search", "all");

function read(text, environment = "") {
  vi.stubEnv("NODE_ENV", environment);
  return readProfiles(folderWith({ "config/mcp.yml": text }));
}

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["LF", clean],
  ["CRLF and a BOM", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
  ["CR", clean.replaceAll("\n", "\r")],
  ["fields that are ActionMCP's own", `${clean}      options: { logging_enabled: true }\n  pool_size: 5\n`],
  ["ActionMCP's mappings", `${clean}  connects_to: { database: { writing: main } }\n  oauth: { provider: x }\n`],
  ["empty and unusual environments", `${clean}development:\nqa:\n  session_store_type: volatile\n`],
  ["an anchor", `${clean.replace("shared:", "default: &default")}development:\n  <<: *default\n`],
])("a file with %s reads like a clean one", (_, text) => {
  const { defaultProfile, profiles } = read(text);
  expect(defaultProfile).toBe("café");
  expect(profiles).toEqual({ café: { tools: ["a"], resources: ["*"] } });
});

test.each([
  ["", "mcp.yml:1: The file is empty"],
  ["# profiles to come\n", "mcp.yml:1: The file is empty"],
  ["shared:\n  profiles:\n", "mcp.yml:1: The file is empty"],
  [`\`\`\`yaml\n${clean}\`\`\``, "mcp.yml:1: This is a Markdown code block"],
  [clean.replace("profile: ", "profile:\u00a0"), "mcp.yml:2: This line has a no-break space"],
  [`${clean}shared:\n`, "mcp.yml:7: This is not valid YAML"],
  [`${clean}test:\n  <<: *gone\n`, "mcp.yml:8: This is not valid YAML"],
  [clean.replace("tools", "tool"), 'mcp.yml:5: The profile "café" has no field "tool". Did you mean "tools"?'],
  [`${clean}      except: [b]\n`, 'mcp.yml:7: The profile "café" has no field "except"'],
  [clean.replace("profiles", "Profiles"), /mcp.yml:3: .* no field "Profiles". Did you mean "profiles"/],
  [clean.replace("profile:", "proflie:"), /mcp.yml:2: .* no field "proflie". Did you mean "profile"/],
  [clean.replace("profile:", "default_profile:"), /mcp.yml:2: .* Did you mean "profile"/],
  [clean.replace("profile: café", "profile: [café]"), 'mcp.yml:2: "profile" must be the name of one profile'],
  [`${clean}  authentification: [jwt]\n`, /mcp.yml:7: .* Did you mean "authentication"/],
  ["mine:\n  tols: [a]\n", /mcp.yml:2: .* Did you mean "tools"/],
  [`shard:\n${PRIMARY}`, /mcp.yml:1: The section "shard" .* Did you mean "shared"/],
  [`default:\n${PRIMARY}`, /mcp.yml:1: The section "default" .* Did you mean "shared"/],
  [`${clean}prodution:\n${PRIMARY}`, /mcp.yml:7: .* Did you mean "production"/],
  [`${clean}prod:\n${PRIMARY}`, /mcp.yml:7: .* Did you mean "production"/],
  [`shared:\n${PRIMARY.replace("primary", "primery")}`, /mcp.yml:3: .* Did you mean "primary"/],
  ["Primary:\n  tools: [a]\n", /mcp.yml:1: .* Did you mean "primary"/],
  [`${clean}production:\n${PRIMARY.replace("primary", "cafe")}`, /mcp.yml:9: .* Did you mean "café"/],
  [`${clean}production:\n${PRIMARY.replace("tools", "tols")}`, /mcp.yml:10: .* Did you mean "tools"/],
  ["shared:\n  tools: [a]\n", /mcp.yml:1: .* go under "profiles"/],
  ["tools: [a]\n", /mcp.yml:1: .* go under "profiles"/],
  ["shared:\n  profiles:\n    tools: [a]\n", /mcp.yml:2: "profiles" must map/],
  ["shared:\n  mcp:\n    profile: a\n", /mcp.yml:2: .* directly in a section/],
])("%j is refused, with its line", (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test("a no-break space after a key is named as the cause", () => {
  expect(() => read(`shared:\n${PRIMARY}development:\n  profile:\u00a0primary\n`)).toThrow(/:6: .*no-break space/);
});

describe("the section of another environment", () => {
  test.each([
    [`production:\n${PRIMARY}`, "", /mcp.yml:1: .* NODE_ENV is not set/],
    [`production:\n${PRIMARY}`, "live", /mcp.yml:1: .* NODE_ENV is "live"/],
    [`shared:\n${ALL}production:\n${PRIMARY}`, "", /mcp.yml:5: .* NODE_ENV is not set/],
  ])("stops the start if every tool would be offered by accident: %#", (text, environment, message) => {
    expect(() => read(text, environment)).toThrow(message);
  });

  test.each([
    [`development:\nproduction:\n${PRIMARY}`, "", undefined],
    [`shared:\n${ALL}production:\n${PRIMARY}`, "development", ["*"]],
    [`shared:\n${PRIMARY}test:\n${ALL}`, "", ["search"]],
    [`shared:\n${ALL}production:\n${PRIMARY}`, "production", ["search"]],
  ])("is left aside where that is meant: %#", (text, environment, tools) => {
    expect(read(text, environment).profiles.primary?.tools).toEqual(tools);
  });
});

test.each(["mcp.yml", "config/MCP.YML", "config/mcp.yml.txt", "config/mpc.yml"])("%s is not ignored", (name) => {
  expect(() => readProfiles(folderWith({ [name]: clean }))).toThrow("would be ignored");
});

test("of mcp.yml and mcp.yaml, neither is ignored", () => {
  const root = folderWith({ "config/mcp.yml": clean, "config/mcp.yaml": clean });
  expect(() => readProfiles(root)).toThrow("mcp.yaml would be ignored");
});

test.each([
  [["profile"], 2],
  [["profiles", "café", "resources", "all"], 6],
  [["profiles", "café", "tools", "c"], 12],
])("%j is located in the section that wins", (path, line) => {
  const override = "development:\n  profiles:\n    café:\n      tools:\n        - b\n        - c\n";
  expect(read(clean + override).locate(path)).toContain(`${join("config", "mcp.yml")}:${line}`);
});
