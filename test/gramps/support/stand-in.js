// A stateful stand-in for Gramps Web API 3.21, faults included. `replay.e2e.test.ts` holds it to recordings of the real one.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setImmediate as nextTurn } from "node:timers/promises";
import { typeLists } from "../../../src/gramps/model/types.ts";
import { Database } from "./database.js";
import { paged, present, search, select, structuredQuery } from "./lists.js";
import { complete, differs, fromSimple, HttpError, plurals, validate } from "./shapes.js";

const roles = ["guest", "member", "contributor", "editor", "owner"];
const permissions = [[], ["ViewPrivate"], ["AddObject"], ["EditObject", "DeleteObject"], []];
const classOf = Object.fromEntries(Object.entries(plurals).map(([_class, plural]) => [plural, _class]));
const KIND = `(${Object.values(plurals).join("|")})`;
const LIST_KEYS = "backlinks extend gql gramps_id handles keys page pagesize sort strip".split(" ");

/** 32 by 16 pixels: the left half red, the right half clear. */
const THUMBNAIL = Buffer.from(
  "AAAAHGZ0eXBhdmlmAAAAAG1pZjFhdmlmbWlhZgAAAXBtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAAADRpbG9jAAAAAERAAAIAAQAAAAABlAABAAAAAAAAADIAAgAAAAABxgABAAAAAAAAABoAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAAAAABAABhdjAxAAAAABVpbmZlAgAAAAACAABhdjAxAAAAAA5waXRtAAAAAAABAAAAr2lwcnAAAACKaXBjbwAAAAxhdjFDgSACAAAAABRpc3BlAAAAAAAAACAAAAAQAAAAEHBpeGkAAAAAAwgICAAAAAxhdjFDgQAcAAAAAA5waXhpAAAAAAEIAAAAOGF1eEMAAAAAdXJuOm1wZWc6bXBlZ0I6Y2ljcDpzeXN0ZW1zOmF1eGlsaWFyeTphbHBoYQAAAAAdaXBtYQAAAAAAAAACAAEDgQIDAAIEhAIFhgAAABppcmVmAAAAAAAAAA5hdXhsAAIAAQABAAAAVG1kYXQSAAoIOBD/7SAhoNIyJBPCYyaAAPCAAAAAxjc58FILFZ/OTqqb9vg1f9E95WH0qTYARBIACgUYEP/sKjIPE0AAAQC1TrpqCcOLUUvg",
  "base64",
);

const listed = (body, total = body.length, status = 200) => ({
  status,
  body,
  headers: { "x-total-count": `${total}` },
});

/** Each role is also a user, whose password is the role's name and `-pw`. */
export class StandIn {
  /** Every request so far, as `{ method, path, query, body }`. */
  requests = [];
  /** Runs before a request is served, and may answer it instead: with `{ status, body }`, or `"hang up"`. */
  intercept = async (_request, _serve) => undefined;
  version = "3.21.0";
  /** The clock of tokens and rate limits, in seconds. */
  now = () => Date.now() / 1000;
  /** The API takes one login a second. Most tests cannot wait for that. */
  limitsLogins = false;
  #lastCalls = {};
  #writing = 0;
  #isLocked = false;

  constructor({ home, bookmarks = {}, files = {}, ...tree }) {
    this.db = Object.assign(new Database(tree), { home });
    Object.assign(this, { bookmarks, files: { ...files } });
  }

  token(role, type = "access", iat = Math.floor(this.now())) {
    const claims = { type, sub: role, iat, exp: type === "access" ? iat + 900 : undefined, tree: "tree-1" };
    claims.permissions = permissions.slice(0, roles.indexOf(role) + 1).flat();
    return `header.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.signature`;
  }

  /** Answers `{ method, url, headers, bytes }` with `{ status, headers, body }`. */
  async answer({ method, url, headers = {}, bytes }) {
    const { pathname, searchParams } = new URL(url, "http://gramps.test");
    const request = {
      method,
      path: pathname.replace(/^\/api/, ""),
      query: Object.fromEntries(searchParams),
      headers,
      bytes,
    };
    if (headers["content-type"] === "application/json" && bytes?.length > 0) request.body = parse(bytes);
    this.requests.push(request);
    const serve = async () => {
      try {
        if (!pathname.startsWith("/api/")) return { status: 404, body: "<html>Not here</html>" };
        return { status: 200, ...(await this.#route(request)) };
      } catch (error) {
        return error instanceof HttpError ? error : { status: 500, body: "Internal Server Error" };
      }
    };
    return (await this.intercept(request, serve)) ?? serve();
  }

  /** For `vi.stubGlobal("fetch", …)`, where sockets, and even a `Response` with its stream, would be too slow. */
  fetch = async (url, { method, headers, body }) => {
    const answer = encode(await this.answer({ method, url, headers, bytes: body && Buffer.from(body) }));
    const { status } = answer;
    return {
      status,
      ok: status < 300,
      headers: new Map(Object.entries(answer.headers)),
      body: [Buffer.from(answer.body)],
    };
  };

  async listen() {
    const respond = async (request, response) => {
      const { method, url, headers } = request;
      const answer = await this.answer({ method, url, headers, bytes: await buffer(request) });
      if (answer === "hang up") return void request.socket.destroy();
      const { status, headers: fields, body } = encode(answer);
      response.writeHead(status, fields).end(body);
    };
    const server = createServer((request, response) => void respond(request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${server.address().port}`;
    this.close = () => server.close().closeAllConnections();
    return this;
  }

  #route(request) {
    const { method, path, headers } = request;
    const claims = this.#claims(headers.authorization, path);
    if (path.startsWith("/token/")) return this.#logIn(request, claims);
    const need = (...wanted) => {
      if (!wanted.every((permission) => claims.permissions.includes(permission))) throw new HttpError(403);
    };
    const call = { ...request, need, user: claims.sub, isGuest: claims.sub === "guest" };
    const matches = this.#routes.flatMap(([verb, pattern, serve]) => {
      const parts = pattern.exec(path)?.slice(1).map(decodeURIComponent);
      return parts ? [{ verb, serve: () => serve(call, ...parts) }] : [];
    });
    if (matches.length === 0) throw new HttpError(classOf[path.slice(1)] ? 308 : 404);
    const match = matches.find(({ verb }) => verb === method);
    if (!match) throw new HttpError(405);
    return method === "GET" || path.endsWith("/query/") ? match.serve() : this.#write(match.serve);
  }

  /** Two writes at once lock the database for good. */
  async #write(serve) {
    this.#isLocked ||= ++this.#writing > 1;
    await nextTurn();
    this.#writing--;
    if (this.#isLocked) throw new TypeError("database is locked");
    return serve();
  }

  #claims(authorization, path) {
    const refuse = (status, message) => new HttpError(status, message, { message });
    if (!authorization && path === "/token/") return undefined;
    if (!authorization) throw refuse(401, "Missing JWT");
    const claims = parse(Buffer.from(authorization.split(".")[1] ?? "", "base64url"));
    if (!claims) throw refuse(422, "Not enough segments");
    if (claims.exp < this.now()) throw refuse(401, "Token has expired");
    if (path !== "/token/" && (claims.type === "refresh") !== (path === "/token/refresh/"))
      throw refuse(422, "Wrong kind of token");
    return claims;
  }

  #logIn({ path, body }, claims) {
    if (this.limitsLogins && this.now() - this.#lastCalls[path] < 1) throw new HttpError(429);
    this.#lastCalls[path] = this.now();
    if (path === "/token/refresh/") return { body: { access_token: this.token(claims.sub) } };
    const { username, password } = body;
    if (!password) throw new HttpError(422, "json: password");
    if (!roles.includes(username) || password !== `${username}-pw`)
      throw new HttpError(403, "Invalid username or password");
    return { body: { access_token: this.token(username), refresh_token: this.token(username, "refresh") } };
  }

  #get(plural, handle) {
    const object = this.db.tables[classOf[plural]].get(handle);
    if (!object) throw new HttpError(404);
    return object;
  }

  #change({ user }, description, status, work) {
    const changes = this.db.transact(description, user, work);
    return listed(changes, changes.length, status);
  }

  #routes = [
    ["GET", "/metadata/", () => ({ body: this.#metadata() })],
    ["GET", "/types/custom/", () => ({ body: this.#customTypes() })],
    ["GET", "/bookmarks/", () => ({ body: this.bookmarks })],
    ["GET", "/search/", (call) => this.#search(call)],
    ["GET", "/transactions/history/", (call) => this.#history(call)],
    ["POST", "/transactions/", (call) => this.#transaction(call)],
    ["POST", "/objects/", (call) => this.#add(call, call.body, "Add multiple objects")],
    ["POST", "/media/", (call) => this.#upload(call)],
    ["GET", "/media/([^/]+)/(file|(?:cropped/[\\d/]+)?thumbnail/\\d+)", (_, handle, part) => this.#file(handle, part)],
    ["GET", `/${KIND}/`, (call, plural) => this.#list(call, classOf[plural])],
    [
      "POST",
      `/${KIND}/`,
      (call, plural) =>
        this.#add(call, [{ _class: classOf[plural], ...bodyOf(call, plural) }], `New ${classOf[plural]}`),
    ],
    [
      "POST",
      `/${KIND}/query/`,
      ({ body }, plural) => {
        if (this.version < "3.21") throw new HttpError(404);
        const { items, total } = structuredQuery(this.db, classOf[plural], body);
        return listed({ items }, total);
      },
    ],
    [
      "GET",
      `/${KIND}/([^/]+)`,
      ({ query, isGuest }, ...which) => ({ body: present(this.db, this.#get(...which), query, isGuest) }),
    ],
    [
      "PUT",
      `/${KIND}/([^/]+)`,
      (call, plural, handle) => {
        call.need("EditObject");
        const { _class } = this.#get(plural, handle);
        // It compares with another hash than the one that a GET sends.
        if (call.headers["if-match"]?.startsWith('"'))
          throw new HttpError(412, "Resource does not match provided ETag");
        return this.#change(call, `Edit ${_class}`, 200, () =>
          this.db.update(read({ ...bodyOf(call, plural), _class })),
        );
      },
    ],
    [
      "DELETE",
      `/${KIND}/([^/]+)`,
      (call, plural, handle) => {
        call.need("DeleteObject");
        const { _class } = this.#get(plural, handle);
        return this.#change(call, `Delete ${_class}`, 200, () => this.db.remove(_class, handle));
      },
    ],
  ].map(([verb, pattern, serve]) => [verb, new RegExp(`^${pattern}$`), serve]);

  #metadata() {
    const counts = Object.entries(plurals).map(([_class, plural]) => [plural, this.db.tables[_class].size]);
    return {
      database: { name: "example" },
      default_person: this.db.home,
      gramps: { version: "6.0.8" },
      gramps_webapi: { version: this.version },
      object_counts: Object.fromEntries(counts),
    };
  }

  #customTypes() {
    const lists = Object.values(typeLists).map((list) => [
      list.custom[0],
      [...(this.db.customTypes[list.class] ?? [])],
    ]);
    return Object.fromEntries(lists);
  }

  #list({ query, isGuest }, _class) {
    const unknown = Object.keys(query).find((key) => !LIST_KEYS.includes(key) || query[key] === "");
    if (unknown) throw new HttpError(422, `query: ${unknown}`);
    const show = (object) => present(this.db, object, query, isGuest);
    if (query.gramps_id) {
      if (_class === "Tag") throw new TypeError("Tags have no ID.");
      const object = this.db.byId(_class, query.gramps_id);
      if (!object || (isGuest && object.private)) throw new HttpError(404);
      return listed([show(object)]);
    }
    const objects = select(this.db, _class, query).filter((object) => query.handles || !(isGuest && object.private));
    return listed(paged(objects, query).map(show), objects.length);
  }

  #search({ query, isGuest }) {
    if (!query.query || query.type in classOf) throw new HttpError(422, "query");
    const found = search(this.db, query);
    const page = paged(found, { page: 1, ...query });
    const hits = page
      .filter((object) => !(isGuest && object.private))
      .map((object) => ({
        handle: object.handle,
        object_type: object._class.toLowerCase(),
        object: present(this.db, object, query, isGuest),
      }));
    return listed(hits, page.length > 0 ? found.length : 0);
  }

  #history({ query, need }) {
    need("ViewPrivate");
    const { after_id: after = 0, before_id: before = Infinity } = query;
    const entries = this.db.history.slice(after, before - 1);
    const page = paged(query.sort === "-id" ? entries.reverse() : entries, query).map(
      ({ user, changes, ...entry }) => ({
        ...entry,
        connection: { user: { name: user } },
        changes: changes.flatMap((change) => [
          { obj_class: "7", trans_type: 0, obj_handle: change.handle },
          {
            obj_class: change._class,
            trans_type: ["add", "update", "delete"].indexOf(change.type),
            obj_handle: change.handle,
            ...(query.old && { old_data: change.old ?? {} }),
            ...(query.new && { new_data: change.new ?? {} }),
          },
        ]),
      }),
    );
    return listed(page, entries.length);
  }

  /** It is atomic and checks `old`, and does nothing else: no links between people and families, and no unique IDs. */
  #transaction(call) {
    call.need("AddObject", "EditObject", "DeleteObject");
    const { body, query } = call;
    const items = query.undo ? body.toReversed().map((item) => ({ ...item, old: item.new, new: item.old })) : body;
    return this.#change(call, query.message ?? "Raw transaction", 200, () => {
      for (const { _class, handle, old, new: now } of items) {
        const stored = this.db.tables[_class].get(handle) ?? null;
        if (this.differs(old, stored)) throw new HttpError(400, "Object has changed");
        if (!old && _class !== "Tag" && !now.gramps_id) throw new HttpError(400, "Gramps ID missing");
        this.db.commit(_class, handle, now && complete(now));
      }
    });
  }

  differs = differs;

  #add(call, objects, description) {
    call.need("AddObject", ...(objects.some(({ _class }) => _class === "Family") ? ["EditObject"] : []));
    if (objects.length === 0 || !objects.every(({ _class }) => _class)) throw new HttpError(400, "Empty payload");
    return this.#change(call, description, 201, () => objects.map(read).forEach((object) => this.db.add(object)));
  }

  /** Whatever the body is, it is the file. */
  #upload(call) {
    call.need("AddObject");
    const mime = call.headers["content-type"];
    if (!mime) throw new HttpError(406, "Media type not recognized");
    const extension = { "image/png": "png", "text/plain": "txt", "application/json": "json", "audio/mpeg": "mp3" }[
      mime
    ];
    if (!extension) throw new TypeError("MIME type not recognized");
    const checksum = createHash("md5").update(call.bytes).digest("hex");
    const path = `${checksum}.${extension}`;
    this.files[path] = call.bytes;
    return this.#change(call, "New Media", 201, () => this.db.add(complete({ _class: "Media", checksum, mime, path })));
  }

  #file(handle, part) {
    const { path, mime } = this.#get("media", handle);
    if (!this.files[path]) throw new HttpError(404);
    if (part === "file") return { body: this.files[path], headers: { "content-type": mime } };
    if (!mime.startsWith("image/")) throw new HttpError(415);
    return { body: THUMBNAIL, headers: { "content-type": "image/avif" } };
  }
}

function parse(bytes) {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

function bodyOf({ body, headers }, plural) {
  if (!headers["content-type"]?.includes("json")) throw new HttpError(415);
  if (!body || (body._class ?? classOf[plural]) !== classOf[plural]) throw new HttpError(400, "Wrong object type");
  return body;
}

function read(body) {
  const object = fromSimple(body, body._class);
  validate(object);
  return complete(object);
}

function encode({ status, headers, body }) {
  const isJson = typeof body !== "string" && !Buffer.isBuffer(body);
  return {
    status,
    headers: { "content-type": isJson ? "application/json" : "text/plain", ...headers },
    body: isJson ? JSON.stringify(body) : body,
  };
}
