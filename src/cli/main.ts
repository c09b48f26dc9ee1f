#!/usr/bin/env node
import module from "node:module";
import { cacheFolder } from "../sources/cache-folder.ts";

// From 22.8, Node can keep what it compiles for the next start. That holds only for what is imported afterwards.
(module as { enableCompileCache?(folder: string): unknown }).enableCompileCache?.(cacheFolder("compiled"));
const { runProgram } = await import("./program.ts");

await runProgram(process.argv.slice(2));
// A tool may have left a timer or a connection open.
process.exit();
