import { isDeepStrictEqual } from "node:util";
import { describe, expect, test } from "vitest";
import { hasSharedData, sharedJson } from "../support/shared.ts";
import { StandIn } from "./support/stand-in.js";

/** What the stand-in does not imitate, because the server never asks for it. The contract test holds it to that. */
const unusedPaths = [
  /[?&](profile|dates|rules|filter|oql|skipkeys|soundex|formats|locale|filemissing|semantic|name_format)=/,
  /^\/api\/(users|trees|name-|exporters|types\/(?!custom\/$)|bookmarks\/.|living|relations|facts|timelines|objects\/delete)/,
  /\/(timeline|merge|span|undo)\b/,
  /^\/api\/transactions\/history\/\d|extend=backlinks/,
];
const isUnused = ({ method, path }) =>
  unusedPaths.some((pattern) => pattern.test(path)) || (method === "PUT" && path.includes("/file"));

/** Where only the status is held to the recording: tokens, types, and what its search index takes in. */
const statusOnly = /^\/api\/(token|search|types)/;

/** These follow from a merge, which answers with no changes to copy, or hang on a detail that is not recorded. */
const unrepeatable =
  /^(merge\/|history\/(newest first|metadata after)|lock\/next read|media write\/JSON|filter\/structured query$)/;

/** A body without what differs from run to run, or has no order. */
function comparable(body, { method, path }) {
  const tidy = JSON.parse(JSON.stringify(body), (key, value) => {
    if (key === "backlinks")
      for (const handles of Object.values<any>(value)) handles.sort?.((one, other) => (one < other ? -1 : 1));
    if (key === "extended") return { ...value, backlinks: null, primary_parent_family: null };
    if (key === "source" && value.handle) return { ...value, extended: null };
    if (key === "origintype" && path.includes("strip=")) return undefined;
    return key === "change" ? undefined : value;
  });
  if (path.includes("/history/")) {
    return tidy.map(({ connection, changes }) => {
      const handles = changes.filter((change) => change.obj_class !== "7").map((change) => change.obj_handle);
      return { user: connection.user.name, handles: new Set(handles) };
    });
  }
  if (path.includes("/metadata/")) return [tidy.object_counts, tidy.default_person ?? null, tidy.gramps_webapi.version];
  if (path.includes("/query/")) return tidy.items;
  // Gramps may write an object twice in one transaction. What counts is how each ends.
  return method === "GET" ? tidy : Object.fromEntries(tidy.map((change) => [change.handle, change.new]));
}

describe.skipIf(!hasSharedData)("the stand-in for the API", () => {
  test("answers the recorded requests as the real one did", { timeout: 300_000 }, async () => {
    const exchanges = sharedJson("gramps/exchanges.json");
    const tree = sharedJson("gramps/tree.json");
    const recorded = (name) => exchanges.find((exchange) => exchange.name === name).response.body;
    const api = new StandIn({
      ...tree,
      home: recorded("meta/metadata").default_person,
      bookmarks: recorded("bookmarks/all"),
      files: Object.fromEntries(tree.media.map(({ path }) => [path, Buffer.from("scan")])),
    });
    let clock = 1e9;
    Object.assign(api, { now: () => clock, limitsLogins: true });

    const mismatches = [];
    let replayed = 0;
    for (const { name, request, response } of exchanges) {
      if (response.status !== 429) clock += 2;
      const changes = Array.isArray(response.body)
        ? response.body.filter((change) => change?._class && change.type)
        : [];
      if (isUnused(request)) {
        // What such a write did still has to happen, since later requests build on it.
        if (changes.length > 0)
          api.db.transact(name, /:(\w+)>/.exec(request.headers.Authorization)[1], () =>
            changes.forEach((c) => api.db.commit(c._class, c.handle, c.new)),
          );
        continue;
      }
      const added = changes.filter(({ type }) => type === "add").map((change) => change.new);
      api.db.identify = () => added.shift() ?? {};

      const headers = Object.fromEntries(
        Object.entries<string>(request.headers).map(([key, value]) => [key.toLowerCase(), value]),
      );
      headers.authorization &&= headers.authorization.replace(/<(\w+):?(\w*)>/, (_, kind, role) =>
        api.token(role, kind.startsWith("REFRESH_") ? "refresh" : "access", kind.includes("EXPIRED") ? 0 : clock),
      );
      const { body } = request;
      if (body && typeof body === "object" && !body.$binary) headers["content-type"] ??= "application/json";
      const bytes = body?.$binary
        ? Buffer.from(body.base64, "base64")
        : Buffer.from(typeof body === "string" ? body : body ? JSON.stringify(body) : "");
      const answer = await api.answer({ method: request.method, url: request.path, headers, bytes });
      if (unrepeatable.test(name)) continue;
      replayed++;

      const view = ({ status, headers: fields, body: content }) => {
        if (status >= 300 || content?.$binary || Buffer.isBuffer(content) || typeof content === "string")
          return { status };
        if (statusOnly.test(request.path)) return { status };
        const total =
          request.method === "GET" && !request.path.includes("/history/") ? fields?.["x-total-count"] : undefined;
        return { status, total, body: comparable(content, request) };
      };
      if (!isDeepStrictEqual(view(answer), view(response)))
        mismatches.push({ name, ours: view(answer), real: view(response) });
    }

    expect(mismatches).toEqual([]);
    expect(replayed).toBeGreaterThan(570);
  });
});
