import { spawnSync, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { SdkError, SdkErrorCode, type JSONRPCMessage, type Transport } from "@modelcontextprotocol/client";
import spawn from "cross-spawn";
import { until } from "../../core/async.ts";
import { withBareNumerals } from "../../core/numerals.ts";
import { idOfBroken, lineSplitter, notJson, readMessages } from "./rewrite.ts";

/** How long a server gets to exit after each step of closing: the end of its input, then SIGTERM. */
const GRACE_MS = 1500;
/** A line that looks like a broken response may be a log of the real one, which gets this long to follow. */
const BROKEN_LINE_WAIT_MS = 500;
const isWindows = process.platform === "win32";

interface Command {
  readonly command: readonly string[];
  /** The whole environment. */
  readonly env: NodeJS.ProcessEnv;
  readonly cwd: string | undefined;
}

/** The servers that are running. Each has a process group of its own, so a signal to ours does not reach it. */
const running = new Set<ChildProcess>();

function stopAll(): void {
  for (const child of running) signalTree(child, "SIGTERM");
}

process.once("exit", stopAll);
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.prependOnceListener(signal, () => {
    // Whoever else handles the signal shuts down gracefully. Otherwise it ends this process as it would have.
    if (process.listenerCount(signal) > 0) return;
    stopAll();
    process.kill(process.pid, signal);
  });
}

/**
 * Runs a server, and exchanges messages with it over stdio. The official transport has no way to see a message's text,
 * which it takes to keep the digits of a large number, and it leaves the server's children running.
 */
export class CommandTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #command: Command;
  readonly #split = lineSplitter();
  #child: ChildProcess | undefined;
  /** The lines that are written at the end of this turn of the event loop. */
  #unsent = "";
  #closing: Promise<void> | undefined;

  constructor(command: Command) {
    this.#command = command;
  }

  async start(): Promise<void> {
    const { command, env, cwd } = this.#command;
    const child = spawn(command[0]!, command.slice(1), {
      env,
      cwd,
      stdio: ["pipe", "pipe", "inherit"],
      detached: !isWindows,
      windowsHide: true,
    });
    this.#child = child;
    if (child.pid !== undefined) running.add(child);
    // A pipe fails when the server has exited, and then the close of the connection fails the requests.
    for (const emitter of [child, child.stdin, child.stdout]) emitter?.on("error", () => {});
    child.stdout?.on("data", (chunk: Buffer) => this.#read(chunk));
    // What the server has started may outlive it, and hold its output open.
    child.on("exit", () => void this.close());
    child.on("close", () => this.onclose?.());
    await once(child, "spawn");
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!this.#child || this.#closing) throw new SdkError(SdkErrorCode.ConnectionClosed, "Connection closed");
    const line = `${withBareNumerals(JSON.stringify(message))}\n`;
    // The messages of one turn of the event loop go out in one system call, and wake the server once.
    if (this.#unsent === "") setImmediate(() => this.#flush());
    this.#unsent += line;
  }

  endInput(): void {
    this.#flush();
    this.#child?.stdin?.end();
  }

  close(): Promise<void> {
    this.#closing ??= this.#stop(GRACE_MS);
    return this.#closing;
  }

  /** Stops a server that hangs, and so would not notice the end of its input. */
  terminate(): Promise<void> {
    this.#closing ??= this.#stop(0);
    return this.#closing;
  }

  #flush(): void {
    if (this.#unsent !== "") this.#child?.stdin?.write(this.#unsent);
    this.#unsent = "";
  }

  async #stop(inputGrace: number): Promise<void> {
    const child = this.#child;
    if (child?.pid === undefined) return;
    const hasExited = (): boolean => child.exitCode !== null || child.signalCode !== null;
    const isGone = (): boolean => hasExited() && (isWindows || !signalTree(child, 0));
    this.endInput();
    await until(hasExited, inputGrace);
    if (!isGone()) signalTree(child, "SIGTERM");
    await until(isGone, GRACE_MS);
    if (!isGone()) signalTree(child, "SIGKILL");
    running.delete(child);
    // The server's last lines are still read, unless a process that has left its group holds the pipe open.
    await until(() => child.stdout?.closed !== false, BROKEN_LINE_WAIT_MS);
    child.stdout?.destroy();
  }

  #read(chunk: Buffer): void {
    try {
      for (const line of this.#split(chunk)) this.#receive(line);
    } catch {
      void this.terminate();
    }
  }

  #receive(line: string): void {
    let messages: JSONRPCMessage[] = [];
    try {
      messages = readMessages(line);
    } catch {
      // Any other line that is not JSON is the server's own logging.
      const id = idOfBroken(line);
      if (id !== undefined) setTimeout(() => this.onmessage?.(notJson(id, line)), BROKEN_LINE_WAIT_MS).unref();
    }
    for (const message of messages) this.onmessage?.(message);
  }
}

/** Signals a server and whatever it has started. Returns false if none of them is left. */
function signalTree({ pid }: ChildProcess, signal: NodeJS.Signals | 0): boolean {
  if (isWindows) return spawnSync("taskkill", ["/pid", String(pid), "/t", "/f"], { windowsHide: true }).status === 0;
  try {
    return process.kill(-pid!, signal);
  } catch {
    return false;
  }
}
