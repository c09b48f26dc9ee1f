import { ToolError, z } from "../../index.ts";
import { asData, asEntries, asText, type Data } from "../data.ts";
import { formatDate } from "../dates/date.ts";
import { joined } from "../wording.ts";
import { citationIds, entry } from "./entries.ts";
import type { FieldType } from "./fields.ts";
import { standardType, typeLists, typeName } from "./types.ts";
import { date, text, type } from "./values.ts";

const TITLE = /^(?:dr|prof|rev|mr|mrs|ms|sir|capt|col|lt|sgt|gen|hon)\.?(?= \S+ )/i;
const SUFFIX = /,? ((?:[JS]r|Esq)\.?|II|III|IV)$/;
const NICKNAME = / ?["“]([^"”]+)["”]/;
const PARTICLES = "van|von|de|del|della|der|den|des|di|da|du|dos|la|le|ten|ter|zu|af";
const PREFIX = new RegExp(`^((?:(?:${PARTICLES}) )+)(.+)$`);
const LAST_NAME = new RegExp(`^(.+?) ((?:(?:${PARTICLES}) )*\\S+)$`, "i");

function surnamesOf(name: Data): string {
  const parts = asEntries(name["surname_list"]).flatMap(({ prefix, surname, connector }) => [
    prefix,
    surname,
    connector,
  ]);
  return joined(" ", ...parts);
}

export function primarySurname(surnames: unknown): Data | undefined {
  return asEntries(surnames).find(({ primary }) => primary) ?? asEntries(surnames)[0];
}

/** Formats a name, as in `Anna Maria van Berg Jr.` */
export function formatName(name: unknown): string {
  if (typeof name === "string") return name;
  return joined(" ", asData(name)["first_name"], surnamesOf(asData(name)), asData(name)["suffix"]);
}

/** Reads `Given Surname`, `Surname, Given` or `Given /Surname/`. What the text does not hold is left out. */
function readName(input: string, current: Data): Data {
  let rest = input.replace(/\s+/g, " ");
  if (rest === formatName(current)) return {};
  const take = (pattern: RegExp): string | undefined => {
    const match = pattern.exec(rest);
    if (match) rest = rest.replace(pattern, "").trim();
    return match?.at(-1);
  };
  const extras = { nick: take(NICKNAME), title: take(TITLE), suffix: take(SUFFIX) };

  // No rule can tell where several surnames start, but the ones that a person has already can be recognised.
  const known = surnamesOf(current);
  if (known.includes(" ") && rest.endsWith(` ${known}`)) return { ...extras, first_name: rest.slice(0, -known.length) };

  const surnames = asEntries(current["surname_list"]).filter(({ surname }) => surname);
  const primary = primarySurname(surnames);
  const others = surnames.filter((each) => each !== primary).map((each) => surnamesOf({ surname_list: [each] }));
  const words = others.reduce(withoutWords, rest);
  const marked = /^([^/]*)\/([^/]*)\/(.*)$/.exec(words) ?? /^(?=[^,]*, ?(.*))([^,]*)/.exec(words);
  const [, given = words, last, after] = marked ?? LAST_NAME.exec(words) ?? [];
  if (last === undefined && primary && rest !== asText(current["first_name"])) {
    throw new ToolError(`"${input}" may be a given name or a surname. Give {first_name} or {surname}.`);
  }
  if (last === undefined || last.trim() === known) return { ...extras, first_name: given };
  if (!marked && /\)$|\sn[ée]e\s/i.test(words)) {
    throw new ToolError(`"${input}" holds more than one name. Give one, and the other as an alternate name.`);
  }

  const [, prefix = "", surname = last] = PREFIX.exec(last.trim()) ?? [];
  // An added word may be a respelt part of the surnames, which would then appear twice.
  const isKept = surname === primary?.["surname"] && primary === surnames[0];
  const mayBeRespelt = wordsIn(primary?.["surname"]) > 1 || !others.every((other) => rest.includes(other));
  const gainsGiven = !marked && !isKept && mayBeRespelt && wordsIn(given) > wordsIn(current["first_name"]);
  if (gainsGiven || (others.length > 0 && wordsIn(surname) > wordsIn(primary?.["surname"]))) {
    const parts = JSON.stringify({
      first_name: current["first_name"],
      surname: primary?.["surname"],
      other_surnames: others,
    });
    throw new ToolError(
      `It is unclear where the surnames start in "${input}". Give the parts that change, of ${parts}.`,
    );
  }
  return { ...extras, first_name: given, prefix, surname, suffix: after?.trim() || extras.suffix };
}

function wordsIn(value: unknown): number {
  return asText(value).match(/\S+/g)?.length ?? 0;
}

/** Takes out the last place where the words stand whole, unless no surname would be left. */
function withoutWords(name: string, words: string): string {
  const at = name.lastIndexOf(words);
  const before = name.slice(0, at);
  const after = name.slice(at + words.length);
  const rest = `${before}${after}`.replace(/ +/g, " ").trim();
  return at >= 0 && /(?:^|[ /])$/.test(before) && /^(?:[ /,]|$)/.test(after) && rest.includes(" ") ? rest : name;
}

/** A part of the primary surname. The other surnames stay as they are. */
function surnamePart(key: "surname" | "prefix"): FieldType<string> {
  return {
    ...text,
    write(input, current) {
      const primary = primarySurname(current);
      if (!primary) return [{ _class: "Surname", primary: true, [key]: input.trim() }];
      return asEntries(current).map((surname) => (surname === primary ? { ...surname, [key]: input.trim() } : surname));
    },
  };
}

const otherSurnames: FieldType<string[]> = {
  schema: z.array(z.string().min(1)),
  write(inputs, current) {
    const primary = primarySurname(current) ?? { _class: "Surname", primary: true };
    const others = asEntries(current).filter((surname) => surname !== primary);
    const kept = (input: string): Data | undefined =>
      others.find(({ prefix, surname }) => surname === input || joined(" ", prefix, surname) === input);
    // Gramps would otherwise make each of them primary.
    const written = inputs.map((surname) => kept(surname) ?? { _class: "Surname", surname, primary: false });
    // The primary one need not be the first, and in Portuguese names it seldom is.
    const at = asEntries(current).indexOf(primary);
    return written.toSpliced(at > 0 && at === others.length ? written.length : Math.max(at, 0), 0, primary);
  },
  show: () => "",
};

export function personName(usualType: "Birth Name" | "Also Known As"): FieldType<string | Data> {
  return entry({
    class: "Name",
    fields: {
      first_name: { key: "first_name", fieldType: text },
      surname: { key: "surname_list", fieldType: surnamePart("surname") },
      prefix: { key: "surname_list", fieldType: surnamePart("prefix") },
      other_surnames: { key: "surname_list", fieldType: otherSurnames },
      suffix: { key: "suffix", fieldType: text },
      title: { key: "title", fieldType: text },
      nick: { key: "nick", fieldType: text },
      call: { key: "call", fieldType: text },
      type: { key: "type", fieldType: type(typeLists.name) },
      date: { key: "date", fieldType: date },
      citations: citationIds,
    },
    fromText(input, current) {
      const [, label, name = input] = /^([^:]+): (.+)$/.exec(input) ?? [];
      return { type: label, ...readName(name, current) };
    },
    // Gramps' editors expect at least one surname, even if it is empty.
    defaults: () => ({
      type: standardType(typeLists.name, usualType),
      surname_list: [{ _class: "Surname", primary: true }],
    }),
    identify: formatName,
    distinguish: (name) => [typeName(name["type"]), formatDate(name["date"])],
    remarks: (name) => [
      typeName(name["type"]) !== "Birth Name" && typeName(name["type"]),
      ...Object.entries({ title: "title", call: "called", nick: "nickname", famnick: "family nickname" }).map(
        ([key, label]) => asText(name[key]) && `${label} ${asText(name[key])}`,
      ),
    ],
  });
}
