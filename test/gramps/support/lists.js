// The stand-in's reads of records: lists, structured queries and search.
import { classByReference, handlesIn, HttpError, isObject, plurals, toSimple } from "./shapes.js";

const extensions = {
  child_ref_list: "children",
  father_handle: "father",
  mother_handle: "mother",
  parent_family_list: "parent_families",
  place: "place",
  source_handle: "source",
};

const isEmpty = (value) =>
  value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);

/** Drops the members and items for which `isDropped` holds. */
function prune(value, isDropped, items) {
  if (Array.isArray(value))
    return value.filter((item) => !items || !isDropped(item)).map((item) => prune(item, isDropped, items));
  if (!isObject(value)) return value;
  const kept = Object.entries(value).filter(([, member]) => items || !isDropped(member));
  return Object.fromEntries(kept.map(([key, member]) => [key, prune(member, isDropped, items)]));
}

/** One object as a GET gives it. What is missing, or private for a guest, is `{}`. */
export function present(db, object, query, isGuest) {
  if (isGuest && object?.private && (query.extend || query.backlinks)) throw new TypeError("It has no attributes.");
  if (!object || (isGuest && object.private)) return {};
  let shown = toSimple(object);
  if (isGuest) shown = prune(shown, (item) => item?.private, true);
  if (query.backlinks) {
    shown.backlinks = {};
    for (const [handle, _class] of db.backlinks(object.handle))
      (shown.backlinks[_class.toLowerCase()] ??= []).push(handle);
  }
  if (query.extend) {
    const keys = query.extend === "all" ? Object.keys(classByReference) : query.extend.split(",");
    if (!keys.every((key) => classByReference[key])) throw new HttpError(422, "query: extend");
    shown.extended = {};
    for (const key of keys.filter((each) => each in object)) {
      const _class = classByReference[key];
      const targets = handlesIn(object[key]).map((handle) => present(db, db.tables[_class].get(handle), {}, isGuest));
      shown.extended[extensions[key] ?? plurals[_class]] = Array.isArray(object[key]) ? targets : (targets[0] ?? {});
    }
  }
  if (query.keys)
    shown = Object.fromEntries(Object.entries(shown).filter(([key]) => query.keys.split(",").includes(key)));
  return query.strip ? prune(shown, isEmpty, false) : shown;
}

export function paged(items, { page, pagesize = 20 }) {
  if (page < 1) throw new HttpError(422, "query: page");
  return page ? items.slice((page - 1) * pagesize, page * pagesize) : items;
}

const compare = (one, other) => (one < other ? -1 : one > other ? 1 : 0);
const surnameOf = ({ primary_name: { surname_list: list } }) =>
  (list.find((each) => each.primary) ?? list[0])?.surname ?? "";

/** The objects that a list's query picks, before paging. */
export function select(db, _class, query) {
  const table = db.tables[_class];
  if (query.handles) return query.handles.split(",").flatMap((handle) => table.get(handle) ?? []);
  let objects = [...table.values()];
  if (query.gql) objects = objects.filter(gql(query.gql));
  for (const key of query.sort?.split(",").toReversed() ?? []) {
    const by = {
      gramps_id: (object) => object.gramps_id,
      change: (object) => object.change,
      date: (object) => object.date.sortval,
      surname: surnameOf,
      // Like Gramps, it crashes on a birth that is missing.
      birth: ({ event_ref_list: list, birth_ref_index: at }) =>
        at < 0 ? 0 : db.tables.Event.get(list[at].ref).date.sortval,
    }[key.replace("-", "")];
    if (!by) throw new HttpError(422);
    objects.sort((one, other) => compare(by(one), by(other)) * (key[0] === "-" ? -1 : 1));
  }
  return objects;
}

/** Comparisons joined by `and`. It sees the stored form. */
function gql(text) {
  const tests = text
    .replace(/[()]/g, "")
    .split(" and ")
    .map((condition) => {
      const [, path, operator, operand] = /^([\w.[\]]+) ([=~<>]) ("[^"]*"|\w+)$/.exec(condition) ?? [];
      if (!path) throw new HttpError(422, "Expected end of text");
      const wanted = operand.replaceAll('"', "").toLowerCase();
      const holds = (value, [step, ...rest]) => {
        if (step === "any") return value.some((item) => holds(item, rest));
        if (step !== undefined) return value !== undefined && holds(value[step], rest);
        const shown = value === undefined || isObject(value) ? undefined : `${value}`.toLowerCase();
        return { "=": shown === wanted, "~": shown?.includes(wanted), "<": value < +wanted, ">": value > +wanted }[
          operator
        ];
      };
      return (object) => holds(object, path.match(/\w+/g));
    });
  return (object) => tests.every((test) => test(object));
}

const columns = { given_name: (person) => person.primary_name.first_name, surname: surnameOf };

export function structuredQuery(db, _class, { select: wanted, where = [], order_by: order = [], limit = 50 }) {
  const column = (object, name) => (columns[name] ? columns[name](object) : object[name]);
  const unknown = wanted.find(
    (name) => typeof name === "string" && !columns[name] && !/^(handle|gramps_id)$/.test(name),
  );
  if (unknown) throw new HttpError(422, `unknown or disallowed column: '${unknown}'`);

  const [first] = where;
  const isByHandle = first?.column === "handle" && first.op === "in";
  let objects = isByHandle
    ? first.value.flatMap((handle) => db.tables[_class].get(handle) ?? [])
    : [...db.tables[_class].values()];
  for (const { column: name, op, value } of where) {
    const pattern = op === "like" && new RegExp(`^${value.replaceAll("%", ".*").replaceAll("_", ".")}$`, "iu");
    objects = objects.filter((object) =>
      pattern ? pattern.test(column(object, name)) : [value].flat().includes(column(object, name)),
    );
  }
  for (const { column: name, direction } of order) {
    objects.sort((one, other) => compare(column(one, name), column(other, name)) * (direction === "desc" ? -1 : 1));
  }
  const cell = (object, entry) => {
    if (typeof entry === "string") return [entry, column(object, entry)];
    // The path is joined with full stops, so one in a key splits it.
    const value =
      entry.json_path
        .join(".")
        .split(".")
        .reduce((at, key) => at?.[key], object) ?? null;
    return [entry.as, typeof value === "boolean" ? Number(value) : value];
  };
  const items = objects.slice(0, limit).map((object) => Object.fromEntries(wanted.map((entry) => cell(object, entry))));
  return { items, total: objects.length };
}

const tokens = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu)
    ?.join(" ") ?? "";

/** Whole words, of an object's own text. It crashes on punctuation outside quotes. */
export function search(db, { query, type }) {
  if (/['.,"-]|^OR | OR$/.test(query.replace(/"[^"]*"/g, "word"))) throw new TypeError("fts5: syntax error");
  const alternatives = query
    .split(" OR ")
    .map((part) => part.match(/"[^"]*"\*?|\S+/g).map((term) => ` ${tokens(term)}${term.endsWith("*") ? "" : " "}`));
  const classes = Object.keys(plurals).filter((_class) => !type || type.split(",").includes(_class.toLowerCase()));
  const textOf = (value) =>
    typeof value === "string"
      ? value
      : Object.values(value ?? {})
          .map(textOf)
          .join(" ");
  return classes
    .flatMap((_class) => [...db.tables[_class].values()])
    .filter((object) => {
      const text = ` ${tokens(textOf(object))} `;
      return alternatives.some((terms) => terms.every((term) => text.includes(term)));
    });
}
