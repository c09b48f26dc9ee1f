import { Caller, USER, type AnyUser } from "../agent/caller.ts";
import { asReceived, overTheWire } from "../agent/request.ts";
import type { User } from "../core/access.ts";
import type { ConsentApi } from "../core/consent-api.ts";
import type { PromptResult } from "../core/content.ts";
import type { Client } from "../core/context.ts";
import { randomId } from "../core/crypto.ts";
import { SetupError } from "../core/errors.ts";
import { checkFields, is } from "../core/fields.ts";
import type { Change } from "../core/source.ts";
import { givenAccounts, type GivenAccounts } from "../features/accounts/given.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import type { Task } from "../features/tasks/queue/task.ts";
import type { TaskCallOptions, TaskOutcome } from "../features/tasks/service.ts";
import { taskOptionsOf } from "../features/tasks/stored-call.ts";
import type { CallRequest } from "../runtime/call/request.ts";
import type { ResourceResult } from "../runtime/call/resources.ts";
import type { PromptListing, ResourceListing, TemplateListing, ToolListing } from "../runtime/catalog/entries.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { tracedCall } from "../runtime/telemetry.ts";
import { createRuntime, toOptions, type CommonOptions } from "../server/runtime.ts";
import { ScriptedResponder, toCallResult, type CallResult, type Script } from "./script.ts";
import { checkCrashed, checkRuns, driveTask, skipSleeps, type TestTask } from "./task.ts";

/** The options that `createTestClient()` takes. */
export interface TestClientOptions extends CommonOptions {
  /** Replaces the app's services, which are then not opened. */
  services?: unknown;
  /** The tokens that `ctx.account` gives, by the account's name. */
  accounts?: GivenAccounts;
  /** Overrides fields of `ctx.client`. By default the client supports elicitation, sampling and roots. */
  client?: Partial<Client>;
  /** The calling user, or `null` for an anonymous caller. The default is the app's `localUser`. */
  user?: AnyUser | null;
  /** Answers a manifest's requests in place of the network: each `ctx.fetch`, and its downloads. */
  fetch?: (request: Request) => Response | Promise<Response>;
}

/** A client in the same process. Its calls take the same path as a real client's, from validation to the size cap. */
export interface TestClient {
  /** Lists the tools that this client's user can see. */
  listTools(): Promise<ToolListing[]>;
  /** Lists the prompts that this client's user can see. */
  listPrompts(): Promise<PromptListing[]>;
  /** Lists the resources that this client's user can see. */
  listResources(): Promise<ResourceListing[]>;
  /** Lists the resource templates that this client's user can see. */
  listResourceTemplates(): Promise<TemplateListing[]>;
  /**
   * Calls a tool. A failed call resolves too, with `isError`. It rejects for an unknown tool, a question with no
   * scripted answer, or a task that cannot run. A task is followed to its end, and its sleeps are skipped.
   */
  call(name: string, args?: Record<string, unknown>, script?: Script): Promise<CallResult>;
  /** Starts a task that the test then steps through. The script answers only the questions of the task's `prepare`. */
  start(name: string, args?: Record<string, unknown>, script?: Script): Promise<TestTask>;
  /** Returns a task that was started earlier, such as by another client on the same store. */
  task(id: string): Promise<TestTask>;
  /** Gets a prompt's messages. Rejects if the prompt fails. */
  getPrompt(name: string, args?: Record<string, unknown>, script?: Script): Promise<PromptResult>;
  /** Reads a resource. Rejects if that fails. */
  readResource(uri: string, script?: Script): Promise<ResourceResult>;
  /** Returns the completions for a prompt's argument or a template's variable. `args` are the other values so far. */
  complete(
    of: { prompt: string } | { resource: string },
    argument: string,
    typed?: string,
    args?: Record<string, string>,
  ): Promise<string[]>;
  /** Returns a client of the same server for another user, or for an anonymous caller with `null`. */
  as(user: AnyUser | null): TestClient;
  /** Grants, revokes and checks standing consent. Each method acts for this client's user by default. */
  readonly consent: ConsentApi;
  /** The change notifications that `ctx.notify` has sent so far. */
  readonly changes: readonly Change[];
  /** Cancels what still runs, and shuts the services down. */
  close(): Promise<void>;
}

const defaultClient: Client = {
  name: "toolwright-test",
  version: "0.0.0",
  capabilities: { elicitation: { form: {} }, sampling: {}, roots: {} },
};

/**
 * Creates a client that calls a project or a set of definitions in this process. Unlike a server, it throws if any file
 * fails to load. By default its store is in memory, and it logs nothing.
 *
 * @example
 * ```ts
 * const client = await createTestClient({ tools: { add } });
 * const result = await client.call("add", { a: 2, b: 3 });
 * expect(result.text).toBe("5");
 * await client.close();
 * ```
 */
export async function createTestClient(source: string | URL | TestClientOptions = "."): Promise<TestClient> {
  const options = toOptions("createTestClient()", source, {
    services: is.anything,
    accounts: givenAccounts,
    client: is.object,
    fetch: is.function,
    user: USER,
  });
  const runtime = await createRuntime({
    log() {},
    store: ":memory:",
    audit: false,
    isEphemeral: true,
    allFeatures: true,
    ...options,
    limits: { taskRetryDelay: 1, ...options.limits },
  });
  try {
    const problems = runtime.catalog.problems.map(({ origin, message }) => `${origin}: ${message}`);
    if (problems.length > 0) throw new SetupError(problems.join("\n"));
    tasksOf(runtime).queue.scope = "all";
    const changes: Change[] = [];
    runtime.subscribe((change) => changes.push(change));
    const user = options.user === undefined ? await runtime.users.local() : options.user;
    return clientFor(runtime, changes, { ...defaultClient, ...options.client }, user ?? undefined);
  } catch (error) {
    await runtime.close();
    throw error;
  }
}

function clientFor(runtime: Runtime, changes: readonly Change[], client: Client, user: User | undefined): TestClient {
  const principal = { remote: false, user, session: randomId() };
  const caller = new Caller(runtime, principal, client);
  const tasks = tasksOf(runtime);

  async function perform<Result>(
    responder: ScriptedResponder,
    start: (request: CallRequest) => Promise<Result>,
  ): Promise<Result> {
    const [settled] = await Promise.allSettled([caller.perform(responder, start)]);
    if (responder.mistake !== undefined) throw responder.mistake;
    if (settled.status === "rejected") throw settled.reason;
    return settled.value;
  }
  const send = async <Result>(start: (request: CallRequest) => Promise<Result>, script: Script = {}): Promise<Result> =>
    overTheWire(await perform(new ScriptedResponder(script), start));
  const callTool = (
    name: string,
    args: Record<string, unknown>,
    request: CallRequest,
    options: TaskCallOptions,
  ): Promise<TaskOutcome> =>
    tracedCall(name, () => tasks.service.callTool(runtime.findTool(name, request), asReceived(args), request, options));
  const isTask = (name: string): boolean => taskOptionsOf(runtime.findTool(name, caller).entry) !== undefined;

  return {
    changes,
    as(other) {
      checkFields("as()", { user: other }, { user: USER }, ["user"]);
      return clientFor(runtime, changes, client, other ?? undefined);
    },
    consent: caller.consent,
    listTools: async () => overTheWire([...runtime.visibleTo(principal).tools]),
    listPrompts: async () => overTheWire([...runtime.visibleTo(principal).prompts]),
    listResources: async () => [...(await send((request) => runtime.listResources(request)))],
    listResourceTemplates: async () => overTheWire([...runtime.visibleTo(principal).resourceTemplates]),
    async call(name, args = {}, script = {}) {
      let stopSkipping: (() => void) | undefined;
      const responder = new ScriptedResponder(script);
      const value = await perform(responder, (request) => {
        const onTask = (task: Task): void => {
          stopSkipping = skipSleeps(tasks, task);
        };
        return callTool(name, args, request, { wait: Infinity, crashAfter: script.crashAfter, onTask });
      }).finally(() => stopSkipping?.());
      if (value.task) {
        if (isTask(name)) checkRuns(value.task);
        checkCrashed(value.task, await tasks.queue.timeline(value.task), script.crashAfter);
      }
      return toCallResult(value, responder);
    },
    async start(name, args = {}, script = {}) {
      if (!isTask(name)) throw new TypeError(`${name} is not a task. Use call().`);
      const { crashAfter } = script;
      let task: TestTask | undefined;
      const responder = new ScriptedResponder(script);
      const value = await perform(responder, (request) => {
        const onTask = (created: Task): void => {
          task = driveTask(tasks, created, caller, responder, crashAfter);
        };
        return callTool(name, args, request, { wait: 0, crashAfter, onTask });
      });
      if (!task) throw new Error(`No task was started: ${toCallResult(value, responder).text}`, { cause: value.error });
      return task;
    },
    task: async (id) => driveTask(tasks, await tasks.service.get(id, principal), caller, new ScriptedResponder({})),
    getPrompt: (name, args = {}, script) =>
      send((request) => runtime.getPrompt(name, asReceived(args), request), script),
    readResource: (uri, script) => send((request) => runtime.readResource(uri, request), script),
    complete: (of, argument, typed = "", args = {}) =>
      send((request) => runtime.complete({ of, argument, typed, args }, request)),
    close: () => runtime.close(),
  };
}
