import { expect, test } from "vitest";
import { kitchen, run } from "../support/process.ts";

test("piped input is answered, with a BOM, CRLF, blank lines and no final newline", async () => {
  const call = (id, name) => JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name } });
  // The official clients put the id last, behind the arguments.
  const large = JSON.stringify({
    method: "tools/call",
    params: { id: 1, text: "x".repeat(5e6) },
    jsonrpc: "2.0",
    id: "big",
  });
  const { code, stdout } = await run(["serve", kitchen], {
    input: `\ufeff${call(1, "stock")}\r\n\r\n${large}\r\n${call(2, "cook")}`,
  });
  const responses = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((message) => "id" in message);
  expect(
    Object.fromEntries(responses.map(({ id, result, error }) => [id, error?.code ?? result.content[0].text])),
  ).toEqual({
    1: '{"count":3}',
    big: -32600,
    2: "cooked",
  });
  expect(code).toBe(0);
});
