export type { OpenFlags } from "./open/sources.ts";
