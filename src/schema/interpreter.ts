// The validator for hosts that forbid code generation. It walks the schema for each value. Keywords are checked in
// Ajv's order and reported in Ajv's words, so that a caller cannot tell which of the two has judged its arguments.
import { getOwn } from "../core/json.ts";
import { propertyOf, type Node } from "./bundle.ts";
import { keywords } from "./keywords.ts";
import {
  correctedFormats,
  describeDuplicate,
  MULTIPLE_OF_DIGITS,
  type CompilerOptions,
  type Validator,
  type Violation,
} from "./validator.ts";
import { escapeStep, getOrCreate, hasType, sameJson } from "./values.ts";

/** The formats of ajv-formats, by name. Each host loads that package in its own way. */
type StockFormats = Readonly<Record<string, unknown>>;

interface Options extends CompilerOptions {
  readonly formats: StockFormats;
}

export function createInterpreter(stock: StockFormats): Validator {
  const formats = { ...stock, ...correctedFormats(stock["url"] as RegExp) };
  return {
    createCompiler(given) {
      const tests = new Map<string, (text: string) => boolean>();
      const testFor = (pattern: string): ((text: string) => boolean) =>
        getOrCreate(tests, pattern, () => given.testFor(pattern));
      const options = { ...given, testFor, formats };
      return (node) => (value) => {
        const violations: Violation[] = [];
        const visit = new Visit(options, violations, node, value, "", "#");
        return visit.run() ? undefined : violations;
      };
    },
  };
}

/** Checks one keyword, which the visited node has. */
type Rule<Value> = (visit: Visit, value: Value, keywordValue: never, keyword: string) => void;
type Rules<Value> = Readonly<Record<string, Rule<Value>>>;
type JsonObject = Record<string, unknown>;

/** The check of one value against one node. */
class Visit {
  readonly options: Options;
  readonly node: Node;
  /** The keys, or the indexes of single items, that some keyword has evaluated. The `unevaluated` keywords apply to the others. */
  evaluatedKeys: (string | number)[] = [];
  /** How many leading items some keyword has evaluated. */
  evaluatedItems = 0;
  readonly #violations: Violation[];
  readonly #earlierViolations: number;
  readonly #value: unknown;
  readonly #instancePath: string;
  readonly #schemaPath: string;

  constructor(
    options: Options,
    violations: Violation[],
    node: Node,
    value: unknown,
    instancePath: string,
    schemaPath: string,
  ) {
    this.options = options;
    this.node = node;
    this.#violations = violations;
    this.#earlierViolations = violations.length;
    this.#value = value;
    this.#instancePath = instancePath;
    this.#schemaPath = schemaPath;
  }

  /** Whether the check has failed, and needs no further violations. */
  get isOver(): boolean {
    return !this.options.allErrors && this.#violations.length > this.#earlierViolations;
  }

  /** Checks every keyword, and returns whether the value is valid. */
  run(): boolean {
    const value = this.#value;
    const types = [this.node.type ?? []].flat();
    const isWrongType = types.length > 0 && !types.some((type) => hasType(value, type));
    // A node of one type that has keywords for that type reports a wrong type in their place.
    const isTypeLate = isWrongType && types.length === 1 && hasKeywordsFor(this.node, types[0]!);
    const failType = (): void => this.fail("type", `must be ${types.join()}`);
    if (isWrongType && !isTypeLate) failType();
    this.#apply(anyRules, value);
    for (const [type, rules] of rulesByType) {
      if (hasType(value, type)) this.#apply(rules, value as never);
      else if (isTypeLate && type === types[0] && !this.isOver) failType();
    }
    return this.#violations.length === this.#earlierViolations;
  }

  fail(keyword: string, message: string, params: Violation["params"] = {}): void {
    const schemaPath = `${this.#schemaPath}/${keyword}`;
    this.#violations.push({ keyword, instancePath: this.#instancePath, schemaPath, params, message });
  }

  /** Returns a function that takes back the violations that are reported from now on. */
  checkpoint(): () => void {
    const { length } = this.#violations;
    return () => void (this.#violations.length = length);
  }

  /** Prepares the check of the same value against a node below this one. */
  below(node: Node, steps: string, options = this.options): Visit {
    return new Visit(options, this.#violations, node, this.#value, this.#instancePath, `${this.#schemaPath}/${steps}`);
  }

  /** Checks an item or a property. Without a `key`, the violations are reported for the visited value itself. */
  checkPart(node: Node, steps: string, part: unknown, key?: string | number): boolean {
    const instancePath = key === undefined ? this.#instancePath : `${this.#instancePath}/${escapeStep(key)}`;
    return new Visit(this.options, this.#violations, node, part, instancePath, `${this.#schemaPath}/${steps}`).run();
  }

  /** Checks the same value against a node that must hold too. */
  include(node: Node, steps: string): void {
    const inner = this.below(node, steps);
    inner.run();
    this.adopt(inner);
  }

  /** Counts what another visit of the same value has evaluated. */
  adopt(inner: Visit): void {
    for (const key of inner.evaluatedKeys) this.evaluatedKeys.push(key);
    this.evaluatedItems = Math.max(this.evaluatedItems, inner.evaluatedItems);
  }

  /** Checks the same value against a node whose violations are never reported. */
  probe(node: Node, keyword: string): { isValid: boolean; inner: Visit } {
    const rollBack = this.checkpoint();
    const inner = this.below(node, keyword, { ...this.options, allErrors: false });
    const isValid = inner.run();
    rollBack();
    return { isValid, inner };
  }

  /** Calls `check` for each entry, until the visit is over. */
  each<Entry>(entries: Iterable<Entry>, check: (entry: Entry) => unknown): void {
    for (const entry of entries) {
      if (this.isOver) return;
      check(entry);
    }
  }

  #apply<Value>(rules: Rules<Value>, value: Value): void {
    for (const keyword in rules) {
      const keywordValue = this.node[keyword];
      if (keywordValue !== undefined && !this.isOver) rules[keyword]!(this, value, keywordValue as never, keyword);
    }
  }
}

const anyRules: Rules<unknown> = {
  $ref(visit, _, ref: string) {
    visit.options.step();
    visit.include(visit.options.definitions.get(ref)!, "$ref");
  },
  const(visit, value, constant: unknown) {
    if (!sameJson(value, constant)) visit.fail("const", "must be equal to constant");
  },
  enum(visit, value, constants: unknown[]) {
    if (!constants.some((constant) => sameJson(value, constant)))
      visit.fail("enum", "must be equal to one of the allowed values");
  },
  not(visit, _, node: Node) {
    if (visit.probe(node, "not").isValid) visit.fail("not", "must NOT be valid");
  },
  anyOf(visit, _, members: Node[]) {
    const rollBack = visit.checkpoint();
    let isValid = false;
    for (const [index, member] of members.entries()) {
      const inner = visit.below(member, `anyOf/${index}`);
      if (!inner.run()) continue;
      isValid = true;
      visit.adopt(inner);
    }
    if (isValid) rollBack();
    else visit.fail("anyOf", "must match a schema in anyOf");
  },
  oneOf(visit, _, members: Node[]) {
    const rollBack = visit.checkpoint();
    let matches = 0;
    for (const [index, member] of members.entries()) {
      const inner = visit.below(member, `oneOf/${index}`);
      if (!inner.run()) continue;
      matches++;
      if (matches > 1) break;
      visit.adopt(inner);
    }
    if (matches === 1) rollBack();
    else visit.fail("oneOf", "must match exactly one schema in oneOf");
  },
  allOf(visit, _, members: Node[]) {
    visit.each(members.entries(), ([index, member]) => visit.include(member, `allOf/${index}`));
  },
  if(visit, _, condition: Node) {
    const probed = visit.probe(condition, "if");
    if (probed.isValid) visit.adopt(probed.inner);
    const clause = probed.isValid ? "then" : "else";
    const inner = visit.below((visit.node[clause] ?? {}) as Node, clause);
    if (inner.run()) visit.adopt(inner);
    else if (visit.options.allErrors) visit.fail("if", `must match "${clause}" schema`);
  },
};

const numberRules: Rules<number> = {
  maximum: bound("<=", (value, limit) => value <= limit),
  minimum: bound(">=", (value, limit) => value >= limit),
  exclusiveMaximum: bound("<", (value, limit) => value < limit),
  exclusiveMinimum: bound(">", (value, limit) => value > limit),
  multipleOf(visit, value, divisor: number) {
    const quotient = value / divisor;
    if (Math.abs(Math.round(quotient) - quotient) > 10 ** -MULTIPLE_OF_DIGITS)
      visit.fail("multipleOf", `must be multiple of ${divisor}`);
  },
  format: checkFormat,
};

const stringRules: Rules<string> = {
  maxLength: count("more", "characters", countCharacters),
  minLength: count("fewer", "characters", countCharacters),
  pattern(visit, text, pattern: string) {
    if (!visit.options.testFor(pattern)(text)) visit.fail("pattern", `must match pattern "${pattern}"`);
  },
  format: checkFormat,
};

const arrayRules: Rules<unknown[]> = {
  maxItems: count("more", "items", (items: unknown[]) => items.length),
  minItems: count("fewer", "items", (items: unknown[]) => items.length),
  prefixItems(visit, items, nodes: Node[]) {
    visit.evaluatedItems = Math.max(visit.evaluatedItems, nodes.length);
    visit.each(nodes.slice(0, items.length).entries(), ([index, node]) =>
      visit.checkPart(node, `prefixItems/${index}`, items[index], index),
    );
  },
  items(visit, items, node: Node) {
    visit.evaluatedItems = Infinity;
    for (let index = visit.node.prefixItems?.length ?? 0; index < items.length && !visit.isOver; index++)
      visit.checkPart(node, "items", items[index], index);
  },
  contains(visit, items, node: Node) {
    const { minContains: min = 1, maxContains: max = Infinity } = visit.node as Record<string, number | undefined>;
    const rollBack = visit.checkpoint();
    let matches = 0;
    for (const [index, item] of items.entries()) {
      if (!visit.checkPart(node, "contains", item, index)) continue;
      matches++;
      visit.evaluatedKeys.push(index);
    }
    if (matches >= min && matches <= max) return rollBack();
    const most = max === Infinity ? "" : ` and no more than ${max}`;
    visit.fail("contains", `must contain at least ${min}${most} valid item(s)`);
  },
  unevaluatedItems(visit, items, node: Node | boolean, keyword) {
    const contained = new Set(visit.evaluatedKeys);
    const indexes = [...items.keys()].filter((index) => index >= visit.evaluatedItems && !contained.has(index));
    visit.evaluatedItems = Infinity;
    if (typeof node !== "boolean") visit.each(indexes, (index) => visit.checkPart(node, keyword, items[index], index));
    else if (!node && indexes.length > 0) visit.fail(keyword, `must NOT have more than ${indexes[0]} items`);
  },
  uniqueItems(visit, items, isRequired: boolean) {
    const message = isRequired ? describeDuplicate(items) : undefined;
    if (message !== undefined) visit.fail("uniqueItems", message);
  },
};

const objectRules: Rules<JsonObject> = {
  maxProperties: count("more", "properties", (object: JsonObject) => Object.keys(object).length),
  minProperties: count("fewer", "properties", (object: JsonObject) => Object.keys(object).length),
  required(visit, object, names: string[]) {
    visit.each(missingIn(object, names), (missingProperty) =>
      visit.fail("required", `must have required property '${missingProperty}'`, { missingProperty }),
    );
  },
  propertyNames(visit, object, node: Node) {
    visit.each(Object.keys(object), (key) => {
      if (!visit.checkPart(node, "propertyNames", key)) visit.fail("propertyNames", "property name must be valid");
    });
  },
  additionalProperties(visit, object, node: Node | boolean) {
    const tests = Object.keys(visit.node.patternProperties ?? {}).map(visit.options.testFor);
    const keys = Object.keys(object).filter((key) => !propertyOf(visit.node, key) && !tests.some((test) => test(key)));
    checkOtherKeys(visit, object, keys, node, "additional");
  },
  properties(visit, object, nodes: Record<string, Node>) {
    visit.each(presentIn(object, nodes), ([key, node]) =>
      checkProperty(visit, object, key, node, `properties/${escapeStep(key)}`),
    );
  },
  patternProperties(visit, object, nodes: Record<string, Node>) {
    visit.each(Object.entries(nodes), ([pattern, node]) => {
      const keys = Object.keys(object).filter(visit.options.testFor(pattern));
      visit.each(keys, (key) => checkProperty(visit, object, key, node, `patternProperties/${escapeStep(pattern)}`));
    });
  },
  dependentRequired(visit, object, lists: Record<string, string[]>, keyword) {
    visit.each(presentIn(object, lists), ([key, names]) => {
      const needed = `${names.length === 1 ? "property" : "properties"} ${names.join(", ")}`;
      visit.each(missingIn(object, names), (missingProperty) =>
        visit.fail(keyword, `must have ${needed} when property ${key} is present`, { missingProperty }),
      );
    });
  },
  dependentSchemas(visit, object, nodes: Record<string, Node>) {
    visit.each(presentIn(object, nodes), ([key, node]) => {
      const inner = visit.below(node, `dependentSchemas/${escapeStep(key)}`);
      if (inner.run()) visit.adopt(inner);
    });
  },
  unevaluatedProperties(visit, object, node: Node | boolean) {
    const evaluated = new Set(visit.evaluatedKeys);
    const keys = Object.keys(object).filter((key) => !evaluated.has(key));
    checkOtherKeys(visit, object, keys, node, "unevaluated");
  },
};

const rulesByType = new Map<string, Rules<never>>([
  ["number", numberRules],
  ["string", stringRules],
  ["array", arrayRules],
  ["object", objectRules],
]);

function hasKeywordsFor(node: Node, type: string): boolean {
  const rules = rulesByType.get(type) ?? {};
  const isArrayKeyword = (keyword: string): boolean => type === "array" && keywords.get(keyword)?.role === type;
  return Object.keys(node).some((keyword) => keyword in rules || isArrayKeyword(keyword));
}

function bound(operator: string, holds: (value: number, limit: number) => boolean): Rule<number> {
  return (visit, value, limit: number, keyword) => {
    if (!holds(value, limit)) visit.fail(keyword, `must be ${operator} ${limit}`);
  };
}

function count<Value>(excess: "more" | "fewer", unit: string, measure: (value: Value) => number): Rule<Value> {
  return (visit, value, limit: number, keyword) => {
    const isOutside = excess === "more" ? measure(value) > limit : measure(value) < limit;
    if (isOutside) visit.fail(keyword, `must NOT have ${excess} than ${limit} ${unit}`);
  };
}

function countCharacters(text: string): number {
  let characters = 0;
  for (const _ of text) characters++;
  return characters;
}

type FormatTest = RegExp | ((value: string | number) => boolean);
/** A format is a test for text, a test with the type that it is for, or `true` if any value fits. */
type Format = true | FormatTest | { readonly type?: string; readonly validate: FormatTest };

function checkFormat(visit: Visit, value: string | number, name: string): void {
  const format = getOwn(visit.options.formats, name) as Format | undefined;
  if (!visit.options.validateFormats || format === undefined || format === true) return;
  const { type = "string", validate } = "validate" in format ? format : { validate: format };
  if (type !== typeof value) return;
  const isValid = validate instanceof RegExp ? validate.test(value as string) : validate(value);
  if (!isValid) visit.fail("format", `must match format "${name}"`);
}

function checkProperty(visit: Visit, object: JsonObject, key: string, node: Node, steps: string): void {
  visit.evaluatedKeys.push(key);
  visit.checkPart(node, steps, object[key], key);
}

function checkOtherKeys(
  visit: Visit,
  object: JsonObject,
  keys: readonly string[],
  node: Node | boolean,
  kind: "additional" | "unevaluated",
): void {
  const keyword = `${kind}Properties`;
  visit.each(keys, (key) => {
    if (node === false) visit.fail(keyword, `must NOT have ${kind} properties`, { [`${kind}Property`]: key });
    checkProperty(visit, object, key, typeof node === "boolean" ? {} : node, keyword);
  });
}

function missingIn(object: JsonObject, names: readonly string[]): string[] {
  return names.filter((name) => getOwn(object, name) === undefined);
}

/** Returns the entries of `byKey` whose key the object has. */
function presentIn<Entry>(object: JsonObject, byKey: Record<string, Entry>): [string, Entry][] {
  return Object.entries(byKey).filter(([key]) => getOwn(object, key) !== undefined);
}
