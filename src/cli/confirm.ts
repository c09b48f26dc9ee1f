export { confirm, hasTerminal } from "./ask/confirm.ts";
