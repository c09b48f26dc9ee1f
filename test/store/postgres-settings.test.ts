import { afterEach, expect, test, vi } from "vitest";
import { locateStore } from "../../src/store/drivers/location.ts";
import { readPostgresSettings } from "../../src/store/drivers/postgres-settings.ts";

afterEach(() => void vi.unstubAllEnvs());

const labelOf = (url) => locateStore(url, undefined, { root: undefined, name: "test", isNamed: true }).label;

test.each([
  ["postgres://ada:s%40cret@db.test:6543/shop?sslpassword=x", "postgres://db.test:6543/shop"],
  ["postgresql://ada@/shop?host=/run/db&password=x", "postgres://%2Frun%2Fdb/shop"],
  ["postgres://[::1]:1,db.test:2/shop", "postgres://[::1]:1,db.test:2/shop"],
])("%s is shown as %s", (url, label) => expect(labelOf(url)).toBe(label));

test.each([
  ["sslmode=verify_full", "sslmode=verify_full is not supported"],
  ["sslmod=require", "sslmod is not supported"],
  ["gssencmode=require", "gssencmode=require is not supported"],
  ["require_auth=scram-sha-256", "require_auth is not supported"],
  ["sslrootcert=system&sslmode=require", "sslrootcert=system needs sslmode=verify-full"],
  ["sslrootcert=no-such-file.crt", "sslrootcert cannot be read"],
  ["connect_timeout=soon", "connect_timeout has to be a whole number"],
])("%s is refused by name", (query, message) => {
  expect(() => readPostgresSettings(`postgres://db.test/shop?${query}`)).toThrow(message);
});

test("a variable that cannot be honoured is refused by its own name", () => {
  vi.stubEnv("PGSERVICE", "shop");
  expect(() => readPostgresSettings("postgres://db.test/shop")).toThrow("PGSERVICE is not supported");
});
