import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { json } from "../../src/cli/edit/json.ts";
import { toml } from "../../src/cli/edit/toml.ts";

const seeded = { seed: 9, numRuns: 300 };
const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom('C:\\a b\\"c"', "// #", "\x7f\n", "'''"));
const entry = fc.record({ command: text, args: fc.array(text), env: fc.record({ "A.b": text }) });

describe("JSON", () => {
  const gap = fc.constantFrom("", " ", "\n", "\n\t", "\r\n  ", " /* a, } */ ", " // b, }\n");
  const object = (members) =>
    fc.tuple(fc.array(gap, { minLength: 12, maxLength: 12 }), fc.boolean()).map(([gaps, trailing]) => {
      const inner = members.map((member, index) => gaps[index * 2] + member + gaps[index * 2 + 1]).join(",");
      return `{${inner}${trailing && inner ? "," : ""}${gaps[11]}}`;
    });
  const file = fc
    .shuffledSubarray(['"a": {"command": "x"}', '"b": {}', '"ours": {"args": []}', '"c": null'])
    .chain(object)
    .chain((servers) => fc.shuffledSubarray(['"n": 12345678901234567890', `"servers": ${servers}`, '"z": []']))
    .chain(object);
  const comments = (source) => source.match(/\/\* a, } \*\/|\/\/ b, }/g);

  test("adding and removing a server keeps every other value and comment", () => {
    const property = fc.property(file, entry, (before, value) => {
      const { servers: { ours: _, ...others } = {} as any, ...rest }: any = json.parse(before);
      const without = json.remove(before, ["servers", "ours"]);
      const added = json.set(without, ["servers", "ours"], value);
      expect(json.parse(added)).toEqual({ ...rest, servers: { ...others, ours: value } });
      const removed = json.remove(added, ["servers", "ours"]);
      expect(json.parse(removed)).toEqual({ ...rest, servers: others });
      expect(comments(removed)).toEqual(comments(before));
      expect(removed.includes("12345678901234567890")).toBe("n" in rest);
    });
    fc.assert(property, seeded);
  });

  test("follows the file's indent and line ends, and a comment stays on its line", () => {
    const before = '{\r\n\t"servers": {\r\n\t\t"a": 1 // about a\r\n\t}\r\n}';
    const after = json.set(before, ["servers", "b"], { x: 1 });
    expect(after).toBe(
      '{\r\n\t"servers": {\r\n\t\t"a": 1, // about a\r\n\t\t"b": {\r\n\t\t\t"x": 1\r\n\t\t}\r\n\t}\r\n}',
    );
    expect(json.remove(after, ["servers", "b"])).toBe(before);
  });

  test.each(["", " \n", "// only this", '{"s": null}', '{"s": {"x": 1}, "s": {}}'])("adds to %j", (before) => {
    expect(json.parse(json.set(before, ["s", "a"], 1))).toEqual({ s: { a: 1 } });
  });

  test("removes a name that is there twice", () => {
    expect(json.parse(json.remove('{"s": {"a": 1, "b": 2, "a": 3}}', ["s", "a"]))).toEqual({ s: { b: 2 } });
  });
});

describe("TOML", () => {
  const layouts = {
    tables:
      '# top\n[s.a]\ncommand = "a" # kept\n\n[s."ours"]\ncommand = "x"\n\n# next\n[t]\nk = 1\n[s.ours.env]\nK = "v"',
    "inline entries": '[s] # kept\nours = { command = "x", env = { K = "v" } }\na = { command = "a" }\n',
    "one inline table": 's = { a = { command = "a" }, ours = { command = "x", env.K = "v" } } # kept\n',
    "dotted keys": 's.a.command = "a" # kept\r\ns.ours.command = "x"\r\ns.ours.env.K = "v"\r\n[t]\r\nk = 1\r\n',
    "a header in a string":
      'n = """\n[s.ours]\n""" # kept\n[[l]]\n[s.a]\ncommand = "a"\n[s.ours]\ncommand = "x"\nenv = { K = "v" }',
  };

  test.each(Object.entries(layouts))("edits %s", (_, before) => {
    const { s, ...rest }: any = toml.parse(before);
    const property = fc.property(entry, (value) => {
      let updated = toml.set(before, ["s", "ours", "command"], value.command);
      updated = toml.set(updated, ["s", "ours", "args"], value.args);
      updated = toml.set(updated, ["s", "ours", "env", "A.b"], value.env["A.b"]);
      expect(toml.parse(updated)).toEqual({
        ...rest,
        s: { a: s.a, ours: { ...value, env: { K: "v", ...value.env } } },
      });

      const removed = toml.remove(updated, ["s", "ours"]);
      expect(toml.parse(removed)).toEqual({ ...rest, s: { a: s.a } });
      expect(removed.match(/#.*/g)).toEqual(before.match(/#.*/g));
      expect(toml.parse(toml.set(removed, ["s", "ours"], value))).toEqual({ ...rest, s: { a: s.a, ours: value } });
    });
    fc.assert(property, { ...seeded, numRuns: 40 });
  });
});
