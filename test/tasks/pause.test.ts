import { afterEach, expect, test, vi } from "vitest";
import { Execution } from "../../src/features/tasks/queue/execution.ts";

const DAY = 86_400_000;
const turns = async () => {
  for (let turn = 0; turn < 10; turn++) await new Promise(setImmediate);
};

/** Begins a long wait in memory. The journal is a stand-in, since the test has to hold one write open. */
async function waitInMemory() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const store: any = {};
  const journal: any = {
    now: Date.now,
    begin: async () => "attempt",
    signalOf: async () => store.signal,
    complete: (_, value) => new Promise((resolve) => (store.finishWrite = () => resolve({ order: 6, value }))),
  };
  const history: any = [1, 2, 3, 4, 5].map((order) => ({ name: `${order}`, isWait: true, state: "done", order }));
  const supervisor: any = {
    limits: { taskSteps: 100 },
    giveUpSlot: () => true,
    takeSlot: async () => {},
    onWait() {},
    onIdle() {},
  };
  const execution = new Execution("task", journal, history, supervisor);
  const asked = execution.ask("who", { kind: "roots", name: "who" }, { timeout: 30 * DAY });
  const outcome = Promise.race([asked, execution.interrupted]);
  await turns();
  return { store, execution, outcome };
}

afterEach(() => void vi.useRealTimers());

test("a task is not suspended while the end of its wait is being stored, since nothing would wake it", async () => {
  const { store, execution, outcome } = await waitInMemory();
  store.signal = { value: '{"name":"Ada"}', sentAt: Date.now() };
  execution.checkWaits();
  await turns();
  vi.advanceTimersByTime(6000);
  store.finishWrite();
  expect(await outcome).toMatchObject({ answer: { name: "Ada" } });
});

test("a long wait that only coincides with a look at the store is still suspended", async () => {
  const { execution, outcome } = await waitInMemory();
  execution.checkWaits();
  vi.advanceTimersByTime(6000);
  await turns();
  vi.advanceTimersByTime(1000);
  expect(await outcome).toMatchObject({ kind: "wait" });
});
