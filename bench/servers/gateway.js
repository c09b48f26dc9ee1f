// Runs a gateway's own command: `node gateway.js NAME ARGS...`. Neither gateway prints a port that the system has
// picked, and supergateway cannot be kept to loopback, so this chooses where it listens and prints the URL.
import { realpathSync } from "node:fs";
import { Server } from "node:http";
import { Server as NetServer } from "node:net";
import { pathToFileURL } from "node:url";

Server.prototype.listen = function (...args) {
  this.once("listening", () => console.error(`http://127.0.0.1:${this.address().port}/mcp`));
  return NetServer.prototype.listen.call(
    this,
    0,
    "127.0.0.1",
    args.find((arg) => typeof arg === "function"),
  );
};

const command = realpathSync(`node_modules/.bin/${process.argv[2]}`);
process.argv.splice(1, 2, command);
await import(pathToFileURL(command));
