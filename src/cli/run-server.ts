export { runServer } from "./open/server.ts";
