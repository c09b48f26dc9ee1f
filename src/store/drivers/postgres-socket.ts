// This is the socket that the PostgreSQL driver is given. The driver's own cannot verify a server as libpq does, or
// bind a login to TLS, or notice that the server has gone silent.
import { createHash, createHmac, pbkdf2, randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { Duplex } from "node:stream";
import { checkServerIdentity, connect as connectTls, TLSSocket } from "node:tls";
import { promisify } from "node:util";
import { sleep } from "../../core/async.ts";
import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { PostgresSettings, Server, TlsSettings } from "./postgres-settings.ts";
import { Traffic } from "./postgres-traffic.ts";

/** How long a query may go without a byte from the server, before the server is asked whether it is still running. */
const SILENCE_MS = 5000;
const LATE_ANSWER_MS = 250;
const READY_FOR_QUERY = Buffer.from("5a0000000549", "hex");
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

/** What a socket needs from its pool. */
export interface Supervisor {
  /** PgBouncer gives a session away after its first answer, and the answer to a second query is then lost. */
  mayPipeline: boolean;
  /** Rejects if the server is known to be down. */
  beforeConnect(): Promise<void>;
  /** Asks the server, on another connection, whether its process with this id is running a query. */
  isWorking(pid: number): Promise<boolean>;
  /** Is told of a failure after the driver is. The supervisor has to destroy the socket. */
  onFault(error: Error, socket: PostgresSocket): void;
}

/**
 * A stream to the first of `servers` that accepts a connection. It exists before that connection does, because the driver
 * returns a failed connection to its pool only when a stream closes.
 */
export class PostgresSocket extends Duplex {
  readonly #settings: PostgresSettings;
  /** What the driver wrote before the connection was ready. It is undefined once the connection is ready. */
  #early: Buffer[] | undefined = [];
  #socket: Socket | undefined;
  readonly #supervisor: Supervisor | undefined;
  readonly #traffic = new Traffic();
  /** It runs while the server owes an answer. */
  #silenceTimer: NodeJS.Timeout | undefined;
  #hasFailed = false;
  #isLoginAbandoned = false;
  /** What has arrived of the answer to the driver's set-up query. The driver gets all of it or none. */
  readonly #setupAnswer: Buffer[] = [];

  constructor(settings: PostgresSettings, servers: readonly Server[], supervisor?: Supervisor) {
    super();
    this.#settings = settings;
    this.#supervisor = supervisor;
    // The driver takes a plain close during the login as a reason to connect again at once, without end.
    this.once("end", () => (this.writableEnded ? this.destroy() : this.#fail(closedError())));
    // An earlier failure would come before the driver listens for it, or before it has written its first message.
    setImmediate(() => setImmediate(() => void this.#open(servers).catch((error: Error) => this.#fail(error))));
  }

  /** The driver reads this. Its pool fails the queued queries as it ends only if it has to wait for a socket to close. */
  get readyState(): string {
    if (this.destroyed) return "closed";
    return this.#hasFailed ? "closing" : "open";
  }

  get isLoggedIn(): boolean {
    return this.#traffic.isLoggedIn;
  }

  /** Whether the driver is asking for the server's types, as a supervised pool does after each login. */
  get isSettingUp(): boolean {
    return this.#supervisor !== undefined && this.#traffic.answers === 1;
  }

  /** Drops the connection, and fails its queries. The stream stays open until it is destroyed. */
  abort(error: Error): void {
    if (this.#hasFailed || this.destroyed) return;
    this.#hasFailed = true;
    clearTimeout(this.#silenceTimer);
    this.#socket?.destroy();
    // A failure of the set-up query would be an unhandled rejection in the driver, so it gets an empty answer.
    if (this.isSettingUp) this.emit("data", READY_FOR_QUERY);
    this.emit("error", error);
  }

  /** Ends a set-up query and keeps a login from starting one, because the driver must not close while one is running. */
  abandonSetup(error: Error): void {
    if (this.isSettingUp) this.abort(error);
    else this.#isLoginAbandoned = !this.isLoggedIn;
  }

  override _read(): void {}

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    if (this.#hasFailed) {
      // The driver fails the query that it has just sent, such as the rollback of a transaction that was lost.
      this.emit("error", closedError());
    } else if (this.#early) {
      this.#early.push(chunk);
    } else {
      this.#traffic.enqueue(chunk);
      this.#send();
    }
    done();
  }

  override _final(done: () => void): void {
    if (this.#early) this.destroy();
    else this.#socket!.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#silenceTimer);
    this.#socket?.destroy();
    done(error);
  }

  #fail(error: Error): void {
    if (this.#hasFailed || this.destroyed) return;
    if (this.writableEnded) return void this.destroy();
    this.abort(error);
    this.#supervisor?.onFault(error, this);
  }

  #receive(chunk: Buffer): void {
    if (this.#isLoginAbandoned) return;
    const wasSettingUp = this.isSettingUp;
    this.#traffic.noteReceived(chunk);
    clearTimeout(this.#silenceTimer);
    this.#silenceTimer = undefined;
    this.#send();
    if (!wasSettingUp) return void this.push(chunk);
    this.#setupAnswer.push(chunk);
    if (!this.isSettingUp) this.push(Buffer.concat(this.#setupAnswer.splice(0)));
  }

  #send(): void {
    const messages = this.#traffic.takeSendable(this.#supervisor?.mayPipeline ?? false);
    if (messages.length > 0) this.#socket!.write(messages);
    this.#watchForSilence();
  }

  #watchForSilence(): void {
    const limit = this.isLoggedIn ? SILENCE_MS : this.#settings.connectTimeout * 1000;
    if (this.#traffic.isWaiting && limit > 0)
      this.#silenceTimer ??= setTimeout(() => void this.#checkSilence(), limit).unref();
  }

  async #checkSilence(): Promise<void> {
    const { receivedBytes, pid } = this.#traffic;
    const isWorking = this.isLoggedIn && (await this.#supervisor?.isWorking(pid));
    // An answer may be on its way, or may have been waiting while the event loop was blocked.
    if (!isWorking) await sleep(LATE_ANSWER_MS);
    if (this.#traffic.receivedBytes !== receivedBytes) return;
    if (isWorking) this.#silenceTimer?.refresh();
    else this.#fail(Object.assign(new Error("The connection has gone silent."), { code: "ETIMEDOUT" }));
  }

  async #open(servers: readonly Server[]): Promise<void> {
    await this.#supervisor?.beforeConnect();
    const socket = await this.#connectToAny(servers);
    const { requiresChannelBinding, password } = this.#settings;
    if (requiresChannelBinding && !(socket instanceof TLSSocket))
      throw new SetupError("channel_binding is required, but the connection has no TLS.");
    socket.on("error", (error) => this.#fail(error));
    for (const chunk of this.#early!) socket.write(chunk);
    this.#early = undefined;
    this.#watchForSilence();
    if (requiresChannelBinding) await logInWithChannelBinding(socket as TLSSocket, password);
    socket.on("data", (chunk: Buffer) => this.#receive(chunk));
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
    this.#socket = plain.setNoDelay().setKeepAlive(keepAlive > 0, keepAlive * 1000);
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
