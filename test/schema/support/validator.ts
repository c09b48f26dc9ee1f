// The schema code that needs a validator, bound to Ajv.
import { Arguments } from "../../../src/schema/arguments.ts";
import { checkerFor } from "../../../src/schema/checker.ts";
import { compile } from "../../../src/schema/compile.ts";
import { ajvValidator } from "../../../src/server/ajv.ts";

export const checkerOf = (schema) => checkerFor(ajvValidator, schema);

/** Returns a function that lists a value's issues. */
export const compileJsonSchema = (schema) => {
  const checker = checkerOf(schema);
  return (value) => checker.issues(value);
};

export const createArguments = (schema, options?) =>
  new Arguments(compile(schema, "input", ajvValidator), ajvValidator, options);
