import { ToolError } from "../../index.ts";
import type { Paging, RecordPage } from "../backend.ts";
import { ascending } from "../collections.ts";
import { asData, asHandle, asHandles, asNumber, asText, handleOf, type Data } from "../data.ts";
import { daysOf, extentOf, modifiers, overlaps, sortValueOf, toGregorian } from "../dates/date.ts";
import { parseDate } from "../dates/parse.ts";
import { kindOf, type Kind } from "../model/kinds.ts";
import { primarySurname } from "../model/names.ts";
import { parentsOf, vitalEvent } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { didYouMean, foldText, joined } from "../wording.ts";
import { find, hiddenRemark } from "./find.ts";
import { evaluate, parseGql } from "./gql.ts";
import { itemsOnPage, pageOf } from "./pages.ts";
import type { Reader } from "./reader.ts";
import { knownType } from "./tree-types.ts";

const OPEN_END_DAYS = 50 * 365;

interface ListOptions extends Paging {
  sort?: string;
  type?: string;
  tag?: string;
  date?: string;
  gql?: string;
}

export async function list(reader: Reader, kind: Kind, options: ListOptions): Promise<string> {
  const { gql, type, tag, date } = options;
  const sort = options.sort && checkSort(kind, options.sort);
  // The server would sort by hidden values too.
  const isOrderSafe = !reader.privacy || !sort || /^-?gramps_id$/.test(sort);
  const isPlain = !gql && !type && !tag && !date && isOrderSafe;
  const ready = isPlain && (await reader.tree.page(kind, options, sort || undefined));
  if (ready) return showPage(reader, kind, ready, options);

  const filter = gql ? parseGql(gql) : undefined;
  const tests = await testsOf(reader, kind, options);
  const all = await reader.scan(kind);
  const passes = filter && (await evaluate(reader, kind, filter, all));
  const matches = all.filter((record, index) => passes?.[index] !== false && tests.every((test) => test(record)));
  const records = itemsOnPage(await sorted(reader, kind, matches, sort), options);
  const lines = await Promise.all(records.map((record) => reader.line(kind, record)));
  return joined("\n", pageOf(kind.plural, lines, matches.length, options), hiddenRemark(reader));
}

/** Lists one of the back end's own pages, which spares reading every record of the kind. */
async function showPage(reader: Reader, kind: Kind, found: RecordPage, paging: Paging): Promise<string> {
  const records = await reader.accept(kind, found.records);
  const lines = await Promise.all(records.map((record) => reader.line(kind, record)));
  const hidden = reader.privacy ? found.records.length - records.length : 0;
  if (hidden > 0) lines.push(`${hidden} hidden by GRAMPS_PRIVACY`);
  return joined("\n", pageOf(kind.plural, lines, found.total, paging, records.length + hidden), found.remark);
}

function checkSort(kind: Kind, sort: string): string {
  const allowed = [...kind.sorts, "change"];
  const keys = sort.toLowerCase().match(/[^\s,]+/g) ?? [];
  const wrong = keys.map((key) => key.replace(/^-/, "")).find((key) => !allowed.includes(key));
  if (wrong === undefined) return keys.join(",");
  throw new ToolError(
    `There is no sort key "${wrong}" for ${kind.plural}.${didYouMean(wrong, allowed)} Use: ${allowed.join(", ")}.`,
  );
}

async function testsOf(reader: Reader, kind: Kind, options: ListOptions): Promise<((record: Data) => boolean)[]> {
  const tests: ((record: Data) => boolean)[] = [];
  if (options.date) {
    if (!kind.fields["date"])
      throw new ToolError(`There is no date to filter ${kind.plural} by. Filter events instead.`);
    tests.push(dateTest(reader, options.date));
  }
  if (options.type) {
    const field = kind.fields["type"];
    const types = field?.fieldType.types;
    if (!types) throw new ToolError(`There is no type to filter ${kind.plural} by.`);
    const wanted = await knownType(reader, types, options.type);
    tests.push((record) => typeName(record[field.key]) === wanted);
  }
  if (options.tag) {
    const tag = handleOf(await find(reader, kindOf("tag"), options.tag));
    tests.push((record) => asHandles(record["tag_list"]).includes(tag));
  }
  return tests;
}

/** Returns a test of whether a record's date overlaps a date, period or decade that is given as text. */
export function dateTest(reader: Reader, text: string): (record: Data) => boolean {
  const period = text.trim().replace(/^(\d{3})0'?s$/, (_, decade: string) => `between ${decade}0 and ${decade}9`);
  const { date } = parseDate(period, reader.settings.dateOrder);
  if (!daysOf(date)) throw new ToolError(`"${text}" is not a date or a period, such as 1850-1860.`);
  return (record) => overlaps(date, withinReason(record["date"]));
}

/** Closes the open end of a date such as "before 1850" after 50 years, as Gramps does. */
function withinReason(date: unknown): unknown {
  const extent = extentOf(date);
  if (!extent || Number.isFinite(extent.last - extent.first)) return date;
  const first = Number.isFinite(extent.first) ? extent.first : extent.last - OPEN_END_DAYS;
  const [year, month, day] = toGregorian(first + OPEN_END_DAYS);
  return { modifier: modifiers.range, sortval: first, dateval: [1, 1, 1, false, day, month, year, false] };
}

async function sorted(reader: Reader, kind: Kind, records: Data[], sort = ""): Promise<Data[]> {
  let ordered = records;
  for (const key of sort.split(",").filter(Boolean).toReversed()) {
    const sign = key.startsWith("-") ? -1 : 1;
    const values = await Promise.all(ordered.map((record) => sortValue(reader, kind, record, key.replace("-", ""))));
    const rows = ordered.map((record, index) => ({ record, value: values[index]! }));
    rows.sort((one, other) => sign * ascending(one.value, other.value));
    ordered = rows.map(({ record }) => record);
  }
  return ordered;
}

async function sortValue(reader: Reader, kind: Kind, record: Data, key: string): Promise<string | number> {
  if (key === "birth" || key === "death") return sortValueOf((await vitalEvent(record, key, reader))?.["date"]);
  if (key === "date") return sortValueOf(record["date"]);
  if (["change", "gender", "confidence", "priority"].includes(key)) return asNumber(record[key]);
  if (key === "surname" || (key === "name" && kind.name === "person")) {
    const person = kind.name === "person" ? record : await reader.get("person", parentsOf(record)[0] ?? "");
    const name = asData(person?.["primary_name"]);
    const surname = asText(primarySurname(name["surname_list"])?.["surname"]);
    return foldText(key === "name" ? `${surname} ${asText(name["first_name"])}` : surname);
  }
  if (key === "place") {
    const place = await reader.get("place", asHandle(record["place"]));
    return place ? sortValue(reader, kindOf("place"), place, "title") : "";
  }
  if (key === "title") return foldText(await kind.summary(record, reader));
  const field = kind.fields[key];
  const text = field ? await field.fieldType.show(record[field.key], reader) : asText(record[key]);
  return key.endsWith("itude") ? Number.parseFloat(text) || 0 : foldText(text);
}
