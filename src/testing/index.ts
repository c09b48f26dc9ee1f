export type { Answer } from "../agent/request.ts";
export { createTestClient, type TestClient, type TestClientOptions } from "./client.ts";
export type { AskedQuestion, CallResult, Script } from "./script.ts";
export type { TaskSnapshot, TestTask } from "./task.ts";
