import { expect, test } from "vitest";
import { findLeaks, hideSecrets } from "../../src/cli/secrets.ts";

test.each([
  [true, ["-----BEGIN OPENSSH", "PRIVATE KEY-----"].join(" ")],
  [true, `id = AKIA${"A1B2".repeat(4)}`],
  [true, `fetch(url, { key: "sk-proj-${"a1".repeat(12)}" })`],
  [true, `Authorization: "Bearer ${"a1".repeat(12)}"`],
  [true, 'const dbPassword = "hunter2hunter2";'],
  [true, `//registry.example.com/:_authToken=${"a1".repeat(12)}`],
  [true, `process.env.API_KEY ?? "${"a1".repeat(12)}"`],
  [true, `process.env["DB_PASSWORD"] || "hunter2hunter2"`],
  [true, `const token: string = "${"a1".repeat(12)}";`],
  [true, "postgres://app:s3cr3t@db/app"],
  [true, String.raw`"C:\\Users\\ann\\notes"`],
  [true, "file:///home/ann/notes"],
  [false, "const token = process.env.GITHUB_TOKEN_2;"],
  [false, 'const apiKey = "your-api-key-123";'],
  [false, "Authorization: `Bearer ${token}`"],
  [false, "postgres://user:password@host/database or ${user}:${pass}@host"],
  [false, 'token: tool.schema.string().describe("A token")'],
  [false, "https://example.com/home/about, ${root}/home/a and /usr/bin/env"],
  [false, "sk-learn-is-a-library-for-python and task-0123456789012345678901"],
  [false, 'const path = "/home/node/app"; // toolwright: shareable'],
])("a leak (%s): %s", (isLeak, line) => {
  expect(findLeaks("tool.ts", Buffer.from(line))).toHaveLength(isLeak ? 1 : 0);
});

test.each([
  [
    ["-H", "Authorization: Basic hunter2"],
    ["-H", "Authorization: ***"],
  ],
  [["--header=X-Auth: hunter2"], ["--header=X-Auth: ***"]],
  [
    ["-e", "PAT=hunter2", "--pass", "hunter2=="],
    ["-e", "PAT=***", "--pass", "***"],
  ],
  [
    ["p=/a", "--", "env", "PIN=hunter2"],
    ["p=/a", "--", "env", "PIN=***"],
  ],
  [
    ["Host=db;Password=hunter2", '{"apiKey":"hunter2"}'],
    ["Host=db;Password=***", '{"apiKey":***'],
  ],
  [[`ghp_${"a1".repeat(18)}`], ["***"]],
  [[`https://example.org/s/${"a1".repeat(12)}/mcp`], ["https://example.org/s/***/mcp"]],
  [["--path", "/a", "https://example.org/a-long-name-of-a-server-v2/mcp"], undefined],
])("%j is shown as %j", (words, shown) => expect(hideSecrets(words)).toEqual(shown ?? words));
