import { callerKey } from "../access/principal.ts";
import { downloadHeaders } from "../features/files/headers.ts";
import type { Caller } from "./caller.ts";

/** Answers a link that Toolwright has put in one of the caller's results: a file, or the rest of a truncated text. */
export async function download({ runtime: { deps }, principal }: Caller, uri: string): Promise<Response> {
  const file = await deps.files()?.open(uri, principal);
  if (file)
    return new Response(file.stream(), { headers: { ...downloadHeaders(file), "content-length": `${file.size}` } });

  const [rest] = (await deps.overflow.read(uri, callerKey(principal), deps.limits.overflowBytes)) ?? [];
  if (rest && "text" in rest)
    return new Response(rest.text, {
      headers: downloadHeaders({ name: "rest.txt", mimeType: "text/plain; charset=utf-8" }),
    });
  return new Response("There is no such file. It may have expired.", { status: 404 });
}
