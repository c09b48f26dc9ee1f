import type { Action, ActionContext } from "toolwright";
import { defineApp } from "toolwright";
import { expectTypeOf } from "vitest";

export const action: Action<{ id: number }> = async ({ id }, { fetch, getSecret }) => {
  const response = await fetch(new URL(`https://a.test/${id}`), { maxSize: 1000 });
  expectTypeOf(getSecret("KEY", "https://a.test")).toEqualTypeOf<string | undefined>();
  expectTypeOf(response.text).toEqualTypeOf<string | undefined>();
  if (!response.ok) return { content: [], isError: true };
  expectTypeOf(response.json<number[]>()).toEqualTypeOf<number[]>();
  return { content: [{ type: "text", text: response.text }] };
};

export async function mistakes(ctx: ActionContext): Promise<void> {
  // @ts-expect-error `text` is not a method.
  (await ctx.fetch("https://a.test")).text();
  // @ts-expect-error A secret is asked for with its URL.
  ctx.getSecret("KEY");
}

// @ts-expect-error A result has `content`.
export const bare: Action = () => "text";

defineApp({ sources: [{ manifest: "manifest.yml", prefix: "kit", memoryLimit: 2 ** 24, allowHosts: ["localhost"] }] });
