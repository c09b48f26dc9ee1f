export { createTestClient, type CallResult, type TestClient, type TestClientOptions } from "./client.ts";
export type { Answer, AskedQuestion, Script } from "./script.ts";
