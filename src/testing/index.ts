export { createTestClient, type TestClient, type TestClientOptions } from "./client.ts";
export type { Answer, AskedQuestion, CallResult, Script } from "./script.ts";
export type { TaskSnapshot, TestTask } from "./task.ts";
