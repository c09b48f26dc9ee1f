import type { Extension } from "../../mcp/extension.ts";
import type { FileService } from "../../runtime/call/files.ts";
import { DOWNLOAD_PATH, UPLOAD_PATH } from "./addresses.ts";
import type { Files } from "./service.ts";

/** Files: `file()`, `ctx.upload` and their pages. `create` is called when one of those is first used. */
export function createFilesExtension(create: () => Promise<Files>): Extension {
  let loaded: Promise<Files> | undefined;
  const load = (): Promise<Files> => (loaded ??= create());
  const files: FileService = {
    save: async (run, file) => (await load()).save(run, file),
    upload: async (run, request, backend) => (await load()).upload(run, request, backend),
    open: async (uri, reader) => (DOWNLOAD_PATH.test(uri) ? (await load()).open(uri, reader) : undefined),
    read: async (uri, reader) => (DOWNLOAD_PATH.test(uri) ? (await load()).read(uri, reader) : undefined),
  };

  // The routes skip the check of the origin, since a link is followed from any site. Each checks its visitor itself.
  return {
    files,
    routes: [
      {
        methods: ["GET", "HEAD"],
        path: DOWNLOAD_PATH,
        isPublic: true,
        handle: async (request, response, authenticate) =>
          response.respondWith(await (await load()).serveDownload(request, authenticate)),
      },
      {
        methods: ["GET", "HEAD", "POST"],
        path: UPLOAD_PATH,
        isPublic: true,
        handle: async (request, response, authenticate) =>
          response.respondWith(await (await load()).serveUpload(request, authenticate)),
      },
    ],
    close: async () => (await loaded)?.close(),
  };
}
