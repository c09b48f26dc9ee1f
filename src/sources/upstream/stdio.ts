import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import {
  deserializeMessage,
  SdkError,
  SdkErrorCode,
  serializeMessage,
  type JSONRPCMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import spawn from "cross-spawn";
import { withTimeout } from "../../core/async.ts";
import type { ServerLocation } from "../../core/location.ts";
import { withBareNumerals } from "../../core/numerals.ts";
import { lineSplitter, type Rewrite } from "./rewrite.ts";

/** How long a server gets to exit after each step of closing: the end of its input, then SIGTERM. */
const GRACE_MS = 2000;

interface Command extends Extract<ServerLocation, { command: unknown }> {
  /** Whether the process only reveals its protocol version. Its stderr is then discarded, and it is ended at once. */
  readonly isProbe: boolean;
}

/**
 * Runs a server, and exchanges messages with it over stdio. The official transport has no way to see or to change a
 * message's text, which it takes to keep the digits of a large number.
 */
export class CommandTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The client recognises a stdio transport by this member and `pid`. That is undocumented, so its version is pinned. */
  readonly stderr = null;
  readonly #command: Command;
  readonly #rewrite: Rewrite;
  readonly #split = lineSplitter();
  #child: ChildProcess | undefined;
  #closing: Promise<void> | undefined;

  constructor(command: Command, rewrite: Rewrite) {
    this.#command = command;
    this.#rewrite = rewrite;
  }

  get pid(): number | null {
    return this.#child?.pid ?? null;
  }

  async start(): Promise<void> {
    if (this.#closing) throw new SdkError(SdkErrorCode.NotConnected, "Not connected");
    const { command, env, cwd, isProbe } = this.#command;
    const child = spawn(command[0]!, command.slice(1), {
      env: { ...process.env, ...env },
      cwd,
      stdio: ["pipe", "pipe", isProbe ? "ignore" : "inherit"],
      windowsHide: true,
    });
    this.#child = child;
    for (const emitter of [child, child.stdin, child.stdout]) emitter?.on("error", (error) => this.onerror?.(error));
    child.stdout?.on("data", (chunk: Buffer) => this.#read(chunk));
    child.on("close", () => {
      this.#child = undefined;
      this.onclose?.();
    });
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const input = this.#child?.stdin;
    if (!input || this.#closing) throw new SdkError(SdkErrorCode.NotConnected, "Not connected");
    // A write fails when the server has exited, and then the close of the connection fails the request.
    await new Promise((resolve) => input.write(withBareNumerals(serializeMessage(message)), resolve));
  }

  close(): Promise<void> {
    this.#closing ??= this.#stop();
    return this.#closing;
  }

  async #stop(): Promise<void> {
    const child = this.#child;
    if (child?.pid === undefined) return;
    const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
    const exited = new Promise((resolve) => child.once("exit", resolve));
    child.stdin?.end();
    if (isRunning() && !this.#command.isProbe) await withTimeout(GRACE_MS, exited);
    if (isRunning()) child.kill("SIGTERM");
    if (isRunning()) await withTimeout(GRACE_MS, exited);
    if (isRunning()) child.kill("SIGKILL");
    // A process that the server started may still hold the pipe open.
    child.stdout?.destroy();
  }

  #read(chunk: Buffer): void {
    try {
      for (const line of this.#split(chunk)) this.#receive(line);
    } catch (error) {
      this.onerror?.(error as Error);
      void this.close();
    }
  }

  #receive(line: string): void {
    try {
      this.onmessage?.(deserializeMessage(this.#rewrite(line)));
    } catch (error) {
      // A line that is not JSON is the server's own logging.
      if (!(error instanceof SyntaxError)) this.onerror?.(error as Error);
    }
  }
}
