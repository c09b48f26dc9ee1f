/**
 * A well-formed draft 2020-12 schema, as `bundle` makes them. Booleans stand for schemas only in
 * `additionalProperties` and the `unevaluated` keywords.
 */
export interface Node {
  readonly [keyword: string]: unknown;
  readonly $ref?: string;
  readonly type?: string | readonly string[];
  readonly title?: string;
  readonly description?: string;
  readonly enum?: readonly unknown[];
  readonly format?: string;
  readonly allOf?: readonly Node[];
  readonly anyOf?: readonly Node[];
  readonly oneOf?: readonly Node[];
  readonly not?: Node;
  readonly if?: Node;
  readonly items?: Node;
  readonly prefixItems?: readonly Node[];
  readonly maxItems?: number;
  readonly properties?: Readonly<Record<string, Node>>;
  readonly patternProperties?: Readonly<Record<string, Node>>;
  readonly additionalProperties?: Node | boolean;
  readonly unevaluatedProperties?: Node | boolean;
  readonly dependentSchemas?: Readonly<Record<string, Node>>;
  readonly required?: readonly string[];
}

/** A node under construction. */
export type Draft = { -readonly [Keyword in keyof Node]: Node[Keyword] };

/** The schema that no value fits. */
export const never: Node = Object.freeze({ not: Object.freeze({}) });

export function isNever(node: Node): boolean {
  return node.not !== undefined && Object.keys(node.not).length === 0;
}

/** The schema that an object declares for one key. */
export function propertyOf(node: Node, key: string): Node | undefined {
  return node.properties && Object.hasOwn(node.properties, key) ? node.properties[key] : undefined;
}

/** Whether an object says outright that it takes keys besides its `properties`. Saying nothing does not count. */
export function isOpen(node: Node): boolean {
  return Boolean(node.patternProperties ?? node.additionalProperties ?? node.unevaluatedProperties);
}

export function mapValues<From, To>(
  record: Readonly<Record<string, From>>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  // Spreading first makes every key an own one, so that assigning to `__proto__` sets data.
  const result: Record<string, unknown> = { ...record };
  for (const key of Object.keys(record)) result[key] = change(record[key]!, key);
  return result as Record<string, To>;
}
