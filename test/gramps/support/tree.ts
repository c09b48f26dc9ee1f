import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished } from "vitest";
import { gramps } from "../../../src/gramps/index.ts";
import { createServer } from "../../../src/server/index.ts";
import { folderWith } from "../../support/process.ts";
import { writeTree } from "./files.js";
import { StandIn } from "./stand-in.js";

export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAACAAAAAQCAYAAAB3AH1ZAAAACXBIWXMAAAPoAAAD6AG1e1JrAAAAMElEQVRIiWM4wcDwnxLMQCk4MeoAhtEoYBhNhP9Hs+GJ0YKIYbQoZhitjP4PVHUMADxdxxDS96gkAAAAAElFTkSuQmCC",
  "base64",
);

const record = (gramps_id, handle, fields) => ({ gramps_id, handle, ...fields });
const refs = (...handles) => handles.map((ref) => ({ ref }));
const event = (id, handle, type, dateval, place = "", more = {}) =>
  record(id, handle, { type, date: { dateval: [...dateval, false] }, place, ...more });
export const person = (id, first_name, surname, gender, more = {}) =>
  record(id, first_name.toLowerCase(), { gender, primary_name: { first_name, surname_list: [{ surname }] }, ...more });
const place = (id, value, outer?, more = {}) =>
  record(id, value.toLowerCase(), { name: { value }, placeref_list: outer ? refs(outer) : [], ...more });

/** Three generations of an invented family. Edith, I0003, has every kind of nested data. A handle is a first name. */
export function smallTree() {
  const link = { name: "link", value: "gramps://Person/handle/edith", ranges: [[4, 9]] };
  return {
    home: "tom",
    bookmarks: { people: ["edith"], places: ["leeds"] },
    files: {
      "portrait.png": PNG,
      "secret.png": PNG,
      "letter.txt": Buffer.from("Dear Tom"),
      "talk.mp3": Buffer.from("ID3\x04"),
    },
    people: [
      person("I0001", "Amos", "Hale", 1, {
        event_ref_list: refs("amos-birth"),
        birth_ref_index: 0,
        family_list: ["hales"],
      }),
      person("I0002", "Ruth", "O'Neill", 0, { family_list: ["hales"] }),
      person("I0003", "Edith", "Hale", 0, {
        primary_name: {
          first_name: "Edith",
          nick: "Edie",
          citation_list: ["entry"],
          date: { dateval: [0, 0, 1850, false] },
          surname_list: [
            { surname: "Hale", origintype: "Patrilineal" },
            { surname: "Núñez", prefix: "de", primary: false },
          ],
        },
        event_ref_list: [
          { ref: "edith-birth", citation_list: ["entry"], attribute_list: [{ type: "Father Age", value: "30" }] },
          { ref: "edith-death" },
        ],
        birth_ref_index: 0,
        death_ref_index: 1,
        parent_family_list: ["hales"],
        family_list: ["wards"],
        attribute_list: [{ type: "Occupation", value: "Weaver", citation_list: ["entry"], private: true }],
        media_list: [{ ref: "portrait", rect: [10, 10, 60, 60] }],
        lds_ord_list: [{ type: 2, famc: "hales", place: "leeds" }],
        urls: [{ path: "https://example.org/edith", type: "Web Home" }],
        note_list: ["story"],
        tag_list: ["todo"],
        private: true,
        added_by_another_program: ["12", "true"],
      }),
      person("I0004", "John", "Ward", 1, {
        family_list: ["wards"],
        person_ref_list: [{ ref: "edith", rel: "Neighbour" }],
      }),
      person("I0005", "Tom", "Ward", 1, {
        event_ref_list: refs("tom-birth"),
        birth_ref_index: 0,
        parent_family_list: ["wards"],
      }),
      person("I0006", "Lone", "Wolf", 2),
    ],
    families: [
      record("F0001", "hales", { father_handle: "amos", mother_handle: "ruth", child_ref_list: refs("edith") }),
      record("F0002", "wards", {
        type: "Married",
        father_handle: "john",
        mother_handle: "edith",
        child_ref_list: [{ ref: "tom", frel: "Stepchild", citation_list: ["entry"] }],
        event_ref_list: [{ ref: "wedding", role: "Family" }],
      }),
    ],
    events: [
      event("E0001", "amos-birth", "Birth", [0, 0, 1820]),
      event("E0002", "edith-birth", "Birth", [15, 3, 1850], "leeds", { citation_list: ["entry"] }),
      event("E0003", "edith-death", "Death", [1, 2, 1920], "york"),
      event("E0004", "wedding", "Marriage", [10, 3, 1875], "york"),
      event("E0005", "tom-birth", "Birth", [4, 7, 1876], "leeds"),
      event("E0006", "fair", "Fair", [0, 0, 1880]),
    ],
    places: [
      place("P0001", "England"),
      place("P0002", "Yorkshire", "england"),
      place("P0003", "Leeds", "yorkshire", { place_type: "City" }),
      place("P0004", "York", "yorkshire", { alt_names: [{ value: "Jórvík" }] }),
      place("P0005", "Maine"),
      { ...place("P0006", "York", "maine"), handle: "york-maine" },
    ],
    sources: [
      record("S0001", "register", {
        title: "Leeds parish register",
        author: "The vicar",
        reporef_list: refs("archive"),
      }),
    ],
    citations: [record("C0001", "entry", { source_handle: "register", page: "folio 12", confidence: 3 })],
    repositories: [record("R0001", "archive", { name: "County archive", type: "Archive" })],
    media: [
      record("O0001", "portrait", { desc: "Portrait", path: "portrait.png", mime: "image/png" }),
      record("O0002", "letter", { desc: "Letter", path: "letter.txt", mime: "text/plain" }),
      record("O0003", "talk", { path: "talk.mp3", mime: "audio/mpeg" }),
      record("O0004", "secret", { path: "secret.png", mime: "image/png", private: true }),
      record("O0005", "lost", { path: "lost.png", mime: "image/png" }),
    ],
    notes: [record("N0001", "story", { text: { string: "See Edith at the mill.", tags: [link] } })],
    tags: [{ handle: "todo", name: "ToDo" }],
  };
}

export async function startApi(tree: any = smallTree()): Promise<any> {
  const api: any = await new StandIn(tree).listen();
  onTestFinished(() => api.close());
  return api;
}

/**
 * The stand-in, the server on HTTP, and the official client. Nothing is hidden unless `privacy` says so.
 * With a `form`, the server reads the tree from such a file.
 */
export async function connect({ tree = smallTree() as any, user = "owner", form, ...options }: any = {}) {
  const api = await startApi(tree);
  const where = form
    ? await writeTree(folderWith(), form, tree)
    : { url: api.url, username: user, password: `${user}-pw` };
  const server = await createServer({
    ...gramps({ ...where, env: {}, privacy: "show-all", ...options }),
    log: () => {},
  });
  const client: any = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
  const fetch = (url, init) => server.fetch(new Request(url, init));
  await client.connect(new StreamableHTTPClientTransport(new URL("http://localhost/mcp"), { fetch }));
  onTestFinished(() => client.close().then(server.close));

  const call = async (name, args = {}, options?) => {
    const result = await client.callTool({ name, arguments: args }, options);
    return { ...result, text: result.content.flatMap((block) => block.text ?? []).join("\n") };
  };
  /** The whole tree, apart from when each object was last written. */
  const snapshot = () =>
    Object.fromEntries(
      Object.values<any>(api.db.tables).flatMap((table) =>
        [...table.values()].map(({ change: _, ...object }) => [`${object._class} ${object.handle}`, object]),
      ),
    );
  const damage = api.db.damage();

  return {
    api,
    client,
    call,
    snapshot,
    /** The text of a call that has to succeed, and to leave no new damage. */
    ok: async (name, args = {}) => {
      const result = await call(name, args);
      expect(result.isError, result.text).toBeFalsy();
      expect(api.db.damage().filter((fault) => !damage.includes(fault))).toEqual([]);
      return result.text;
    },
    /** The text of a call that has to fail, and to change nothing. */
    refused: async (name, args = {}) => {
      const before = snapshot();
      const result = await call(name, args);
      expect(result.isError, result.text).toBe(true);
      expect(snapshot()).toEqual(before);
      return result.text;
    },
    /** An object as it is stored, by its Gramps ID or handle. */
    stored: (name): any =>
      Object.values<any>(snapshot()).find((object) => object.gramps_id === name || object.handle === name),
    /** A request of someone else's. */
    other: (method, path, body?) => {
      const headers = { authorization: `Bearer ${api.token("editor")}`, "content-type": "application/json" };
      return api.answer({ method, url: `/api${path}`, headers, bytes: Buffer.from(JSON.stringify(body) ?? "") });
    },
    writes: () => api.requests.filter(isWrite),
  };
}

export function isWrite({ method, path }) {
  return method !== "GET" && !/^\/token|\/query\/$/.test(path);
}
