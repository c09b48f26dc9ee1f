// The query of a search, as both back ends take it: quoted terms, each perhaps with a final `*`, and `OR`.
import { foldText } from "../wording.ts";

/**
 * Text as the index's query language, in which a bare apostrophe, hyphen, comma or full stop crashes the server.
 * Phrases in quotes, a final `*` and `OR` keep their meaning.
 */
export function toIndexQuery(text: string): string {
  const terms = (text.match(/"[^"]*"\*?|[^\s"]+/g) ?? []).filter(
    (term) => /[\p{L}\p{N}]/u.test(term) && term !== "AND",
  );
  const quoted = terms.map((term, index) => {
    const isOperator = term === "OR" && index > 0 && index < terms.length - 1 && terms[index - 1] !== "OR";
    return isOperator ? term : `"${term.replace(/["*\p{Cc}]/gu, "")}"${term.endsWith("*") ? "*" : ""}`;
  });
  return quoted.join(" ");
}

/** Returns the sides of a query's `OR`s. */
export function alternativesOf(query: string): string[] {
  return query.match(/"[^"]*"\*?(?: "[^"]*"\*?)*/g) ?? [];
}

/** Returns a text's words without their case and accents, with a space before and after each. */
export function toSearchText(text: string): string {
  return ` ${(foldText(text).match(/[\p{L}\p{N}]+/gu) ?? []).join(" ")} `;
}

/** Returns what a result of `toSearchText` has to include, if it is to match each of the terms. */
export function phrasesOf(terms: string): string[] {
  return (terms.match(/"[^"]*"\*?/g) ?? []).map((term) =>
    term.endsWith("*") ? toSearchText(term).trimEnd() : toSearchText(term),
  );
}
