import { ToolError } from "../../index.ts";

/** Gramps Web's roles, each with the permissions that it adds to those before it. An owner can do no more here. */
const roles = {
  guest: [],
  member: ["ViewPrivate"],
  contributor: ["AddObject"],
  editor: ["EditObject", "DeleteObject"],
};

export type Role = keyof typeof roles;

const ranks = Object.keys(roles) as Role[];

/** The role that a token's permissions amount to. If the token does not say, it is left to the server to refuse. */
export function roleOf(permissions: unknown): Role {
  if (!Array.isArray(permissions)) return "editor";
  return ranks.findLast((role) => roles[role].every((permission) => permissions.includes(permission)))!;
}

export function requireRole(role: Role, needed: "contributor" | "editor"): void {
  if (ranks.indexOf(role) >= ranks.indexOf(needed)) return;
  const limit =
    role === "contributor"
      ? "add records. To change one, even by linking something to it, or to add a family or a file,"
      : "read. To make changes";
  throw new ToolError(`Nothing was saved: this Gramps Web user may only ${limit} takes the role of editor.`);
}
