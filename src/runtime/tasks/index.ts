// What the wire needs to know of tasks, since it does not import from their own folder.
export { hasEnded, type PendingInput, type Task } from "../../tasks/task.ts";
export { WrongAnswer } from "./task-admin.ts";
export { canBeAsked, fitsForm, isDismissal, toInputRequest } from "./task-waiter.ts";
export { failureOf, statusMessage } from "./report.ts";
