import { createTestClient } from "toolwright/testing";
import { expect, onTestFinished, test } from "vitest";

test("the latest release is fetched with the token, and its date is written for the locale", async () => {
  const client = await createTestClient({
    source: new URL("manifest.yml", import.meta.url),
    manifests: { secrets: { GITHUB_TOKEN: "a-token" } },
    fetch: ({ url, headers }) =>
      url.includes("/ada/engine/") && headers.get("authorization") === "Bearer a-token"
        ? Response.json({ tag_name: "v2.0", published_at: "2030-03-01T12:00:00Z" })
        : new Response(null, { status: 404 }),
  });
  onTestFinished(() => client.close());

  const found = await client.call("latest_release", { repository: "ada/engine", locale: "de" });
  expect(found.text).toBe("ada/engine v2.0, 1. März 2030");
  const missing = await client.call("latest_release", { repository: "ada/none" });
  expect(missing).toMatchObject({ isError: true, text: "GitHub answered 404 for ada/none." });
});
