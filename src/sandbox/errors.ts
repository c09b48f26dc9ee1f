/** The script threw, returned no proper result or ran into a limit. Any other error is not the script's doing. */
export class ScriptError extends Error {
  override name = "ScriptError";
}
