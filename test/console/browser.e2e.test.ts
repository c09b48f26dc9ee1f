// The tests of the page are in browser/. They are collected here, so that they share one browser.
import { beforeAll, describe } from "vitest";
import { executablePath, launch } from "./browser/page.ts";

describe.skipIf(!executablePath)("in a browser", () => {
  beforeAll(launch);
  for (const suite of ["journeys", "actions", "forms", "form-property", "truth", "features"])
    describe(suite, () => import(`./browser/${suite}.ts`));
});
