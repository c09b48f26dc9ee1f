import { EventEmitter, once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { defineApp } from "../../src/index.ts";
import { loadSources } from "../../src/sources/load.ts";
import { buildRequest } from "../../src/sources/openapi/request.ts";
import { clientOf } from "../support/client.ts";
import { folderWith } from "../support/process.ts";
import { stubEnv } from "../support/server.ts";
import { connect } from "../support/wire.ts";
import { documentOf, fileOf, importApi, mockApi, partsOf } from "./support/openapi.ts";

const string = { type: "string" };
const strings = { type: "array", items: string };
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const get = (parameters = [] as any[], path = "/a", rest = {}) =>
  documentOf({ [path]: { get: { operationId: "run", parameters } } }, rest);
const post = (schema, { type = "application/json", encoding, parameters, required = true, ...rest }: any = {}) =>
  documentOf(
    {
      "/a": {
        post: { operationId: "run", parameters, requestBody: { required, content: { [type]: { schema, encoding } } } },
      },
    },
    rest,
  );
const swagger = (operation) => ({
  swagger: "2.0",
  info: {},
  paths: { "/a": { post: { operationId: "run", ...operation } } },
});
const argumentsOf = async (client) => Object.keys((await client.listTools())[0].inputSchema.properties);
const namesOf = async (client) => (await client.listTools()).map(({ name }) => name);
const load = async (source) => (await loadSources({ source }, () => {}))[0];

describe("parameters", () => {
  const pair = { R: 1, G: "a b" };
  test.each([
    [{ in: "path" }, pair, "/a/R,1,G,a%20b"],
    [{ in: "path", explode: true }, pair, "/a/R=1,G=a%20b"],
    [{ in: "path", style: "label" }, ["x", "y"], "/a/.x,y"],
    [{ in: "path", style: "matrix" }, ["x", "y"], "/a/;v=x,y"],
    [{ in: "path", style: "matrix", explode: true }, pair, "/a/;R=1;G=a%20b"],
    [{ in: "path", "x-multi-segment": true }, "heads/a b", "/a/heads/a%20b"],
    [{ in: "path" }, 0, "/a/0"],
    [{ in: "query" }, pair, "/a?R=1&G=a%20b"],
    [{ in: "query", explode: false }, pair, "/a?v=R,1,G,a%20b"],
    [{ in: "query" }, false, "/a?v=false"],
    [{ in: "query" }, "", "/a?v="],
    [{ in: "query" }, null, "/a"],
    [{ in: "query" }, 9007199254740993n, "/a?v=9007199254740993"],
    [{ in: "query", allowReserved: true }, "a/b&c#d+%", "/a?v=a/b%26c%23d%2B%25"],
    [{ in: "query", style: "deepObject" }, { a: { b: ["x"] } }, "/a?v%5Ba%5D%5Bb%5D%5B0%5D=x"],
    [{ in: "query", content: { "application/json": {} } }, { a: 1 }, "/a?v=%7B%22a%22%3A1%7D"],
    [{ in: "querystring", content: { "application/x-www-form-urlencoded": {} } }, { a: ["x", "y"] }, "/a?a=x&a=y"],
    [{ in: "querystring", content: { "application/json": {} } }, { a: 1 }, "/a?%7B%22a%22%3A1%7D"],
  ])("%o writes %o as %s", async (parameter, v, target) => {
    const { sent } = await importApi(get([{ name: "v", ...parameter }], parameter.in === "path" ? "/a/{v}" : "/a"));
    expect((await sent({ v })).target).toBe(target);
  });

  test("any text arrives as it was given, in its own place", () => {
    const parameters = new Map<string, any>([
      ["p", { name: "p", in: "path" }],
      ["q", { name: "q", in: "query" }],
    ]);
    const endpoint = {
      method: "GET",
      path: "/a/{p}/b",
      server: new URL("https://api.example.test/v1/"),
      parameters,
      fixed: [],
      body: undefined,
    };
    const text = fc.string({ unit: fc.constantFrom(..."a/?#&=+% \\'é\n;".split(""), "😀") });
    const property = fc.property(text, text, (p, q) => {
      fc.pre(p !== "");
      const { url } = buildRequest(endpoint, { p, q }, { additions: [], fixed: () => undefined });
      expect(url.pathname.split("/").map(decodeURIComponent)).toEqual(["", "v1", "a", p, "b"]);
      expect([...url.searchParams]).toEqual([["q", q]]);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  test.each([false, true])("a path value cannot lead to another path (x-multi-segment: %s)", async (multi) => {
    const { client, requests } = await importApi(get([{ name: "v", in: "path", "x-multi-segment": multi }], "/a/{v}"));
    for (const v of ["", ".", "..", "a/../b", null]) expect((await client.call("run", { v })).isError).toBe(true);
    expect(requests).toEqual([]);
  });

  test("an id that a JavaScript client may have rounded is refused, and is sent if it is quoted", async () => {
    const ids = { type: "array", items: { type: "integer", format: "int64" } };
    const { client, sent, requests } = await importApi(post(object({ ids })));
    expect((await client.call("run", { ids: [1, 1234567890123456800n] })).text).toMatch(/ids\[1\].*send it quoted/);
    expect(requests).toEqual([]);
    expect((await sent({ ids: ["1234567890123456800"] })).text).toBe('{"ids":[1234567890123456800]}');
    expect((await sent({ ids: [1234567890123456789n] })).text).toBe('{"ids":[1234567890123456789]}');
  });

  test("a required list cannot be empty, since the request would then have no such filter", async () => {
    const parameters = [
      { name: "ids", in: "query", required: true, schema: strings },
      { name: "paging", in: "query", required: true, schema: { type: "object" } },
    ];
    const { client, sent, requests } = await importApi(get(parameters));
    expect((await client.call("run", { ids: [], paging: {} })).text).toBe('"ids" needs at least one item.');
    expect(requests).toEqual([]);
    expect((await sent({ ids: ["1"], paging: {} })).target).toBe("/a?ids=1");
  });

  test("a header or a cookie cannot start another", async () => {
    const { client, requests } = await importApi(
      get([
        { name: "h", in: "header" },
        { name: "c", in: "cookie", style: "cookie" },
      ]),
    );
    expect((await client.call("run", { h: "a\r\nx: y" })).text).toMatch(/does not allow/);
    expect((await client.call("run", { c: "a; admin=1" })).text).toMatch(/cookie cannot/);
    expect(requests).toEqual([]);
  });

  test("a path's fragment is dropped, its query is merged, and no default is sent", async () => {
    const parameters = [
      { name: "q", in: "query" },
      { name: "page", in: "query", schema: { default: 1 } },
    ];
    const { sent } = await importApi(get(parameters, "/a?beta=true#refresh"));
    expect((await sent({ q: "x" })).target).toBe("/a?beta=true&q=x");
  });
});

describe("bodies", () => {
  test("only the parameter that clashes is renamed", async () => {
    const parameters = [
      { name: "id", in: "query" },
      { name: "body", in: "query" },
    ];
    const { client, sent } = await importApi(post(object({ id: string }), { parameters }));
    expect(await argumentsOf(client)).toEqual(["id__query", "body", "id"]);
    expect(await sent({ id__query: "1", body: "2", id: "3" })).toMatchObject({
      target: "/a?id=1&body=2",
      text: '{"id":"3"}',
    });
  });

  test.each([
    [strings, ["x"]],
    [string, "x"],
    [{ type: "object" }, { any: 1 }],
    [{ oneOf: [object({ a: string }), object({ a: string, b: string })] }, { a: "x" }],
  ])("%j is one argument", async (schema, body) => {
    const { sent } = await importApi(post(schema));
    expect((await sent({ body })).text).toBe(JSON.stringify(body));
  });

  test("an optional body is left out, or else is whole", async () => {
    const { client, sent } = await importApi(
      post(object({ a: string, b: string }, { required: ["a"] }), { required: false }),
    );
    expect((await sent()).headers["content-type"]).toBeUndefined();
    expect((await client.call("run", { b: "x" })).text).toMatch(/also needs: a/);
  });

  test("a read-only property is not asked for, at any depth and through allOf", async () => {
    const schemas = {
      Base: object({ id: string, next: { $ref: "#/components/schemas/Node" } }, { required: ["id"] }),
      Node: { allOf: [{ $ref: "#/components/schemas/Base" }, object({ id: { readOnly: true } })] },
    };
    const { client, sent } = await importApi(post({ $ref: "#/components/schemas/Node" }, { components: { schemas } }));
    expect(await argumentsOf(client)).toEqual(["next"]);
    expect((await sent({ next: { next: {} } })).text).toBe('{"next":{"next":{}}}');
  });

  test("a file is base64 with a name and a type, and never a path", async () => {
    const document = post(object({ file: { type: "string", format: "binary" } }), { type: "multipart/form-data" });
    const { client, sent } = await importApi(document);
    const [[, file]] = await partsOf(await sent({ file: { data: "AP8=", name: "a.png", mimeType: "image/png" } }));
    expect(file).toMatchObject({ name: "a.png", type: "image/png" });
    expect([...new Uint8Array(await file.arrayBuffer())]).toEqual([0, 255]);
    expect((await client.call("run", { file: { data: "./a.png" } })).text).toMatch(/base64/);
  });

  test.each([
    ["application/octet-stream", { data: "aGk=" }, "application/octet-stream", "hi"],
    ["application/xml", "<a/>", "application/xml", "<a/>"],
    ["*/*", { a: 1 }, "application/json", '{"a":1}'],
  ])("a body of type %s", async (type, body, sentType, text) => {
    const { sent } = await importApi(post({}, { type }));
    expect(await sent({ body })).toMatchObject({ headers: { "content-type": sentType }, text });
  });

  test("in 2.0, a list in a form is csv unless it says otherwise", async () => {
    const parameters = [
      { name: "a", in: "formData", ...strings },
      { name: "b", in: "formData", ...strings, collectionFormat: "multi" },
    ];
    const { sent } = await importApi(swagger({ parameters }));
    expect((await sent({ a: ["1", "2"], b: ["3", "4"] })).text).toBe("a=1,2&b=3&b=4");
  });

  test("a subtype's properties can be sent for a schema with a discriminator", async () => {
    const pet = { $ref: "#/components/schemas/Pet" };
    const Pet = object({ kind: string, friend: pet }, { discriminator: { propertyName: "kind" } });
    const { sent } = await importApi(post(pet, { components: { schemas: { Pet } } }));
    const dog = { kind: "Dog", barks: true, friend: { kind: "Cat", lives: 9 } };
    expect(JSON.parse((await sent(dog)).text)).toEqual(dog);
  });

  test.each([
    [{ ...string, enum: [2024, "all"] }, "2024"],
    [{ ...strings, enum: ["a", "b"] }, ["a"]],
  ])("the enum of %j does not make the argument unusable", async (schema, a) => {
    const { sent } = await importApi(post(object({ a: schema })));
    expect((await sent({ a })).text).toBe(JSON.stringify({ a }));
  });

  test("the config's Content-Type does not replace that of a form", async () => {
    const location = { headers: { "Content-Type": "application/json" } };
    const { sent } = await importApi(post(object({ a: string }), { type: "multipart/form-data" }), { location });
    expect(await partsOf(await sent({ a: "x" }))).toEqual([["a", "x"]]);
  });

  test("malformed constraints are dropped with a warning", async () => {
    const warnings: string[] = [];
    const schema = object({
      a: { enum: [] },
      b: { pattern: "(" },
      c: { type: "integer", minimum: 1, exclusiveMinimum: true, example: { $id: "x" } },
    });
    const { client, sent } = await importApi(post(schema), { log: (_, message) => warnings.push(message) });
    expect((await sent({ a: 1, b: "x", c: 2 })).text).toBe('{"a":1,"b":"x","c":2}');
    expect((await client.call("run", { c: 1 })).isError).toBe(true);
    expect(warnings.join()).toMatch(/malformed/);
  });
});

describe("replies", () => {
  const replyTo = async (status, type, body, headers = {}) =>
    (await importApi(get(), { answer: () => [status, { "content-type": type, ...headers }, body] })).client.call("run");

  test.each([
    ["application/hal+json", '{ "id": 9007199254740993 }', { type: "text", text: '{"id":9007199254740993}' }],
    ["application/json", "not json", { type: "text", text: "not json" }],
    ["text/csv; charset=latin1", Buffer.from([0xe9]), { type: "text", text: "é" }],
    ["image/png", Buffer.from([0, 255]), { type: "image", data: "AP8=", mimeType: "image/png" }],
    ["application/json", "", { type: "text", text: "200 OK" }],
  ])("%s", async (type, body, block) => {
    expect(await replyTo(200, type, body)).toMatchObject({ isError: false, content: [block] });
  });

  test("JSON is data, and the link to the next page is kept", async () => {
    const result = await replyTo(200, "application/json", "[1]", { link: '</a?page=2>; rel="next"' });
    expect(result.structuredContent).toEqual([1]);
    expect(result.text).toContain("page=2");
  });

  test.each([
    [301, true, "The API answered 301 Moved Permanently.\nMoved\nlocation: /b", ["POST"]],
    [302, false, "302 Found\nlocation: /b", ["POST"]],
    [303, false, "{}", ["POST", "GET"]],
    [308, false, "{}", ["POST", "POST"]],
  ])("a POST that is answered with %i", async (status, isError, text, methods) => {
    const { client, requests } = await importApi(post(object({ a: string })), {
      answer: ({ target }) => (target === "/a" ? [status, { location: "/b" }, "Moved"] : undefined),
    });
    expect(await client.call("run")).toMatchObject({ isError, text });
    expect(requests.map(({ method }) => method)).toEqual(methods);
  });

  test("an API that never answers is given up at the default time-out", async () => {
    const arrived = new EventEmitter();
    const fetch = () => new Promise(() => arrived.emit("request"));
    const source = { openapi: fileOf(post(object({ a: string }))), baseUrl: "https://api.example.test" };
    const client = await clientOf({ source, fetch, log: () => {} });
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
    const calling = client.call("run");
    try {
      await once(arrived, "request");
      await vi.advanceTimersByTimeAsync(61_000);
    } finally {
      vi.useRealTimers();
    }
    expect((await calling).text).toMatch(/timed out after 60 s.*\nThe API may have carried the request out/);
  });

  test("an error has the API's message, and a write is not repeated", async () => {
    const { client, requests } = await importApi(post(object({ a: string })), {
      answer: ({ text }, response) => (text === "{}" ? [503, {}, "Try later"] : void response.destroy()),
    });
    expect(await client.call("run")).toMatchObject({
      isError: true,
      text: "The API answered 503 Service Unavailable.\nTry later",
    });
    expect((await client.call("run", { a: "x" })).text).toMatch(/may have carried the request out/);
    expect(requests).toHaveLength(2);
  });
});

describe("credentials", () => {
  const KEY = "s3cret/key+0123";
  const secured = (scheme, parameters = [] as any[]) =>
    get(parameters, "/a", { security: [{ main: [] }], components: { securitySchemes: { main: scheme } } });
  const bearer = { type: "http", scheme: "bearer" };

  test.each([
    [bearer, { headers: { authorization: `Bearer ${KEY}` } }],
    [{ type: "oauth2" }, { headers: { authorization: `Bearer ${KEY}` } }],
    [{ type: "http", scheme: "basic" }, { headers: { authorization: `Basic ${btoa(`${KEY}:`)}` } }],
    [{ type: "apiKey", in: "query", name: "k" }, { target: `/a?k=${encodeURIComponent(KEY)}` }],
    [{ type: "apiKey", in: "cookie", name: "k" }, { headers: { cookie: `k=${KEY}` } }],
  ])("%j is sent, and is masked where the API echoes it", async (scheme, expected) => {
    stubEnv({ OPENAPI_AUTH_MAIN: KEY });
    const { client, requests } = await importApi(secured(scheme), {
      answer: ({ target, headers }) => [401, {}, JSON.stringify([target, headers])],
    });
    const { text } = await client.call("run");
    expect(requests[0]).toMatchObject(expected);
    expect(text).toContain("[secret]");
    expect(text).not.toMatch(/s3cret|czNjcmV0/);
  });

  test("each user has their own, and one who has none does not get the environment's", async () => {
    stubEnv({ OPENAPI_AUTH_MAIN: KEY });
    const credentials = { main: async (user) => (user.id === "a" ? "key-of-a" : undefined) };
    const { client, requests } = await importApi(secured(bearer), { location: { credentials } });
    for (const id of ["a", "b"]) await client.as({ id }).call("run");
    expect(requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer key-of-a", undefined]);
  });

  test("a credential can be the user's connected account", async () => {
    const api = await mockApi();
    const credentials = { main: (_, { account }) => account("docs") };
    const source = { openapi: fileOf(secured(bearer)), baseUrl: api.url, credentials };
    const client = await clientOf({ source, accounts: { docs: (user) => `token-of-${user.id}` } });
    await client.as({ id: "a" }).call("run");
    expect(api.requests[0].headers.authorization).toBe("Bearer token-of-a");
  });

  test("the caller's own token is not forwarded", async () => {
    const api = await mockApi();
    const app = defineApp({
      authenticate: (request) => (request.headers.has("authorization") ? { id: "a" } : undefined),
    });
    const wire = await connect({
      transport: "http",
      version: "2026-07-28",
      user: "a",
      app,
      source: { openapi: fileOf(secured(bearer)), baseUrl: api.url },
    });
    await wire.call("run", {});
    expect(api.requests[0].headers.authorization).toBeUndefined();
  });

  test("an operation that needs none gets none, and a user name in a reply is not masked", async () => {
    const paths = { "/a": { get: { operationId: "run", security: [{ main: [] }] } }, "/open": { get: {} } };
    const document = documentOf(paths, {
      components: { securitySchemes: { main: { type: "http", scheme: "basic" } } },
    });
    const location = { credentials: { main: `account-0001:${KEY}` } };
    const { client, sent } = await importApi(document, { location, answer: () => [200, {}, `account-0001 ${KEY}`] });
    expect((await client.call("run")).text).toBe("account-0001 [secret]");
    expect((await sent({}, "get_open")).headers.authorization).toBeUndefined();
  });

  test("a refusal names the variable that is not set", async () => {
    const { client } = await importApi(secured(bearer), { answer: () => [401], location: { prefix: "shop" } });
    expect((await client.call("shop_run")).text).toContain("OPENAPI_AUTH_SHOP_MAIN");
  });

  test("a refusal names the setting, if the config's empty value hides the variable", async () => {
    const location = { credentials: { main: undefined } };
    const { client } = await importApi(secured(bearer), { answer: () => [401], location });
    expect((await client.call("run")).text).toContain('has to set "credentials.main"');
  });

  test("a key in the base URL is masked in a reply and in a dry run", async () => {
    const api = await mockApi(({ target }) => [200, {}, target]);
    const source = { openapi: fileOf(get()), baseUrl: `${api.url}?api_key=key-0123456789` };
    expect((await (await clientOf({ source })).call("run")).text).toBe("/a?api_key=[secret]");
    const { url } = await (await load(source)).items[0].operation!.dryRun({}, undefined);
    expect(url).toBe(`${api.url}/a?api_key=[secret]`);
  });

  test.each(["application/x-www-form-urlencoded", "multipart/form-data"])(
    "an exploded object in %s cannot repeat a fixed name",
    async (type) => {
      const schema = object({ owner: string, extra: { type: "object" } });
      const document = post(schema, { type, encoding: { extra: { explode: true } } });
      const { client, requests } = await importApi(document, { location: { fixed: { owner: "u" } } });
      for (const extra of [{ owner: "x" }, { "owner[]": "x" }])
        expect((await client.call("run", { extra })).text).toMatch(/set by the server/);
      expect(requests).toEqual([]);
    },
  );

  test("an operation is left out if callers could write a fixed property into its XML", async () => {
    const document = post(object({ owner: string }), { type: "application/xml" });
    document.paths["/b"] = { get: { parameters: [{ name: "owner", in: "query" }] } };
    const source = await load({ openapi: fileOf(document), baseUrl: (await mockApi()).url, fixed: { owner: "u" } });
    expect(source.omitted).toMatchObject([{ name: "run", reason: expect.stringMatching(/"owner" cannot be fixed/) }]);
  });

  test("a fixed property of a union is neither shown nor asked for", async () => {
    const member = (name) => object({ owner: string, [name]: string }, { required: ["owner", name] });
    const schemas = { Card: member("card"), Pay: { oneOf: [{ $ref: "#/components/schemas/Card" }, member("iban")] } };
    const document = post({ $ref: "#/components/schemas/Pay" }, { components: { schemas } });
    const { client, sent } = await importApi(document, { location: { fixed: { owner: "u" } } });
    expect(JSON.stringify(await client.listTools())).not.toContain("owner");
    expect((await sent({ body: { card: "1" } })).text).toBe('{"card":"1","owner":"u"}');
  });

  test.each([
    ["application/json", [{ owner: "x" }]],
    ["application/x-www-form-urlencoded", "owner=x"],
  ])("a body of type %s that is no object cannot go round a fixed property", async (type, body) => {
    const one = object({ owner: string });
    const document = post({ oneOf: [one, { type: "array", items: one }, string] }, { type });
    const { client, requests } = await importApi(document, { location: { fixed: { owner: "u" } } });
    expect((await client.call("run", { body })).text).toMatch(/body must be an object/);
    expect(requests).toEqual([]);
  });

  test("a body that is one argument cannot repeat a fixed parameter", async () => {
    const document = post({ type: "object" }, { parameters: [{ name: "tenant", in: "query" }] });
    const { client, requests } = await importApi(document, { location: { fixed: { tenant: "t" } } });
    expect((await client.call("run", { body: { tenant: "x" } })).text).toMatch(/set by the server/);
    expect(requests).toEqual([]);
  });

  test("a redirect to another origin carries none", async () => {
    const other = await mockApi();
    const location = { credentials: { main: KEY }, allowHosts: [new URL(other.url).host] };
    const { client } = await importApi(secured({ type: "apiKey", in: "header", name: "k" }), {
      location,
      answer: () => [302, { location: other.url }],
    });
    await client.call("run");
    expect(JSON.stringify(other.requests[0].headers)).not.toContain(KEY);
  });

  test("two documents cannot send one variable to different origins", async () => {
    stubEnv({ OPENAPI_AUTH_MAIN: KEY });
    const sources = [await mockApi(), await mockApi()].map(({ url }) => ({
      openapi: fileOf(secured(bearer)),
      baseUrl: url,
    }));
    await expect(load(sources)).rejects.toThrow(/would send OPENAPI_AUTH_MAIN/);
  });

  test("a fixed value is hidden, and cannot be overridden", async () => {
    const parameters = [
      { name: "tenant", in: "query", required: true },
      { name: "filter", in: "query" },
    ];
    const document = post(object({ owner: string, a: string }, { additionalProperties: true }), { parameters });
    const { client, sent, requests } = await importApi(document, {
      location: { fixed: { tenant: "t", owner: (user) => user.id } },
      user: { id: "u" },
    });
    expect(await argumentsOf(client)).toEqual(["filter", "a"]);
    expect(await sent({ extra: 1 })).toMatchObject({ target: "/a?tenant=t", text: '{"extra":1,"owner":"u"}' });
    for (const args of [{ owner: "x" }, { tenant: "x" }, { filter: { tenant: "x" } }, { filter: { owner: "x" } }])
      expect((await client.call("run", args)).text).toMatch(/set by the server/);
    expect(requests).toHaveLength(1);
  });
});

describe("operations", () => {
  const shop = documentOf({
    "/pets/{id}": { get: { tags: ["pets"] }, delete: { operationId: "pets/remove", tags: ["pets"] } },
    "/search": { post: { operationId: "search", tags: ["search"] } },
  });

  test("hints follow from the method, and DELETE asks for consent", async () => {
    const { client, requests } = await importApi(shop);
    expect((await client.listTools()).map(({ annotations }) => annotations)).toEqual([
      { readOnlyHint: true },
      { destructiveHint: true, idempotentHint: true },
      { readOnlyHint: false },
    ]);
    expect((await client.call("pets_remove", { id: "1" }, { consent: false })).isError).toBe(true);
    expect(requests).toEqual([]);
  });

  test("policies change both", async () => {
    const app = defineApp({ policies: { pets_remove: { consent: false }, search: { readOnly: true } } });
    const { client, sent } = await importApi(shop, { app });
    expect((await client.listTools())[2].annotations).toMatchObject({ readOnlyHint: true });
    expect((await sent({ id: "1" }, "pets_remove")).method).toBe("DELETE");
  });

  test.each([
    [{ include: { tags: ["pets"], methods: ["get"] } }, ["get_pets_id"]],
    [{ include: [{ names: ["pets/*"] }, { paths: ["/s*"] }] }, ["pets_remove", "search"]],
    [{ exclude: { methods: ["DELETE", "PUT"] }, operations: { "GET /pets/{id}": { name: "pet" } } }, ["pet", "search"]],
  ])("%j", async (location, names) => {
    expect(await namesOf((await importApi(shop, { location })).client)).toEqual(names);
  });

  test.each([
    [{ exclude: { tags: ["pet"] } }],
    [{ exclude: { tag: ["pets"] } }],
    [{ operations: { serch: {} } }],
    [{ fixed: { di: "1" } }],
    [{ credentials: { key: "x" } }],
  ])("%j matches nothing, and stops the server", async (location) => {
    await expect(importApi(shop, { location })).rejects.toThrow(/"(pet|tag|serch|di|key)"/);
  });

  test("two entries for one operation stop the server, since one would be ignored", async () => {
    const operations = { search: { name: "find" }, "POST /search": { description: "Find" } };
    await expect(importApi(shop, { location: { operations } })).rejects.toThrow(/one operation twice/);
  });

  test("long and repeated ids give names that do not depend on the order", async () => {
    const ids = ["x".repeat(70), `${"x".repeat(70)}y`, "twice", "twice"];
    const entries = ids.map((operationId, index) => [`/${index}`, { get: { operationId } }]);
    const names = await namesOf((await importApi(documentOf(Object.fromEntries(entries)))).client);
    expect(new Set(names.filter(({ length }) => length <= 64)).size).toBe(4);
    expect(await namesOf((await importApi(documentOf(Object.fromEntries(entries.toReversed())))).client)).toEqual(
      names.toReversed(),
    );
  });
});

describe("documents and servers", () => {
  const withRef = ($ref) =>
    documentOf({ "/a": { get: { parameters: [{ $ref }] } }, "/b": { get: {} } }, { servers: [{ url: "/" }] });

  test("YAML is known by its content, with a BOM and CRLF, and the nearest server wins", async () => {
    const api = await mockApi();
    const lines = [
      "openapi: 3.0.3",
      `servers: [{ url: "${api.url}/root" }]`,
      "paths:",
      "  /a:",
      `    servers: [{ url: "${api.url}/path" }]`,
      "    get: {}",
    ];
    const client = await clientOf({
      source: join(folderWith({ "my api.yml": `\ufeff${lines.join("\r\n")}` }), "my api.yml"),
    });
    await client.call("get_a");
    expect(api.requests[0].target).toBe("/path/a");
  });

  test.each([
    [JSON.stringify(get()), /names no server.*--base-url/],
    ["openapi: 4.0.0", /2\.0 to 3\.2/],
    ["openapi: 3.0.0\npaths: [\n  a: : b", /api:\d: This is not valid YAML/],
  ])("%j is refused", async (text, message) => {
    await expect(load(join(folderWith({ api: text }), "api"))).rejects.toThrow(message);
  });

  test.each(["/openapi.json", "/v3/api-docs"])(
    "a document at %s reaches its own origin, and no other unless that is accepted",
    async (path) => {
      const other = await mockApi();
      const document = documentOf({ "/a": { get: {} }, "/b": { get: { servers: [{ url: other.url }] } } });
      const host = await mockApi(({ method }) => (method === "GET" ? [200, {}, JSON.stringify(document)] : [405]));
      const source = await load(host.url + path);
      expect(source.items.map(({ name }) => name)).toEqual(["get_a"]);
      expect(source.omitted![0].reason).toContain(other.url);
      expect((await load({ openapi: host.url + path, origins: [other.url] })).items).toHaveLength(2);
    },
  );

  test("references lead to files in the document's folder, each from its own place", async () => {
    const folder = folderWith({
      "api.json": JSON.stringify(withRef("parts/one.yaml#/P")),
      "parts/one.yaml": "P: { name: q, in: query, schema: { $ref: two.yaml } }",
      "parts/two.yaml": "type: integer",
    });
    const client = await clientOf({ source: { openapi: join(folder, "api.json"), baseUrl: (await mockApi()).url } });
    expect((await client.listTools())[0].inputSchema.properties).toEqual({ q: { type: "integer" } });
  });

  test.each(["../outside.yaml", "link.yaml", ".hidden.yaml", "#/nothing", "MOCK/p.yaml"])(
    "the reference %s loses one operation",
    async (ref) => {
      const { url, requests } = await mockApi();
      const parameter = "{ name: q, in: query }";
      const folder = folderWith({
        "in/api.json": JSON.stringify(withRef(ref.replace("MOCK", url))),
        "outside.yaml": parameter,
        "in/.hidden.yaml": parameter,
      });
      symlinkSync(join(folder, "outside.yaml"), join(folder, "in/link.yaml"));
      const source = await load({ openapi: join(folder, "in/api.json"), baseUrl: url });
      expect(source.items.map(({ name }) => name)).toEqual(["get_b"]);
      expect(source.omitted).toMatchObject([
        { name: "get_a", reason: expect.stringMatching(/outside|nothing|Blocked/) },
      ]);
      expect(requests).toEqual([]);
    },
  );

  test("aliases that stand for billions of schemas lose one operation", async () => {
    const levels = Array.from({ length: 40 }, (_, n) => `x-${n + 1}: &s${n + 1} { prefixItems: [*s${n}, *s${n}] }`);
    const paths = "paths: { /a: { get: { parameters: [{ name: q, in: query, schema: *s40 }] } }, /b: { get: {} } }";
    const folder = folderWith({ api: ["openapi: 3.1.0", "x-0: &s0 {}", ...levels, paths].join("\n") });
    const source = await load({ openapi: join(folder, "api"), baseUrl: (await mockApi()).url });
    expect(source.omitted).toMatchObject([{ name: "get_a", reason: expect.stringMatching(/more than 50000/) }]);
  });

  test("a document on the web cannot name a file", async () => {
    const file = `file://${fileOf({ name: "q", in: "query" })}`;
    const host = await mockApi(() => [200, {}, JSON.stringify(withRef(file))]);
    expect((await load({ openapi: host.url })).omitted![0].reason).toMatch(/cannot refer to a local file/);
  });
});
