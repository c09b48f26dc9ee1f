import { findKind, type Found, type Kind } from "../model/kinds.ts";
import type { Reader } from "./reader.ts";

/**
 * Text as the index's query language, in which a bare apostrophe, hyphen, comma or full stop crashes the server.
 * Phrases in quotes, a final `*` and `OR` keep their meaning.
 */
function toIndexQuery(text: string): string {
  const terms = (text.match(/"[^"]*"\*?|[^\s"]+/g) ?? []).filter(
    (term) => /[\p{L}\p{N}]/u.test(term) && term !== "AND",
  );
  const quoted = terms.map((term, index) => {
    const isOperator = term === "OR" && index > 0 && index < terms.length - 1 && terms[index - 1] !== "OR";
    return isOperator ? term : `"${term.replace(/["*\p{Cc}]/gu, "")}"${term.endsWith("*") ? "*" : ""}`;
  });
  return quoted.join(" ");
}

export async function search(
  reader: Reader,
  text: string,
  { kinds = [], page, pagesize }: { kinds?: readonly Kind[]; page: number; pagesize: number },
): Promise<{ hits: Found[]; total: number }> {
  const query = toIndexQuery(text);
  if (query === "") return { hits: [], total: 0 };
  const type = kinds.map(({ name }) => name).join(",") || undefined;
  const { items, total } = await reader.api.page("/search/", { query, type, page, pagesize });
  const hits = items.flatMap((item) => {
    const kind = findKind(item["object_type"]);
    return kind ? reader.absorb(kind, item["object"]).map((record) => ({ kind, record })) : [];
  });
  return { hits, total };
}
