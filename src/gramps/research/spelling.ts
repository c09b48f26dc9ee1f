// Comparing names that may be spelt in several ways.
import { closest } from "../../index.ts";
import { foldText } from "../wording.ts";

/** Letters that have no accent to remove. */
const plainLetters: Record<string, string> = { ß: "ss", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", æ: "ae", œ: "oe" };

/** Soundex gives the letters of each group one digit. */
const soundGroups = ["bfpv", "cgjkqsxz", "dt", "l", "mn", "r"];

/** Soundex keeps the first letter, and so would tell Catherine from Katherine. */
const sameStarts: readonly [RegExp, string][] = [
  [/^ph/, "f"],
  [/^(?:kn|gn)/, "n"],
  [/^wr/, "r"],
  [/^(?:c(?![eiy])|q)/, "k"],
  [/^[cz]/, "s"],
];

/** Returns the words of a name, without letter case, accents and apostrophes. */
export function wordsOf(text: string): string[] {
  const plain = foldText(text).replace(/[ßøłđðþæœ'’]/g, (letter) => plainLetters[letter] ?? "");
  return plain.match(/[\p{L}\p{N}]+/gu) ?? [];
}

/** A consonant between two others is often not heard, and so not written: Gardner and Garner, Thompson and Thomson. */
const UNHEARD = /(?<=[lmnrs])[bdpt](?=[lmnrstz])/g;

/** Returns the Soundex code of one of `wordsOf`, and its code without the unheard consonants if that differs. */
export function soundsOf(word: string): string[] {
  const heard = word.replace(UNHEARD, "");
  return heard === word ? [soundexOf(word)] : [...new Set([soundexOf(word), soundexOf(heard)])];
}

/** Whether two of `wordsOf` share a sound. */
export function soundsAlike(one: string, other: string): boolean {
  const sounds = soundsOf(one);
  return soundsOf(other).some((sound) => sounds.includes(sound));
}

/** A word in another alphabet is its own code. */
export function soundexOf(word: string): string {
  if (!/^[a-z]+$/.test(word)) return word;
  const [start, letter] = sameStarts.find(([pattern]) => pattern.test(word)) ?? [];
  const letters = start ? word.replace(start, letter!) : word;
  let code = "";
  let last = -1;
  for (const each of letters) {
    const group = soundGroups.findIndex((members) => members.includes(each));
    if (code === "") code = each;
    else if (group >= 0 && group !== last) code += group + 1;
    // A vowel separates two letters of one group, but H and W do not.
    if (each !== "h" && each !== "w") last = group;
  }
  return code.slice(0, 4).padEnd(4, "0");
}

/** Whether two texts differ by no more than a letter or two. */
export function isSpeltAlike(one: string, other: string): boolean {
  return one === other || closest(one, [other]) !== undefined;
}
