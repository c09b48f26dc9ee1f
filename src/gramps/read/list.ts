import { ToolError } from "../../index.ts";
import type { Page } from "../api/api.ts";
import { ApiError, type Query } from "../api/transport.ts";
import { asText, handleOf, type Data } from "../data.ts";
import { calendars, daysIn } from "../dates/calendars.ts";
import { modifiers } from "../dates/date.ts";
import type { DateOrder } from "../dates/day.ts";
import { parseDate } from "../dates/parse.ts";
import { kindOf, type Kind } from "../model/kinds.ts";
import { toType } from "../model/types.ts";
import { bullets, didYouMean, excerpt, joined } from "../wording.ts";
import { find } from "./find.ts";
import { isCrash, type Reader } from "./reader.ts";

export type Paging = { page: number; pagesize: number };

interface ListOptions extends Paging {
  sort?: string;
  type?: string;
  tag?: string;
  date?: string;
  gql?: string;
}

/** A page's lines, under a heading that says where in the whole they stand. */
export function pageOf(things: string, lines: readonly string[], total: number, { page, pagesize }: Paging): string {
  if (lines.length === 0)
    return total > 0 ? `There are ${total} ${things}, so page ${page} is empty.` : `No ${things}.`;
  const first = (page - 1) * pagesize + 1;
  const more = page * pagesize < total ? `Page ${page + 1} has more.` : "";
  return joined("\n", `${first}–${first + lines.length - 1} of ${total} ${things}:`, bullets(lines), more);
}

export async function list(reader: Reader, kind: Kind, options: ListOptions): Promise<string> {
  const { page, pagesize, sort, gql } = options;
  const filters = { page, pagesize, gql: await toGql(reader, kind, options) };
  const fetchPage = (query: Query): Promise<Page> => reader.api.page(`/${kind.plural}/`, { ...filters, ...query });

  let records: Data[];
  let total: number;
  let remark = "";
  try {
    const found = await fetchPage({ sort: sort && checkSort(kind, sort), extend: kind.extend });
    records = reader.cacheRecords(kind, found.items);
    total = found.total;
  } catch (error) {
    if (gql && error instanceof ApiError && error.status === 422) {
      const example = 'gender = 1 and primary_name.first_name ~ "Ann"';
      throw new ToolError(`The gql filter is not valid. One reads like: ${example}. ${excerpt(error.detail, 80)}`);
    }
    if (!isCrash(error)) throw error;
    // Ask for as little as possible, and then for the records in a way that gets round the damaged one.
    const found = await fetchPage({ keys: "handle" });
    records = await reader.all(kind.name, found.items.map(handleOf));
    total = found.total;
    remark = `Gramps Web failed on a damaged record, so this page ${sort ? "is not sorted" : "may lack it"}.`;
  }

  if (gql && total === 0) {
    const keys = Object.values(kind.fields).map(({ key }) => key);
    remark = `In gql a misspelt property matches nothing, and so does a type's name. Properties: ${keys.join(", ")}.`;
  }
  const lines = await Promise.all(records.map((record) => reader.line(kind, record)));
  return joined("\n", pageOf(kind.plural, lines, total, options), remark);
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

async function toGql(reader: Reader, kind: Kind, options: ListOptions): Promise<string | undefined> {
  const { gql, type, tag, date } = options;
  const conditions = [
    ...(gql ? [gql] : []),
    ...(date ? dateConditions(kind, date, reader.api.settings.dateOrder) : []),
  ];
  if (type) {
    const field = kind.fields["type"];
    if (!field?.fieldType.types) throw new ToolError(`There is no type to filter ${kind.plural} by.`);
    // The filter sees the stored form, in which a standard type is a number and has no name.
    const { value, string } = await toType(field.fieldType.types, type, () => reader.api.get("/types/custom/"));
    const number = value === -1 ? "< 0" : `= ${asText(value)}`;
    conditions.push(string ? `${field.key}.string = ${quoted(asText(string))}` : `${field.key}.value ${number}`);
  }
  if (tag) conditions.push(`tag_list ~ ${quoted(handleOf(await find(reader, kindOf("tag"), tag)))}`);
  return conditions.length > 1 ? conditions.map((condition) => `(${condition})`).join(" and ") : conditions[0];
}

/** Quotes text for Gramps QL, which has no escapes. */
function quoted(text: string): string {
  if (text.includes('"') && text.includes("'")) throw new ToolError(`Gramps Web cannot filter by ${text}.`);
  return text.includes('"') ? `'${text}'` : `"${text}"`;
}

/** For dates that start within a period. The API's own `dates` filter crashes if any record's date is damaged. */
function dateConditions(kind: Kind, text: string, order: DateOrder | undefined): string[] {
  if (!kind.fields["date"]) throw new ToolError(`There is no date to filter ${kind.plural} by. Filter events instead.`);
  const { dateval, modifier, sortval: first, calendar: index } = parseDate(text, order).date;
  const [day, month, year] = dateval.slice(-4) as [number, number, number];
  if (!first) throw new ToolError(`"${text}" is not a date or a period, such as 1850-1860.`);
  const calendar = calendars[index]!;
  const lastMonth = month || calendar.months.length;
  const last = calendar.dayNumber(year, lastMonth, day || daysIn(calendar, year, lastMonth));
  const [from = 1, to] = {
    [modifiers.before]: [undefined, first - 1],
    [modifiers.to]: [undefined, last],
    [modifiers.after]: [last + 1],
    [modifiers.from]: [first],
  }[modifier] ?? [first, last];
  return [`date.sortval > ${from - 1}`, ...(to ? [`date.sortval < ${to + 1}`] : [])];
}
