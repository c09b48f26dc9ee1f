// The little that is needed of Babel's types, which jiti does not ship.

export interface Node {
  readonly type: string;
  readonly name?: string;
  readonly value?: unknown;
  readonly loc?: { readonly start: { readonly line: number } };
  readonly computed?: boolean;
  readonly declare?: boolean;
  readonly operator?: string;
  readonly key?: Node;
  readonly id?: Node;
  readonly object?: Node;
  readonly property?: Node;
  readonly expression?: Node;
  readonly source?: Node;
  readonly local?: Node;
  readonly imported?: Node;
  readonly callee?: Node;
  readonly arguments?: readonly Node[];
  readonly properties?: readonly Node[];
  readonly specifiers?: readonly Node[];
  readonly attributes?: readonly Node[];
}

export interface Path {
  readonly node: Node;
  readonly parent: Node;
  readonly parentPath: Path;
  readonly scope: {
    getBinding(name: string): { path: Path; referencePaths: Path[] } | undefined;
    rename(name: string): void;
  };
  traverse(visitor: Record<string, (path: Path) => void>): void;
  replaceWith(node: Node): unknown;
  unshiftContainer(key: string, node: Node): void;
  remove(): void;
}

export interface Babel {
  readonly template: Record<"statement" | "expression", { ast(code: string): Node }>;
}
