// JSON-RPC between a view and its host, over `postMessage`.

interface Message {
  readonly jsonrpc?: string;
  readonly id?: number | string;
  readonly method?: string;
  readonly params?: object;
  readonly result?: unknown;
  readonly error?: { readonly message: string };
}

export interface Channel {
  request<Result>(method: string, params: object): Promise<Result>;
  notify(method: string, params: object): void;
}

const METHOD_NOT_FOUND = -32_601;

/** Opens the channel. `handlers` has a function for each request and notification that the host may send. */
export function openChannel(handlers: Readonly<Record<string, (params: never) => unknown>>): Channel {
  const pending = new Map<Message["id"], (response: Message) => void>();
  let lastId = 0;
  // A host may pass a message on as it is, so it holds only what JSON can carry. A view cannot know its host's origin.
  const post = (message: object): void =>
    parent.postMessage(JSON.parse(JSON.stringify({ jsonrpc: "2.0", ...message })), "*");

  const receive = async (message: Message): Promise<void> => {
    const { id, method, params = {} } = message;
    if (method === undefined) {
      pending.get(id)?.(message);
      pending.delete(id);
    } else if (Object.hasOwn(handlers, method)) {
      await handlers[method]!(params as never);
      if (id !== undefined) post({ id, result: {} });
    } else if (id !== undefined) {
      post({ id, error: { code: METHOD_NOT_FOUND, message: `This view has no method ${method}.` } });
    }
  };
  addEventListener("message", ({ source, data }: MessageEvent<Message | undefined>) => {
    // Any frame on the host's page can post here. A page that is in no frame is its own parent.
    if (source === parent && source !== window && data?.jsonrpc === "2.0") void receive(data);
  });

  return {
    request: <Result>(method: string, params: object) =>
      new Promise<Result>((resolve, reject) => {
        const id = ++lastId;
        post({ id, method, params });
        pending.set(id, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result as Result)));
      }),
    notify: (method, params) => post({ method, params }),
  };
}
