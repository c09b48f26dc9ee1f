import { expect, test } from "vitest";
import { defineApp, tool } from "../../src/index.ts";
import { clientOf } from "../support/client.ts";

const tools = { it: tool({ consent: true, execute: () => "ran" }) };

test("a mistake in a script or a user is refused, and not ignored", async () => {
  const client = await clientOf({ tools });
  await expect(client.call("it", {}, { concent: true } as any)).rejects.toThrow('Did you mean "consent"?');
  await expect(client.call("it", {}, { consent: "no" } as any)).rejects.toThrow('"consent" must be true, false');
  for (const user of ["ada", { name: "Ada" }, undefined]) expect(() => client.as(user as any)).toThrow("with an id");
});

test("grant, check and revoke are each for the client's own user", async () => {
  const client = await clientOf({ tools });
  const users = ["ada", "bob"].map((id) => client.as({ id }));
  for (const user of users) await user.consent.grant("it");
  expect(await users[0].consent.revoke("it")).toBe(1);
  expect(await Promise.all(users.map((user) => user.consent.check("it")))).toEqual([false, true]);
});

test("a task that can never run fails the test with the reason", async () => {
  const app = defineApp({ loadUser: () => Promise.reject(new Error("The directory is down")) });
  const client = await clientOf({ app, user: { id: 1 }, tools: { it: tool({ task: true, execute() {} }) } });
  const waits = [client.call("it"), (await client.start("it")).settled()];
  await Promise.all(waits.map((wait) => expect(wait).rejects.toThrow("The task cannot run: The directory is down")));
});

test("the services are shut down if the local user cannot be found", async () => {
  const closed = [];
  const app = defineApp({
    services: () => "pool",
    shutdown: (services) => closed.push(services),
    localUser: () => Promise.reject(new Error("No such user.")),
  });
  await expect(clientOf({ app, tools })).rejects.toThrow("No such user.");
  expect(closed).toEqual(["pool"]);
});
