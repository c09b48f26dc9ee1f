import type { WaitingRequest } from "../../access/pending-approvals.ts";
import type { Capabilities, Extension, MethodContext, Subscription } from "../../mcp/extension.ts";
import type { Params, RpcRequest } from "../../mcp/jsonrpc.ts";
import type { Revision } from "../../mcp/revisions.ts";
import type { BuiltInTool, ToolEntry, ToolListing } from "../../runtime/catalog/entries.ts";
import type { VisibleCatalog } from "../../runtime/catalog/visible-catalog.ts";
import type { AcceptedCall, Handover, StartOptions } from "../../runtime/extension.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { waitingConsents } from "./approvals.ts";
import { callMethod, taskIdInState } from "./mcp/call.ts";
import { taskMethods } from "./mcp/methods.ts";
import { subscribeToTasks, TASKS_EXTENSION } from "./mcp/shapes.ts";
import { TaskQueue } from "./queue/task-queue.ts";
import type { Job } from "./queue/task-runner.ts";
import { hasEnded, type TaskResult } from "./queue/task.ts";
import { runTask } from "./run.ts";
import { TaskService } from "./service.ts";
import { hasTaskTools, taskOptionsOf } from "./stored-call.ts";
import { resumeAfterLink, type TaskAdmin } from "./task-admin.ts";
import { taskTools } from "./tools.ts";

/** Durable tasks. A call of a tool with `task` is stored, and a worker in any process runs it. */
export class TasksExtension implements Extension {
  /** All tasks, whoever they belong to, and the worker that runs them. */
  readonly queue: TaskQueue;
  /** What callers can do with their own tasks. */
  readonly service: TaskService;
  /** What an operator needs to answer or cancel any task. */
  readonly admin: TaskAdmin;
  readonly methods: Extension["methods"];
  readonly nameParams = { "tasks/get": "taskId", "tasks/update": "taskId", "tasks/cancel": "taskId" };
  readonly #runtime: Runtime;
  readonly #listings = new WeakMap<readonly ToolListing[], readonly ToolListing[]>();

  constructor(runtime: Runtime) {
    const { store, validator, limits, log, audit } = runtime.deps;
    this.#runtime = runtime;
    this.queue = new TaskQueue(store, limits, log, (job) => this.#runJob(job));
    this.admin = { tasks: this.queue, store, validator, limits, audit };
    this.service = new TaskService(runtime, this.admin);
    this.methods = { "tools/call": callMethod(this.service), ...taskMethods(this.service) };
  }

  builtInTools(tools: readonly ToolEntry[]): BuiltInTool[] {
    const accompanies = tools.filter(taskOptionsOf);
    if (accompanies.length === 0) return [];
    return taskTools(this.service).map((item) => ({ ...item, accompanies }));
  }

  /** Tells clients which tools can be called as tasks. */
  transformTools(tools: readonly ToolListing[], catalog: VisibleCatalog): readonly ToolListing[] {
    if (!this.#listings.has(tools)) {
      const marked = tools.map((listing): ToolListing => {
        const options = taskOptionsOf(catalog.tool(listing.name)!.entry);
        return options
          ? { ...listing, execution: { taskSupport: options.required ? "required" : "optional" } }
          : listing;
      });
      this.#listings.set(tools, marked);
    }
    return this.#listings.get(tools)!;
  }

  takeOver(call: AcceptedCall): Promise<Handover> | undefined {
    return taskOptionsOf(call.run.entry) && this.service.start(call);
  }

  waitingRequests(id: string | undefined): Promise<WaitingRequest[]> {
    return waitingConsents(this.admin, id);
  }

  finishInBrowser(id: string): Promise<void> {
    return resumeAfterLink(this.admin, id);
  }

  async hasTaskEnded(id: string): Promise<boolean> {
    const task = await this.queue.get(id);
    return task === undefined || hasEnded(task);
  }

  /** Tasks are declared only if a tool has them, so that clients treat a server without any as a plain one. */
  capabilities(revision: Revision): Capabilities | undefined {
    if (!hasTaskTools(this.#runtime.catalog)) return undefined;
    if (revision.modern) return { extensions: { [TASKS_EXTENSION]: {} } };
    return revision.tasks ? { tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } } : undefined;
  }

  ownsRequestState({ method, params }: RpcRequest): boolean {
    return method === "tools/call" && taskIdInState(params["requestState"]) !== undefined;
  }

  subscribe(filter: Params, context: MethodContext): Promise<Subscription> | undefined {
    return subscribeToTasks(this.service, filter, context);
  }

  async start({ isWorker }: StartOptions): Promise<void> {
    this.queue.scope = isWorker ? "all" : "none";
    if (hasTaskTools(this.#runtime.catalog)) await this.queue.resume();
  }

  /** A closing server goes on only with the tasks that its calls are waiting for. */
  drain(): void {
    if (this.queue.scope === "all") this.queue.scope = "awaited";
  }

  close(grace: number): Promise<void> {
    return this.queue.close(grace);
  }

  #runJob(job: Job): Promise<TaskResult> {
    const runtime = this.#runtime;
    const { id, interrupted } = job.execution;
    const { log = runtime.log, ...hooks } = runtime.observer?.followTask(id) ?? {};
    const result = runTask({ ...runtime.deps, log }, () => runtime.catalog, job, hooks);
    void runtime.track(Promise.race([result, interrupted]));
    return result;
  }
}

/** Returns the tasks extension of a runtime that was created with all features. */
export function tasksOf(runtime: Runtime): TasksExtension {
  return runtime.extensions.find((extension) => extension instanceof TasksExtension)!;
}
