import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a about also am an and any are as at be been being but by can could did do does for from had has have he her here him his
  how i if in into is it its just like me might must my need of on or our please shall she should so some than that the
  their them then there these they this those to us want was we were what when where which while who whom why will with
  would you your`.split(/\s+/),
);

/** These scripts put no spaces between words, so their text is cut into pairs of characters. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}`;
const UNSPACED_RUN = new RegExp(`[${UNSPACED}]+`, "gu");
const WORD = /[\p{L}\p{N}\p{M}]+/gu;
/** Matches between the parts of `getUser`, `HTTPServer` and `base64Decode`, but not inside `URLs`. */
const CASE_BOUNDARY = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;

/** No English word is longer, and the stemmer's patterns are slow on a long run of letters. */
const MAX_STEMMED_LENGTH = 40;

/** Splits a text into the terms that are searched. Tools and queries both go through this. */
export function termsOf(text: string, known = new Map<string, string[]>()): string[] {
  const terms: string[] = [];
  for (const word of text.normalize("NFKC").match(WORD) ?? []) {
    if (!known.has(word)) known.set(word, termsOfWord(word));
    for (const term of known.get(word)!) terms.push(term);
  }
  return terms;
}

function termsOfWord(word: string): string[] {
  const pairs = (word.match(UNSPACED_RUN) ?? []).flatMap(pairsOf);
  const spaced = word.split(UNSPACED_RUN).flatMap((run) => {
    const parts = run.split(CASE_BOUNDARY);
    // The whole word counts too, so that "github" finds "GitHub".
    return parts.length > 1 ? [...parts, run] : parts;
  });
  const kept = spaced.map(foldWord).filter((part) => part.length > 1 && !STOP_WORDS.has(part) && !/^\d+$/.test(part));
  return [...kept.map((part) => (part.length > MAX_STEMMED_LENGTH ? part : stemmer(part))), ...pairs];
}

/** Removes letter case, and the accents of Latin letters. */
function foldWord(word: string): string {
  return word
    .toLowerCase()
    .normalize("NFD")
    .replace(/([a-z])\p{M}+/gu, "$1");
}

function pairsOf(run: string): string[] {
  const characters = Array.from(run);
  if (characters.length === 1) return characters;
  return characters.slice(1).map((character, index) => characters[index]! + character);
}
