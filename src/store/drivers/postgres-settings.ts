// Reads libpq's connection parameters and their environment variables. The driver itself reads few of them, and none
// that verify TLS.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createSecureContext, type SecureContext, type SecureVersion } from "node:tls";
import { messageOf, SetupError } from "../../core/errors.ts";
import { parsePostgresUrl } from "./postgres-url.ts";

export interface Server {
  /** The name that its certificate has to have, or the folder of its Unix socket. */
  readonly host: string;
  /** Where to connect, if that is not `host`. */
  readonly address: string | undefined;
  readonly port: number;
}

export interface TlsSettings {
  /** If this is false, a server without TLS is used in plain text. */
  readonly isRequired: boolean;
  /** How much of the server's certificate is checked: nothing, who signed it, or its host name too. */
  readonly verify: "none" | "ca" | "full";
  /** Whether the handshake starts without asking if the server has TLS. */
  readonly isDirect: boolean;
  readonly sendsName: boolean;
  readonly context: SecureContext;
}

export interface PostgresSettings {
  readonly servers: readonly Server[];
  readonly user: string;
  readonly password: string;
  readonly database: string;
  /** The TLS settings, or undefined if TLS is disabled. */
  readonly tls: TlsSettings | undefined;
  readonly requiresChannelBinding: boolean;
  /** How many seconds each server gets to answer, or 0 for no limit. */
  readonly connectTimeout: number;
  /** How many idle seconds pass before a keep-alive probe, or 0 for no probes. */
  readonly keepAlive: number;
  /** The driver's own options, and settings for the server such as `search_path`. */
  readonly others: URLSearchParams;
}

interface Parameter {
  readonly variable?: string;
  /** The supported values. If this is left out, all values are supported. */
  readonly values?: readonly string[];
}

const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const TLS_VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
const SESSION_KINDS = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"];

const PARAMETERS = {
  host: { variable: "PGHOST" },
  hostaddr: { variable: "PGHOSTADDR" },
  port: { variable: "PGPORT" },
  dbname: { variable: "PGDATABASE" },
  user: { variable: "PGUSER" },
  password: { variable: "PGPASSWORD" },
  passfile: { variable: "PGPASSFILE" },
  options: { variable: "PGOPTIONS" },
  application_name: { variable: "PGAPPNAME" },
  fallback_application_name: {},
  connect_timeout: { variable: "PGCONNECT_TIMEOUT" },
  keepalives: { values: ["0", "1"] },
  keepalives_idle: {},
  target_session_attrs: { variable: "PGTARGETSESSIONATTRS", values: SESSION_KINDS },
  load_balance_hosts: { variable: "PGLOADBALANCEHOSTS", values: ["disable"] },
  sslmode: { variable: "PGSSLMODE", values: SSL_MODES },
  requiressl: { variable: "PGREQUIRESSL", values: ["0", "1"] },
  sslnegotiation: { variable: "PGSSLNEGOTIATION", values: ["postgres", "direct"] },
  sslrootcert: { variable: "PGSSLROOTCERT" },
  sslcrl: { variable: "PGSSLCRL" },
  sslcert: { variable: "PGSSLCERT" },
  sslkey: { variable: "PGSSLKEY" },
  sslpassword: {},
  sslcertmode: { variable: "PGSSLCERTMODE", values: ["disable", "allow"] },
  sslsni: { variable: "PGSSLSNI", values: ["0", "1"] },
  sslcompression: { variable: "PGSSLCOMPRESSION", values: ["0"] },
  ssl_min_protocol_version: { variable: "PGSSLMINPROTOCOLVERSION", values: TLS_VERSIONS },
  ssl_max_protocol_version: { variable: "PGSSLMAXPROTOCOLVERSION", values: TLS_VERSIONS },
  channel_binding: { variable: "PGCHANNELBINDING", values: ["disable", "prefer", "require"] },
  gssencmode: { variable: "PGGSSENCMODE", values: ["disable", "prefer"] },
  sslcrldir: { variable: "PGSSLCRLDIR", values: [] },
  require_auth: { variable: "PGREQUIREAUTH", values: [] },
  requirepeer: { variable: "PGREQUIREPEER", values: [] },
  service: { variable: "PGSERVICE", values: [] },
  // These two are not libpq's, but hosting providers put them in their URLs.
  ssl: { variable: "PGSSL", values: ["true", "false", ...SSL_MODES] },
  pgbouncer: { values: ["true", "false"] },
} satisfies Record<string, Parameter>;

type Name = keyof typeof PARAMETERS;
type Values = Partial<Record<Name, string>>;

/** Reads the settings from a URL and the environment, where the URL wins. Throws for a parameter that is not supported. */
export function readPostgresSettings(url: string): PostgresSettings {
  const given = parsePostgresUrl(url);
  const values = readValues(given);
  if (values.passfile !== undefined && values.password === undefined)
    throw new SetupError("passfile (PGPASSFILE) is not supported. Put the password in the URL or in PGPASSWORD.");
  return {
    servers: serversOf(values),
    user: values.user ?? "",
    password: values.password ?? "",
    database: values.dbname ?? "",
    tls: tlsOf(values, sslModeOf(values, given)),
    requiresChannelBinding: values.channel_binding === "require",
    connectTimeout: toInteger("connect_timeout", values.connect_timeout ?? "10"),
    keepAlive: values.keepalives === "0" ? 0 : toInteger("keepalives_idle", values.keepalives_idle ?? "60"),
    others: othersOf(values, given),
  };
}

function readValues(given: ReadonlyMap<string, string>): Values {
  const found: Record<string, string> = {};
  for (const [name, { variable, values }] of Object.entries<Parameter>(PARAMETERS)) {
    const value = given.get(name) ?? (variable && process.env[variable]);
    if (!value) continue;
    const source = given.has(name) ? name : variable;
    if (values?.length === 0) throw new SetupError(`${source} is not supported.`);
    if (values && !values.includes(value))
      throw new SetupError(`${source}=${value} is not supported. It can be: ${values.join(", ")}.`);
    found[name] = value;
  }
  return found;
}

function othersOf(values: Values, given: ReadonlyMap<string, string>): URLSearchParams {
  const others = new URLSearchParams([...given].filter(([name]) => !Object.hasOwn(PARAMETERS, name)));
  // The server refuses a setting that it does not know, but only after the password has been sent.
  const unknown = [...others.keys()].find((name) => /^(ssl|tls|channel)/i.test(name));
  if (unknown !== undefined) throw new SetupError(`${unknown} is not supported.`);
  others.set("application_name", values.application_name ?? values.fallback_application_name ?? "toolwright");
  if (values.options !== undefined) others.set("options", values.options);
  if (values.pgbouncer === "true") others.set("prepare", "false");
  const kind = values.target_session_attrs ?? "any";
  if (kind !== "any") others.set("target_session_attrs", kind);
  return others;
}

function serversOf(values: Values): Server[] {
  const hosts = (values.host ?? values.hostaddr ?? "").split(",");
  const addresses = values.hostaddr?.split(",") ?? [];
  const ports = (values.port ?? "").split(",");
  return hosts.map((host, index) => ({
    host: host || "localhost",
    address: addresses[index] || undefined,
    port: toInteger("port", ports[ports.length === 1 ? 0 : index] || "5432"),
  }));
}

function toInteger(name: Name, text: string): number {
  if (!/^\d+$/.test(text)) throw new SetupError(`${name} has to be a whole number.`);
  return Number(text);
}

function sslModeOf(values: Values, given: ReadonlyMap<string, string>): string {
  const { sslmode, ssl, requiressl, sslrootcert } = values;
  // Node's drivers verify the certificate for `ssl=true`.
  const short = ssl === "true" ? "verify-full" : ssl === "false" ? "disable" : ssl;
  const modes = { sslmode, ssl: short, requiressl: requiressl === "1" ? "require" : undefined };
  const chosen = Object.entries(modes).filter(([, mode]) => mode !== undefined);
  const mode = (chosen.find(([name]) => given.has(name)) ?? chosen[0])?.[1];
  if (sslrootcert !== "system") return mode ?? "prefer";
  if (mode === undefined || mode === "verify-full") return "verify-full";
  throw new SetupError(`sslrootcert=system needs sslmode=verify-full, and that is ${mode}.`);
}

function tlsOf(values: Values, mode: string): TlsSettings | undefined {
  if (mode === "disable") return undefined;
  const isRequired = mode !== "allow" && mode !== "prefer";
  const isDirect = values.sslnegotiation === "direct";
  if (isDirect && !isRequired) throw new SetupError("sslnegotiation=direct needs sslmode=require or stricter.");
  const ca = values.sslrootcert === "system" ? undefined : readPem(values, "sslrootcert", "root.crt");
  return {
    isRequired,
    verify: verificationOf(mode, ca !== undefined),
    isDirect,
    sendsName: values.sslsni !== "0",
    context: contextOf(values, ca),
  };
}

function verificationOf(mode: string, hasOwnRoots: boolean): TlsSettings["verify"] {
  if (mode === "verify-full") return "full";
  if (hasOwnRoots) return "ca";
  // Anyone can get a certificate from a public authority, so the host name has to be checked too.
  return mode === "verify-ca" ? "full" : "none";
}

function contextOf(values: Values, ca: string | undefined): SecureContext {
  const cert = values.sslcertmode === "disable" ? undefined : readPem(values, "sslcert", "postgresql.crt");
  const key = cert && readPem(values, "sslkey", "postgresql.key");
  if (cert && !key) throw new SetupError("sslcert is given without sslkey.");
  const revoked = readPem(values, "sslcrl", "root.crl");
  try {
    return createSecureContext({
      ca,
      cert,
      key,
      // Node reads only the first list in a text.
      crl: revoked?.split(/(?<=-----END X509 CRL-----)/).filter((list) => list.includes("-----BEGIN")),
      passphrase: values.sslpassword,
      minVersion: values.ssl_min_protocol_version as SecureVersion | undefined,
      maxVersion: values.ssl_max_protocol_version as SecureVersion | undefined,
    });
  } catch (error) {
    throw new SetupError(`sslcert, sslkey, sslpassword or sslcrl cannot be used: ${messageOf(error)}`);
  }
}

/** Reads the file that a parameter names, or else libpq's default file if that exists. */
function readPem(values: Values, name: Name, usual: string): string | undefined {
  const file = values[name] ?? defaultFile(usual);
  if (file === undefined) return undefined;
  try {
    const text = readFileSync(file, "utf8");
    if (!text.includes("-----BEGIN")) throw new Error(`${file} is not a PEM file`);
    return text;
  } catch (error) {
    throw new SetupError(`${name} cannot be read: ${messageOf(error)}`);
  }
}

function defaultFile(name: string): string | undefined {
  try {
    const { APPDATA } = process.env;
    const file = APPDATA ? join(APPDATA, "postgresql", name) : join(homedir(), ".postgresql", name);
    return existsSync(file) ? file : undefined;
  } catch {
    // The user has no home folder.
    return undefined;
  }
}
