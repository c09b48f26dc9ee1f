// Reads a connection URL as libpq does. `URL` refuses some of those, such as one with a user and no host.
import { SetupError } from "../../core/errors.ts";

const URL_PARTS = /^postgres(?:ql)?:\/\/(?:([^/?#]*)@)?([^/?#@]*)(?:\/([^?#@]*))?(?:\?([^#]*))?$/i;
const HOST_AND_PORT = /^(?:\[([^\]]+)\]|([^:]*))(?::(\d*))?$/;

/** Returns a URL's parts and parameters under libpq's names for them. Several hosts or ports are joined by commas. */
export function parsePostgresUrl(url: string): Map<string, string> {
  const parts = URL_PARTS.exec(url.trim());
  // Without a user, an "@" is the end of a password with a character in it that should have been escaped.
  if (!parts || (parts[1] === undefined && url.includes("@"))) throw malformed();
  const [, credentials = "", authority = "", dbname = "", query = ""] = parts;
  const [user, password] = splitAt(":", credentials);
  const servers = authority.split(",").map(parseServer);
  const pairs: [string, string][] = [
    ["user", user],
    ["password", password],
    ["host", servers.map(({ host }) => host).join()],
    ["port", servers.map(({ port }) => port).join()],
    ["dbname", dbname],
    ...query.split("&").map((pair) => splitAt("=", pair)),
  ];
  return new Map(pairs.filter(([, value]) => value !== "").map(([name, value]) => [decode(name), decode(value)]));
}

/** Returns the URL without its credentials and settings, for messages. */
export function describePostgresUrl(url: string): string {
  const parameters = parsePostgresUrl(url);
  const ports = (parameters.get("port") ?? "").split(",");
  const servers = (parameters.get("host") ?? "").split(",").map((host, index) => {
    const port = ports[index] ?? ports[0];
    const name = host.includes(":") ? `[${host}]` : encodeURIComponent(host);
    return port ? `${name}:${port}` : name;
  });
  return `postgres://${servers.join()}/${parameters.get("dbname") ?? ""}`;
}

function parseServer(text: string): { host: string; port: string } {
  const match = HOST_AND_PORT.exec(text);
  if (!match) throw malformed();
  return { host: match[1] ?? match[2]!, port: match[3] ?? "" };
}

function splitAt(separator: string, text: string): [string, string] {
  const [first = "", ...rest] = text.split(separator);
  return [first, rest.join(separator)];
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw malformed();
  }
}

/** The error does not quote the URL, which may hold a password. */
function malformed(): SetupError {
  return new SetupError(
    "A store is a file's path, or a URL such as postgres://user:password@host/database, with the password percent-encoded.",
  );
}
