/** Returns a variable of the environment. The server does not start without it. */
export function setting(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new Error(`${name} is not set. README.md lists the variables.`);
}
