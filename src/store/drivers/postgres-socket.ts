// This is the socket that the PostgreSQL driver is given. The driver's own cannot verify a server as libpq does, or
// bind a login to TLS.
import { createHash, createHmac, pbkdf2, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { Duplex } from "node:stream";
import { checkServerIdentity, connect as connectTls, TLSSocket } from "node:tls";
import { promisify } from "node:util";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { PostgresSettings, Server, TlsSettings } from "./postgres-settings.ts";

const SSL_REQUEST = Buffer.from("0000000804d2162f", "hex");
/** The codes of the server's authentication messages. */
const SASL = 10;
const SASL_CONTINUE = 11;
const SASL_FINAL = 12;
const MECHANISM = "SCRAM-SHA-256-PLUS";

/** The hash of each signature algorithm, by its DER identifier. For all others, channel binding uses SHA-256 (RFC 5929). */
const SIGNATURE_HASHES = [
  ["06092a864886f70d01010c", "sha384"],
  ["06092a864886f70d01010d", "sha512"],
  ["06082a8648ce3d040303", "sha384"],
  ["06082a8648ce3d040304", "sha512"],
] as const;

/**
 * A stream to the first of `servers` that accepts a connection. It exists before that connection does, because the driver
 * returns a failed connection to its pool only when a stream closes.
 */
export class PostgresSocket extends Duplex {
  readonly #settings: PostgresSettings;
  /** What the driver wrote before the connection was ready. It is undefined once the connection is ready. */
  #early: Buffer[] | undefined = [];
  #socket: Socket | undefined;

  constructor(settings: PostgresSettings, servers: readonly Server[]) {
    super();
    this.#settings = settings;
    this.once("end", () => this.destroy());
    // A failure in the same turn would come before the driver listens for it.
    setImmediate(() => void this.#open(servers).catch((error: Error) => this.destroy(error)));
  }

  /** The driver reads this property of its socket. */
  get readyState(): string {
    return this.destroyed ? "closed" : "open";
  }

  override _read(): void {}

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    if (this.#early) {
      this.#early.push(chunk);
      done();
    } else {
      // A failure is reported by the socket's own event.
      this.#socket!.write(chunk, () => done());
    }
  }

  override _final(done: () => void): void {
    if (this.#early) this.destroy();
    else this.#socket!.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket?.destroy();
    done(error);
  }

  async #open(servers: readonly Server[]): Promise<void> {
    const socket = await this.#connectToAny(servers);
    const { requiresChannelBinding, password } = this.#settings;
    if (requiresChannelBinding && !(socket instanceof TLSSocket))
      throw new SetupError("channel_binding is required, but the connection has no TLS.");
    socket.on("error", (error) => this.destroy(error));
    for (const chunk of this.#early!) socket.write(chunk);
    this.#early = undefined;
    if (requiresChannelBinding) await logInWithChannelBinding(socket as TLSSocket, password);
    socket.on("data", (chunk) => this.push(chunk));
    socket.on("close", () => this.push(null));
    socket.resume();
  }

  async #connectToAny([server, ...others]: readonly Server[]): Promise<Socket> {
    if (this.destroyed) throw closedError();
    try {
      return await this.#connect(server!);
    } catch (error) {
      this.#socket?.destroy();
      if (others.length > 0) return this.#connectToAny(others);
      // A server that is down has no socket file.
      throw getOwn(error, "code") === "ENOENT" ? Object.assign(error as Error, { code: "ECONNREFUSED" }) : error;
    }
  }

  async #connect({ host, address, port }: Server): Promise<Socket> {
    const { tls, keepAlive, connectTimeout } = this.#settings;
    const isUnix = address === undefined && host.startsWith("/");
    const plain = isUnix ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, address ?? host);
    this.#socket = plain.setKeepAlive(keepAlive > 0, keepAlive * 1000);
    const giveUp = (): void =>
      void this.#socket!.destroy(Object.assign(new Error(`${host}:${port} did not answer`), { code: "ETIMEDOUT" }));
    const timer = connectTimeout > 0 ? setTimeout(giveUp, connectTimeout * 1000).unref() : undefined;
    try {
      await once(plain, "connect");
      // As with libpq, a Unix socket has no TLS.
      if (isUnix || !tls || !(await offersTls(plain, tls))) return plain;
      const secure = startTls(plain, host, tls);
      this.#socket = secure;
      await once(secure, "secureConnect");
      const mismatch = tls.verify === "full" && checkServerIdentity(host, secure.getPeerCertificate());
      if (mismatch) throw mismatch;
      return secure;
    } finally {
      clearTimeout(timer);
    }
  }
}

async function offersTls(socket: Socket, { isDirect, isRequired }: TlsSettings): Promise<boolean> {
  if (isDirect) return true;
  socket.write(SSL_REQUEST);
  const answer = (await read(socket, 1)).toString();
  if (answer === "S") return true;
  if (answer !== "N") throw Object.assign(new Error("The server refused the connection."), { code: "ECONNREFUSED" });
  if (isRequired) throw new SetupError("sslmode requires TLS, but the server does not offer it.");
  return false;
}

function startTls(socket: Socket, host: string, { context, verify, sendsName, isDirect }: TlsSettings): TLSSocket {
  return connectTls({
    socket,
    secureContext: context,
    servername: sendsName && !isIP(host) ? host : undefined,
    ALPNProtocols: isDirect ? ["postgresql"] : undefined,
    rejectUnauthorized: verify !== "none",
    // The host is checked after the handshake, because Bun calls this only when a server name is sent.
    checkServerIdentity: () => undefined,
  });
}

/**
 * Logs in with SCRAM (RFC 5802), bound to the server's certificate. That proves that nobody is between the two ends, with
 * no certificate authority. The driver goes on from the server's message that the login has succeeded.
 */
async function logInWithChannelBinding(socket: TLSSocket, password: string): Promise<void> {
  const mechanisms = await readChallenge(socket, SASL);
  if (!mechanisms.split("\0").includes(MECHANISM)) throw unboundError();

  const header = "p=tls-server-end-point,,";
  const binding = Buffer.concat([Buffer.from(header), certificateHash(socket)]).toString("base64");
  const ownNonce = randomBytes(18).toString("base64");
  const first = `n=,r=${ownNonce}`;
  respond(socket, Buffer.from(`${MECHANISM}\0`), int32(header.length + first.length), Buffer.from(header + first));
  const challenge = await readChallenge(socket, SASL_CONTINUE);
  const [, nonce = "", salt = "", iterations] = /^r=([^,]+),s=([^,]+),i=(\d+)/.exec(challenge) ?? [];
  if (!nonce.startsWith(ownNonce)) throw unboundError();

  const derive = promisify(pbkdf2);
  const secret = await derive(
    password.normalize("NFKC"),
    Buffer.from(salt, "base64"),
    Number(iterations),
    32,
    "sha256",
  );
  const last = `c=${binding},r=${nonce}`;
  const transcript = `${first},${challenge},${last}`;
  const clientKey = hmac(secret, "Client Key");
  const signature = hmac(createHash("sha256").update(clientKey).digest(), transcript);
  const proof = Buffer.from(clientKey.map((byte, index) => byte ^ signature[index]!));
  respond(socket, Buffer.from(`${last},p=${proof.toString("base64")}`));
  const verdict = await readChallenge(socket, SASL_FINAL);
  const expected = `v=${hmac(hmac(secret, "Server Key"), transcript).toString("base64")}`;
  if (verdict !== expected) throw unboundError();
}

/** Reads the server's next authentication message, which must have this code. Throws if the server sent an error. */
async function readChallenge(socket: Socket, code: number): Promise<string> {
  const head = await read(socket, 5);
  const body = await read(socket, head.readUInt32BE(1) - 4);
  const type = head.toString("latin1", 0, 1);
  if (type === "R" && body.readUInt32BE(0) === code) return body.toString("utf8", 4);
  if (type !== "E") throw unboundError();
  const fields = body.toString().split("\0");
  const field = (tag: string): string | undefined => fields.find((text) => text.startsWith(tag))?.slice(1);
  throw Object.assign(new Error(field("M")), { code: field("C") });
}

function certificateHash(socket: TLSSocket): Buffer {
  const { raw } = socket.getPeerCertificate();
  const hash = SIGNATURE_HASHES.find(([identifier]) => raw.includes(identifier, 0, "hex"))?.[1] ?? "sha256";
  return createHash(hash).update(raw).digest();
}

function respond(socket: Socket, ...parts: Buffer[]): void {
  const body = Buffer.concat(parts);
  socket.write(Buffer.concat([Buffer.from("p"), int32(body.length + 4), body]));
}

async function read(socket: Socket, size: number): Promise<Buffer> {
  let bytes = Buffer.alloc(0);
  while (bytes.length < size) {
    if (socket.destroyed) throw closedError();
    const chunk = socket.read(Math.min(size - bytes.length, socket.readableLength)) as Buffer | null;
    if (chunk) bytes = Buffer.concat([bytes, chunk]);
    else await untilReadable(socket);
  }
  return bytes;
}

async function untilReadable(socket: Socket): Promise<void> {
  const waiting = new AbortController();
  const events = ["readable", "close"].map((name) => once(socket, name, { signal: waiting.signal }));
  await Promise.race(events).finally(() => waiting.abort());
}

function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function hmac(key: Buffer, text: string): Buffer {
  return createHmac("sha256", key).update(text).digest();
}

function closedError(): Error {
  return Object.assign(new Error("The server closed the connection."), { code: "ECONNRESET" });
}

function unboundError(): SetupError {
  return new SetupError(
    "channel_binding is required, but the server did not log in with it. That needs a SCRAM password.",
  );
}
