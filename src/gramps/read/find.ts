import { ToolError } from "../../index.ts";
import type { Paging, Prefetch, SearchPage } from "../backend.ts";
import { asText, handleOf, textsIn, type Data } from "../data.ts";
import { kinds, type RecordWithKind, type Kind } from "../model/kinds.ts";
import { didYouMean, excerpt, foldText, joined } from "../wording.ts";
import { itemsOnPage } from "./pages.ts";
import type { Reader } from "./reader.ts";
import { alternativesOf, phrasesOf, toIndexQuery, toSearchText } from "./search-query.ts";

const SEARCH_PAGE_SIZE = 500;
const LIKE_A_HANDLE = /^[\w-]{16,}$/;

/** The record that a handle or a Gramps ID names, or a tag's name. Throws, with what may have been meant, if none. */
export async function find(reader: Reader, kind: Kind, reference: string, prefetch?: Prefetch): Promise<Data> {
  const record = await lookUp(reader, kind, reference, prefetch);
  if (record) return record;
  const text = reference.trim();
  const hint = await suggest(reader, kind, text).catch(() => "");
  const missing = `There is no ${kind.name} with the ${kind.prefix ? "ID" : "name"} or handle "${excerpt(text, 80)}".`;
  const advice = hint || `Use ${kind.prefix ? "search" : "list_objects"} to find it.`;
  throw new ToolError(joined(" ", missing, advice, kind.prefix && hiddenRemark(reader)));
}

/** Returns a reminder for an answer that finds nothing. It is the same whether or not anything was hidden. */
export function hiddenRemark(reader: Reader): string {
  if (!reader.privacy) return "";
  const living = reader.settings.privacy === "strict" ? ", or belongs to a living person," : "";
  return `What is private${living} is hidden by GRAMPS_PRIVACY.`;
}

export async function lookUp(
  reader: Reader,
  kind: Kind,
  reference: string,
  prefetch?: Prefetch,
): Promise<Data | undefined> {
  const text = reference.trim();
  if (text === "" || text.length > 200) return undefined;
  const options = { extend: kind.extend, ...prefetch };
  const byHandle = async (): Promise<Data | undefined> =>
    (await reader.accept(kind, [await reader.tree.byHandle(kind, text, options)]))[0];
  const byName = async (): Promise<Data | undefined> => {
    if (kind.prefix) return byId(reader, kind, text, options);
    const all = await reader.named(kind.name);
    const exact = all.filter(({ name }) => name === text);
    const named = exact.length > 0 ? exact : all.filter(({ name }) => foldText(asText(name)) === foldText(text));
    if (named.length > 1) throw ambiguous(kind, `name "${text}"`, named.map(handleOf));
    return named[0];
  };
  // Handles and IDs are both free text, so the text's form only decides which is tried first.
  return LIKE_A_HANDLE.test(text) ? ((await byHandle()) ?? byName()) : ((await byName()) ?? byHandle());
}

/** Returns the error for an ID or a name that several records share, which Gramps does not prevent. */
export function ambiguous(kind: Kind, shared: string, handles: readonly string[]): ToolError {
  const fix = `Give the handle of one: ${handles.join(", ")}.`;
  return new ToolError(`${handles.length} ${kind.plural} share the ${shared}. ${fix}`);
}

export async function byId(reader: Reader, kind: Kind, id: string, prefetch?: Prefetch): Promise<Data | undefined> {
  return (await reader.accept(kind, [await reader.tree.byId(kind, id, prefetch)]))[0];
}

/** The kind whose IDs look like this one, and the ID as Gramps would write it: `i44` is the person `I0044`. */
export function readId(text: string): { kind: Kind; id: string } | undefined {
  const [, letter = "", number = ""] = /^@?([a-z]) ?(\d+)@?$/i.exec(text) ?? [];
  const kind = kinds.find(({ prefix }) => prefix === letter.toUpperCase());
  return kind && { kind, id: `${kind.prefix}${`${Number(number)}`.padStart(4, "0")}` };
}

async function suggest(reader: Reader, kind: Kind, text: string): Promise<string> {
  if (!kind.prefix) {
    const names = (await reader.named(kind.name)).map(({ name }) => asText(name));
    return didYouMean(text, names).trim() || `There are: ${names.join(", ") || "none"}. create_${kind.name} adds one.`;
  }

  const likely = readId(/^\d+$/.test(text) ? kind.prefix + text : text);
  if (likely) {
    const record = await byId(reader, likely.kind, likely.id);
    const line = record && (await reader.line(likely.kind, record));
    if (likely.kind !== kind)
      return `IDs that start with ${likely.kind.prefix} belong to ${likely.kind.plural}${line ? `: ${line}` : ""}.`;
    return line ? `Did you mean ${line}?` : "";
  }

  for (const other of LIKE_A_HANDLE.test(text) ? kinds : []) {
    const record = await reader.get(other.name, text);
    if (record) return `That is the handle of the ${other.name} ${await reader.line(other, record)}.`;
  }
  const { hits } = await search(reader, text, { kinds: [kind], page: 1, pagesize: 5 });
  const lines = await Promise.all(hits.map(({ record }) => reader.line(kind, record)));
  return lines.length > 0 ? `Did you mean ${lines.join("; or ")}? Give its ID.` : "";
}

export async function search(
  reader: Reader,
  text: string,
  { kinds = [], page, pagesize }: Paging & { kinds?: readonly Kind[] },
): Promise<SearchPage> {
  const query = toIndexQuery(text);
  if (query === "") return { hits: [], total: 0 };
  if (!reader.privacy) return reader.tree.search(query, kinds, { page, pagesize });

  // The index holds hidden words too, so a hit counts only if what is shown of it matches. Each side of an OR is asked
  // for alone, or a hit on a hidden word could pass on the strength of the other side.
  const hits = new Map<Data, RecordWithKind>();
  for (const alternative of alternativesOf(query)) {
    for (let next = 1, total = 1; (next - 1) * SEARCH_PAGE_SIZE < total; next++) {
      const found = await reader.tree.search(alternative, kinds, { page: next, pagesize: SEARCH_PAGE_SIZE });
      const matches = await Promise.all(found.hits.map((hit) => shownMatch(reader, hit, alternative)));
      for (const hit of matches) if (hit) hits.set(hit.record, hit);
      total = found.total;
    }
  }
  return { hits: itemsOnPage([...hits.values()], { page, pagesize }), total: hits.size };
}

/** Returns what is shown of a hit, if its texts and summary hold each of the quoted terms. */
async function shownMatch(reader: Reader, hit: RecordWithKind, terms: string): Promise<RecordWithKind | undefined> {
  const { kind } = hit;
  const record = await reader.get(kind.name, handleOf(hit.record));
  if (!record) return undefined;
  const words = toSearchText([...textsIn(record), await kind.summary(record, reader)].join(" "));
  return phrasesOf(terms).every((phrase) => words.includes(phrase)) ? { kind, record } : undefined;
}
