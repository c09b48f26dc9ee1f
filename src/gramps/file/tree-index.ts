import { ascending, getOrCreate } from "../collections.ts";
import { asData, asList, asText, handleOf, isData, type Data, type Link } from "../data.ts";
import { kinds, type Kind, type RecordWithKind } from "../model/kinds.ts";
import { kindReferredToBy, linkOfStyle, linksIn } from "../model/links.ts";
import { nestedTypes, standardNames, typeLists, typeName, type TypeList } from "../model/types.ts";
import { alternativesOf, phrasesOf, toSearchText } from "../read/search-query.ts";
import type { Contents } from "./contents.ts";

/** The look-ups on the contents of a file. Each index is built when it is first needed. */
export class TreeIndex {
  readonly #tables: Contents["tables"];
  readonly #ordered = new Map<Kind, readonly Data[]>();
  readonly #ids = new Map<Kind, Map<string, Data>>();
  readonly #words = new Map<Kind, readonly string[]>();
  /** What refers to each record, by its kind and its handle. */
  #users: Map<string, Map<string, Link[]>> | undefined;
  #customTypes: Data | undefined;
  #lastSearch: { key: string; hits: RecordWithKind[] } | undefined;

  constructor({ tables }: Contents) {
    this.#tables = tables;
  }

  get(kind: Kind, handle: string): Data | undefined {
    return this.#tables.get(kind.name)!.get(handle);
  }

  /** Returns a kind's records in the order of their IDs, so that each form of a tree gives the same answers. */
  all(kind: Kind): readonly Data[] {
    return getOrCreate(this.#ordered, kind, () => {
      const rows = Array.from(this.#tables.get(kind.name)!.values(), (record) => ({
        id: asText(record["gramps_id"]),
        record,
      }));
      rows.sort((one, other) => ascending(one.id, other.id) || ascending(handleOf(one.record), handleOf(other.record)));
      return rows.map(({ record }) => record);
    });
  }

  /** Returns the first of the records that have this ID. */
  byId(kind: Kind, id: string): Data | undefined {
    const records = getOrCreate(this.#ids, kind, () => {
      const lastFirst = this.all(kind).toReversed();
      return new Map(lastFirst.map((record) => [asText(record["gramps_id"]), record]));
    });
    return records.get(id);
  }

  usersOf(kind: Kind, handle: string): Link[] {
    this.#users ??= this.#findUsers();
    return this.#users.get(kind.name)!.get(handle) ?? [];
  }

  #findUsers(): Map<string, Map<string, Link[]>> {
    const users = new Map(kinds.map(({ name }) => [name, new Map<string, Link[]>()]));
    for (const kind of kinds) {
      for (const record of this.all(kind)) {
        const user = { kind: kind.name, handle: handleOf(record) };
        const inText = asList(asData(record["text"])["tags"]).map(linkOfStyle);
        for (const link of [...linksIn(record), ...inText]) {
          if (!link) continue;
          const byHandle = users.get(link.kind)!;
          const known = byHandle.get(link.handle);
          if (!known) byHandle.set(link.handle, [user]);
          else if (known.at(-1) !== user) known.push(user);
        }
      }
    }
    return users;
  }

  /** The last search is kept, since its pages are asked for one after another. */
  search(query: string, among: readonly Kind[]): RecordWithKind[] {
    const key = [query, ...among.map(({ name }) => name)].join("\n");
    if (this.#lastSearch?.key === key) return this.#lastSearch.hits;
    const alternatives = alternativesOf(query).map(phrasesOf);
    const isMatch = (words: string): boolean =>
      alternatives.some((phrases) => phrases.every((phrase) => words.includes(phrase)));
    const hits = among.flatMap((kind) => {
      const words = getOrCreate(this.#words, kind, () => this.all(kind).map(wordsIn));
      return this.all(kind)
        .filter((_, index) => isMatch(words[index]!))
        .map((record) => ({ kind, record }));
    });
    this.#lastSearch = { key, hits };
    return hits;
  }

  /** Returns the types that records use and Gramps does not have. XML does not list them. */
  customTypes(): Data {
    if (this.#customTypes) return this.#customTypes;
    const used = new Map<TypeList, Set<string>>(Object.values(typeLists).map((list) => [list, new Set()]));
    for (const kind of kinds) {
      const field = kind.fields["type"];
      const hasSourceAttributes = kind.name === "source" || kind.name === "citation";
      for (const record of this.all(kind)) {
        if (field) used.get(field.fieldType.types!)!.add(asText(record[field.key]));
        visitTexts(record, "", (text, key, parentKey) => {
          const list = nestedTypes[key === "type" ? parentKey : key];
          const actual = list === typeLists.attribute && hasSourceAttributes ? typeLists.source_attribute : list;
          if (actual) used.get(actual)?.add(text);
        });
      }
    }
    const custom = [...used].map(([list, names]) => {
      const standard = standardNames(list);
      return [list.custom[0], [...names].filter((name) => !standard.includes(typeName(name)))];
    });
    this.#customTypes = Object.fromEntries(custom) as Data;
    return this.#customTypes;
  }
}

/** Returns the words that a search can find a record by, which are all but its handles. */
function wordsIn(record: Data): string {
  const texts: string[] = [];
  visitTexts(record, "", (text, key) => {
    if (key !== "handle" && key !== "ref" && !kindReferredToBy(key)) texts.push(text);
  });
  return toSearchText(texts.join(" "));
}

/** Calls `visit` for each member of an object, at any depth, that is a text and is not empty. */
function visitTexts(
  part: unknown,
  partKey: string,
  visit: (text: string, key: string, parentKey: string) => void,
): void {
  if (Array.isArray(part)) for (const item of part) visitTexts(item, partKey, visit);
  if (!isData(part)) return;
  for (const key in part) {
    const member = part[key];
    if (typeof member !== "string") visitTexts(member, key, visit);
    else if (member !== "") visit(member, key, partKey);
  }
}
