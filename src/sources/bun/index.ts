import { file, write } from "./file.ts";
import { createShell } from "./shell.ts";
import { spawn } from "./spawn.ts";

export const isBun: boolean = process.versions["bun"] !== undefined;

export const bun = { $: createShell(), spawn, file, write };
