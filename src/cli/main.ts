#!/usr/bin/env node
import { cacheOwnCode } from "../sources/code-cache.ts";

const args = process.argv.slice(2);
cacheOwnCode(args[0]);
const { runProgram } = await import("./run.ts");

await runProgram(args);
// A tool may have left a timer or a connection open.
process.exit();
