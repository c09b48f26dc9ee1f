export { createServer, type ListenOptions, type Server, type ServerOptions } from "./server.ts";
