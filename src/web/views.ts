import { createViewsExtension, whyTooLarge } from "../features/views/extension.ts";
import { viewResources } from "../features/views/resource.ts";

/**
 * Lets a handler serve its tools' views. It is a value to pass, so that a bundle without views has none of their code.
 * The index that `toolwright build` writes includes it.
 *
 * @example
 * ```ts
 * export default createHandler({ tools: { board: tool({ view: { html }, execute }) }, views });
 * ```
 */
export const views: object = {
  createExtension: createViewsExtension,
  resources: viewResources,
  whyTooLarge,
} satisfies Views;

/** What is behind `views`. */
export interface Views {
  readonly createExtension: typeof createViewsExtension;
  readonly resources: typeof viewResources;
  readonly whyTooLarge: typeof whyTooLarge;
}
