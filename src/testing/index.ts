export { createTestClient, type TestClient, type TestClientOptions } from "./client.ts";
export type { CallResult } from "./script.ts";
export type { Answer, AskedQuestion, Script } from "./script.ts";
export type { TaskSnapshot, TestTask } from "./task.ts";
