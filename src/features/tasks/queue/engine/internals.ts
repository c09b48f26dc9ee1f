// Loads files that OpenWorkflow does not export. They are the reason why its version is pinned.
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type { Backend, Workflow, WorkflowRun } from "openworkflow/internal";

const entry = pathToFileURL(createRequire(import.meta.url).resolve("openworkflow"));
export const internal = <Module>(path: string): Promise<Module> => import(new URL(path, entry).href) as Promise<Module>;

export const { executeWorkflow, WORKFLOW_STEP_LIMIT } = await internal<{
  executeWorkflow: (options: {
    backend: Backend;
    workflowRun: WorkflowRun;
    workflowFn: Workflow<unknown, string, unknown>["fn"];
    workerId: string;
  }) => Promise<void>;
  WORKFLOW_STEP_LIMIT: number;
}>("worker/execution.js");
