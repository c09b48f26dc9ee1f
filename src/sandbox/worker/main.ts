// The entry point of a worker. It holds one instance at a time, and gets a command only after answering the last.
import { parentPort, workerData } from "node:worker_threads";
import type { WorkerCommand, CommandResult, ParkedCall, TurnResult, SandboxSetup, Turn } from "../protocol.ts";
import { Secrets } from "../secrets.ts";
import { compileScript } from "./engine.ts";
import { describeFailure } from "./failure.ts";
import { Instance } from "./instance.ts";
import type { WorkerContext } from "./services.ts";
import { Substitution } from "./substitution.ts";

const port = parentPort!;
const setup = workerData as SandboxSetup;
const secrets = new Secrets(setup.secrets);
const worker: WorkerContext = {
  ...setup,
  secrets,
  substitution: new Substitution(secrets),
  post: (message) => port.postMessage(message),
};
let instance: Instance | undefined;

port.on("message", (command: WorkerCommand) => void handleCommand(command));
answer(undefined, 0);

async function handleCommand(command: WorkerCommand): Promise<void> {
  if (command.kind === "park") {
    const parked = instance!.park();
    instance = undefined;
    return answer(parked, 0, [parked.snapshot.memory.buffer as ArrayBuffer]);
  }
  const result = await takeTurn(command);
  answer(result, instance?.bytes ?? 0);
  if (result.kind !== "waiting") instance = undefined;
}

async function takeTurn(turn: Turn & { parked?: ParkedCall }): Promise<TurnResult> {
  if (turn.kind === "resume") {
    if (turn.parked) instance = await Instance.restore(worker, turn.parked);
    return instance!.resume(turn.replies);
  }
  const { script, input } = turn;
  let bytecode: Uint8Array;
  try {
    bytecode = await compileScript(script);
  } catch (error) {
    return { kind: "failed", message: describeFailure(error as Error, script.file, worker) };
  }
  instance = await Instance.create(worker, script.file);
  return instance.start(bytecode, input);
}

function answer(value: CommandResult["value"], bytes: number, transfer: ArrayBuffer[] = []): void {
  port.postMessage({ kind: "outcome", value, bytes } satisfies CommandResult, transfer);
}
