// What the wire needs to know of tasks, since it does not import from their own folder.
export { hasEnded, type OpenQuestion, type Task } from "../../tasks/task.ts";
export { WrongAnswer } from "./answers.ts";
export { canBeAsked, fitsForm, isDismissal, toQuestion } from "./follow.ts";
export { failureOf, statusMessage } from "./report.ts";
