import { expect, test } from "vitest";
import { toLocations } from "../../src/cli/flags/locations.ts";

test("a header goes to one origin only", () => {
  const flags = { header: ["X-Key: secret"] };
  expect(() => toLocations(["a=https://a.example/mcp", "https://b.example/mcp"], flags)).toThrow('under "sources"');
  expect(toLocations(["https://a.example/one", "https://a.example/two"], flags)).toMatchObject([
    { headers: { "X-Key": "secret" } },
    { headers: { "X-Key": "secret" } },
  ]);
});

test.each([
  [["python", "x.py"], "-- python"],
  [["uvx some-server"], "-- uvx"],
  [["localhost:3000/mcp"], "http://"],
  [["docs=mcp.example.com/mcp"], "http://"],
])("a source that does not exist gets a hint: %j", (sources, hint) => {
  expect(() => toLocations(sources, {})).toThrow(hint);
});

test("any other path is left for the loader to judge", () => {
  expect(toLocations(["./gone/tool.ts"], {})).toEqual([{ path: "./gone/tool.ts" }]);
});
