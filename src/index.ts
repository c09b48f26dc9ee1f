// The installed zod, and so the same as a program's own. Every other import of zod gets the build's one-file copy.
export { z } from "zod";
export * from "./core/index.ts";
