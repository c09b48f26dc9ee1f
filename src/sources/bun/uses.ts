import type { Node, Path } from "./babel.ts";
import { bun } from "./index.ts";

/** A place where a module uses something that only Bun has. */
export interface BunOnly {
  readonly name: string;
  readonly line: number | undefined;
}

/** Expressions that have the value of the one inside them. */
const WRAPPER = /^(TS(As|NonNull|Satisfies)|Await)Expression$/;

export function isGlobalBun(path: Path): boolean {
  return path.node.name === "Bun" && !path.scope.getBinding("Bun") && isValue(path);
}

function isValue({ parent }: Path): boolean {
  return !/^TS(Qualified|Type)/.test(parent.type);
}

/** Where a module uses more of Bun than Node is given. */
export function findBunOnly(program: Path): BunOnly[] {
  const found: BunOnly[] = [];
  const note = (name: string, { loc }: Node): void => void found.push({ name, line: loc?.start.line });
  const noteMember = (name: unknown, node: Node): void => {
    if (typeof name === "string" && !Object.hasOwn(bun, name)) note(`Bun.${name}`, node);
  };
  /** Notes what is taken from an expression that is `Bun.$`. */
  const noteShellUse = ({ node, parent }: Path): void => {
    const name = parent.object === node && !parent.computed ? parent.property?.name : undefined;
    if (name !== undefined && !(name in bun.$)) note(`Bun.$.${name}`, parent);
  };
  /** Notes what is taken from an expression that is the whole of Bun. */
  const noteUse = ({ parent, parentPath }: Path): void => {
    if (WRAPPER.test(parent.type)) return noteUse(parentPath);
    const { property, computed, id } = parent;
    if (property) noteMember(computed ? property.value : property.name, parent);
    if (property?.name === "$") noteShellUse(parentPath);
    for (const taken of id?.properties ?? []) noteMember(taken.key?.name, taken);
  };

  program.traverse({
    ReferencedIdentifier(path) {
      if (isGlobalBun(path)) noteUse(path);
    },
    MemberExpression({ node }) {
      const owner = node.object?.expression ?? node.object;
      if (owner?.name === "globalThis" && node.property?.name === "Bun") note("globalThis.Bun", node);
    },
    CallExpression(path) {
      const { callee, arguments: [first] = [] } = path.node;
      if (callee?.type !== "Import" && callee?.name !== "require") return;
      if (first?.value === "bun") noteUse(path);
      else if (String(first?.value).startsWith("bun:")) note(String(first?.value), path.node);
    },
    ImportDeclaration({ node: { source, specifiers = [] }, scope }) {
      if (source?.value !== "bun") return;
      for (const specifier of specifiers) {
        const uses = scope.getBinding(specifier.local!.name!)?.referencePaths.filter(isValue) ?? [];
        if (!specifier.imported) uses.forEach(noteUse);
        else if (specifier.imported.name === "$") uses.forEach(noteShellUse);
        else if (uses.length > 0) noteMember(specifier.imported.name, specifier);
      }
    },
  });
  return found;
}
