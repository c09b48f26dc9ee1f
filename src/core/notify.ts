export type ListName = "tools" | "prompts" | "resources";

export const listNames: readonly ListName[] = ["tools", "prompts", "resources"];

/** Tells the clients that are listening that something has changed. */
export interface Notify {
  readonly listChanged: (list: ListName) => void;
  readonly resourceUpdated: (uri: string) => void;
}
