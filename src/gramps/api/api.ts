import { ToolError } from "../../index.ts";
import { asData, asEntries, type Data } from "../data.ts";
import type { Settings } from "../settings.ts";
import { Login, type Session } from "./login.ts";
import { ConnectionError, ApiError, send, type ApiResponse, type Query, type ApiRequest } from "./transport.ts";

/** A write was sent, and there is no telling whether it was saved. */
export class UnknownOutcome extends ToolError {
  constructor(reason: string) {
    super(
      `It is unknown whether the change was saved. ${reason} It was not sent again. ` +
        "Do not repeat it until get_recent_changes shows that it is missing.",
    );
  }
}

/** The server indexes each record of a change before it answers, and a forced delete may touch many. */
const WRITE_TIMEOUT_MS = 280_000;
/** The most rows that one structured query returns. */
export const MAX_ROWS = 1000;

/** Some rows of a list, and the length of the whole list. */
export type Page = { items: Data[]; total: number };

/** The Gramps Web API, as one logged-in user. */
export class Api {
  readonly settings: Settings;
  readonly login: Login;

  constructor(settings: Settings) {
    this.settings = settings;
    this.login = new Login(settings);
  }

  async get(path: string, query?: Query): Promise<unknown> {
    return (await this.#readJson({ method: "GET", path, query })).json;
  }

  /** Returns one page of a list, and the list's total length. Without a page, the API would send everything. */
  async page(path: string, query: Query & { page: number; pagesize: number }): Promise<Page> {
    const { json, headers } = await this.#readJson({ method: "GET", path, query });
    const items = asEntries(json);
    return { items, total: Number(headers.get("x-total-count") ?? items.length) };
  }

  /** The rows of a structured query, which the database answers without loading every record. */
  async select(path: string, query: Data): Promise<Page> {
    const request = { method: "POST", path: `/${path}/query/`, json: { limit: MAX_ROWS, ...query } } as const;
    const { json, headers } = await this.#readJson(request).catch((error: unknown) => {
      if (!(error instanceof ApiError) || (error.status !== 404 && error.status !== 405)) throw error;
      throw new ToolError("This needs Gramps Web API 3.21 or later. With an older one the tree can only be read.");
    });
    return { items: asEntries(asData(json)["items"]), total: Number(headers.get("x-total-count")) };
  }

  /** The rows whose `column` has one of the values. */
  async selectAmong(path: string, select: unknown[], column: string, values: readonly string[]): Promise<Data[]> {
    const rows: Data[] = [];
    for (let start = 0; start < values.length; start += MAX_ROWS / 2) {
      const where = [{ column, op: "in", value: values.slice(start, start + MAX_ROWS / 2) }];
      rows.push(...(await this.select(path, { select, where })).items);
    }
    return rows;
  }

  /** Sends a write once, and gives the changes that it made. */
  async write(request: Omit<ApiRequest, "method">): Promise<Data[]> {
    if (this.settings.readOnly) throw new ToolError("This server is read-only.");
    const answer = await this.#authorised({ ...request, method: "POST", timeout: WRITE_TIMEOUT_MS }, (error) =>
      error.mayHaveArrived ? new UnknownOutcome(error.message) : error,
    );
    if (answer.status < 300 && Array.isArray(answer.json)) return asEntries(answer.json);
    if (answer.status >= 400 && answer.status < 500) throw new ApiError(answer);
    // The server updates its search index after it commits, so even a crash may follow a write that was saved.
    throw new UnknownOutcome(answer.status < 300 ? "The answer was not the API's." : new ApiError(answer).message);
  }

  async #readJson(request: ApiRequest): Promise<ApiResponse> {
    const answer = await this.read(request);
    if (answer.json !== undefined) return answer;
    throw new ToolError(`What answers at ${this.settings.url} is not Gramps Web: ${request.path} gave no JSON.`);
  }

  /** Sends a request that changes nothing, and throws if the response is an error. */
  async read(request: ApiRequest): Promise<ApiResponse> {
    const answer = await this.#authorised(request).catch((error: unknown) => {
      // A connection that was kept open may have been closed at the other end just as it was used.
      if (error instanceof ConnectionError && error.mayHaveArrived && !error.isTimeout)
        return this.#authorised(request);
      throw error;
    });
    if (answer.status >= 400) throw new ApiError(answer);
    return answer;
  }

  /** Sends a request with the login. One whose token is rejected had no effect, so even a write is then sent again. */
  async #authorised(request: ApiRequest, explain = (error: ConnectionError): Error => error): Promise<ApiResponse> {
    const attempt = ({ token }: Session): Promise<ApiResponse> =>
      send(this.settings.url, { ...request, token }).catch((error: unknown) => {
        throw error instanceof ConnectionError ? explain(error) : error;
      });
    const session = await this.login.session();
    const answer = await attempt(session);
    // Bad arguments are 422 as well, but their message is under `error`.
    const isRejected = answer.status === 401 || (answer.status === 422 && "message" in asData(answer.json));
    return isRejected ? attempt(await this.login.session(session)) : answer;
  }
}
