// Gramps QL is evaluated here, on what the model may see. The API would match hidden values too, and answers a filter
// that it does not understand with an empty list.
import { ToolError } from "../../index.ts";
import { asHandle, asText, handleOf, isData, type Data } from "../data.ts";
import { findKind, kindOf, type Kind } from "../model/kinds.ts";
import { kindReferredToBy } from "../model/links.ts";
import { nestedTypes, typeName, type TypeList } from "../model/types.ts";
import { didYouMean } from "../wording.ts";
import { find } from "./find.ts";
import type { Reader } from "./reader.ts";
import { knownType } from "./tree-types.ts";

interface Condition {
  readonly path: string;
  readonly operator?: string;
  readonly operand?: string;
}
type Filter = Condition | { readonly joiner: "and" | "or"; readonly parts: readonly Filter[] };

const OPERATOR = /^(?:[!<>]=|!~|[=<>~])$/;

function invalid(reason: string): ToolError {
  const example = 'gender = "male" and primary_name.first_name ~ "Ann"';
  return new ToolError(`The gql filter is not valid: ${reason} One reads like: ${example}.`);
}

export function parseGql(text: string): Filter {
  const tokens = text.match(/"[^"]*"|'[^']*'|[!<>]=|!~|[\p{L}\p{N}_.[\]-]+|\S/gu) ?? [];
  const take = (pattern: RegExp, what: string): string => {
    const token = tokens.shift();
    if (token === undefined || !pattern.test(token))
      throw invalid(`${what} was expected ${token ? `at ${token}` : "at its end"}.`);
    return token;
  };
  const readOne = (): Filter => {
    if (tokens[0] === "(") {
      tokens.shift();
      const inner = readAll("or");
      take(/^\)$/, "a closing bracket");
      return inner;
    }
    const path = take(/^[a-z_][\w.[\]]*$/i, "a property");
    if (!OPERATOR.test(tokens[0] ?? "")) return { path };
    const operator = tokens.shift();
    return { path, operator, operand: take(/^["'].|^[\p{L}\p{N}_-]/su, "a value").replace(/^["'](.*).$/s, "$1") };
  };
  const readAll = (joiner: "and" | "or"): Filter => {
    const readPart = (): Filter => (joiner === "or" ? readAll("and") : readOne());
    const parts = [readPart()];
    while (tokens[0]?.toLowerCase() === joiner) {
      tokens.shift();
      parts.push(readPart());
    }
    return { joiner, parts };
  };
  const filter = readAll("or");
  if (tokens.length > 0) throw invalid(`"and" or "or" was expected at ${tokens[0]}.`);
  return filter;
}

/** Says for each record whether it passes. Throws if a condition cannot apply to such records. */
export async function evaluate(reader: Reader, kind: Kind, filter: Filter, records: Data[]): Promise<boolean[]> {
  if ("path" in filter) return evaluateCondition(reader, kind, filter, records);
  const results: boolean[][] = [];
  for (const part of filter.parts) results.push(await evaluate(reader, kind, part, records));
  const method = filter.joiner === "and" ? "every" : "some";
  return records.map((_, index) => results[method]((result) => result[index]));
}

/** Works out what a path ends in, and turns an ID, a word or a type's name into the value that records hold. */
async function readOperand(
  reader: Reader,
  kind: Kind,
  steps: readonly string[],
  { operator = "", operand = "" }: Condition,
): Promise<{ wanted: string; types?: TypeList }> {
  const hop = steps.findLastIndex((step) => step.startsWith("get_"));
  const owner = findKind(steps[hop]?.slice(4)) ?? kind;
  const keys = steps.slice(hop + 1).filter((step) => !/^(?:any|all|\d+|ref|value|string)$/.test(step));
  const key = keys.at(-1) ?? "";
  const field = keys.length === 1 ? Object.values(owner.fields).find((each) => each.key === key) : undefined;
  const nested = key === "type" ? keys.at(-2) : keys.length > 1 && /^(?:role|[fm]rel|media_type)$/.test(key) && key;
  const types = field?.fieldType.types ?? nestedTypes[nested || ""];
  if (operand === "") return { wanted: "", types };

  const target = kindReferredToBy(key);
  if (target) return { wanted: handleOf(await find(reader, kindOf(target), operand)) };
  const words = field?.fieldType.words;
  if (words && !/^\d+$/.test(operand)) {
    if (!words.includes(operand.toLowerCase())) throw invalid(`${key} is one of: ${words.join(", ")}.`);
    return { wanted: `${words.indexOf(operand.toLowerCase())}` };
  }
  const isTypeName = types && steps.at(-1) !== "value" && operator.endsWith("=") && owner.name !== "source";
  if (!isTypeName) return { wanted: operand, types };
  return { wanted: await knownType(reader, types, operand), types };
}

async function evaluateCondition(
  reader: Reader,
  kind: Kind,
  condition: Condition,
  records: Data[],
): Promise<boolean[]> {
  const steps = condition.path.match(/\w+/g)!;
  const { wanted, types } = await readOperand(reader, kind, steps, condition);
  // Records differ in their keys, so a property is unknown only if none of them has it.
  const found = new Set<number>();
  const lacking = new Map<number, string[]>();

  const holds = async (value: unknown, at: number): Promise<boolean> => {
    const step = steps[at];
    if (step === undefined) return compare(value, condition, wanted);
    if (value === null || value === undefined) return false;
    const next = (member: unknown): Promise<boolean> => {
      found.add(at);
      return holds(member, at + 1);
    };
    if (Array.isArray(value)) {
      if (step === "length") return next(value.length);
      if (/^\d+$/.test(step)) return Number(step) < value.length && next(value[Number(step)]);
      if (step !== "any" && step !== "all") throw invalid(`${steps[at - 1]} is a list, so put .any or .all after it.`);
      const results = await Promise.all(value.map(next));
      return step === "any" ? results.includes(true) : results.length > 0 && !results.includes(false);
    }
    const target = step.startsWith("get_") && findKind(step.slice(4));
    if (target) return next(await reader.get(target.name, asHandle(value)));
    if (isData(value) && Object.hasOwn(value, step)) return next(value[step]);
    if (at === 0 && step === "class") return next(kind.name);
    if (typeof value === "string" && step === "length") return next(value.length);
    if (typeof value === "string" && types && step === "string") return next(typeName(value));
    if (typeof value === "string" && types && step === "value") return next(numberOfType(types, typeName(value)));
    lacking.set(at, isData(value) ? Object.keys(value) : []);
    return false;
  };
  const results = await Promise.all(records.map((record) => holds(record, 0)));
  for (const [at, keys] of lacking) {
    if (found.has(at)) continue;
    const hint = keys.length > 0 ? `${didYouMean(steps[at]!, keys)} There are: ${keys.join(", ")}.` : "";
    throw invalid(`${steps[at - 1] ?? `a ${kind.name}`} has no property "${steps[at]}".${hint}`);
  }
  return results;

  function compare(value: unknown, { path, operator }: Condition, operand: string): boolean {
    if (operator === undefined) return Array.isArray(value) ? value.length > 0 : Boolean(value);
    if (value === null || value === undefined) return operand === "" && operator === "=";
    if (Array.isArray(value)) {
      if (!operator.endsWith("~")) throw invalid(`${path} is a list, so put .any, .all or .length after it.`);
      return value.some((item) => compare(item, { path, operator: "=" }, operand)) === (operator === "~");
    }
    if (isData(value) && !("ref" in value))
      throw invalid(`${path} has parts, so name one of: ${Object.keys(value).join(", ")}.`);
    const plain = isData(value) ? asHandle(value) : types && typeof value === "string" ? typeName(value) : value;
    return comparePlain(plain, path, operator, operand.toLowerCase());
  }
}

function numberOfType({ names }: TypeList, name: string): number {
  return names.indexOf(names.includes(name) || name === "Unknown" ? name : "Custom");
}

function comparePlain(value: unknown, path: string, operator: string, operand: string): boolean {
  const text = asText(value).toLowerCase();
  if (operator.endsWith("~") && typeof value !== "boolean") return text.includes(operand) === (operator === "~");
  let order = text < operand ? -1 : Number(text > operand);
  if (typeof value !== "string") {
    order = Number(value) - Number(operand.replace(/^true$/, "1").replace(/^false$/, "0") || Number.NaN);
    if (Number.isNaN(order)) throw invalid(`${path} is ${typeof value === "boolean" ? "true or false" : "a number"}.`);
  } else if (/^[<>]/.test(operator) && /^-?[\d.]+$/.test(operand)) {
    order = Number.parseFloat(text) - Number(operand);
  }
  const outcomes = { "=": order === 0, "!=": order !== 0, "<": order < 0, "<=": order <= 0, ">": order > 0 };
  return { ...outcomes, ">=": order >= 0 }[operator.replace("!~", "!=").replace("~", "=")]!;
}
