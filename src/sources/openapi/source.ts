// Loads an OpenAPI document as a source, with one tool for each operation.
import { SetupError } from "../../core/errors.ts";
import { checkFields, is } from "../../core/fields.ts";
import { globMatcher } from "../../core/glob.ts";
import { getOwn } from "../../core/json.ts";
import type { OpenApiLocation, OperationFilter } from "../../core/location.ts";
import type { Omission, Source } from "../../core/source.ts";
import { didYouMean } from "../../core/spelling.ts";
import { readSize } from "../../core/units.ts";
import { Network } from "../../sandbox/net/network.ts";
import { hostOf } from "../../sandbox/net/rules.ts";
import { checkHeaders, declaresOpenApi, isManifest, type LoadContext } from "../locations.ts";
import { labelOf, toFileOrUrl, type FileOrUrl } from "../manifest/file-or-url.ts";
import { layOut } from "./arguments.ts";
import { constantHeaders, Credentials, findFixed } from "./credentials.ts";
import { listOf, parseDocument, readText, textOf, Unsupported, type ApiDocument } from "./document.ts";
import { findOperations, METHODS, readInputs, type Operation } from "./operations.ts";
import { SchemaConverter } from "./schemas.ts";
import { NoServer, Servers } from "./servers.ts";
import { toItem, type PlannedTool } from "./tools.ts";

type Location = OpenApiLocation & { readonly prefix?: string };

const DOCUMENT_NAME = /(api|swagger|spec|doc)[^/]*$/i;
const USUAL_METHODS = METHODS.flatMap((method) => [method, method.toUpperCase()]);

export async function load(location: Location, context: LoadContext): Promise<void> {
  await withDocumentText(location, context, true, (text, target, network) =>
    addSource(text, target, network, location, context),
  );
}

/** Loads a URL that was taken for another kind of source, if it turns out to be a document. Returns whether it was one. */
export async function loadIfDocument(location: Location, context: LoadContext): Promise<boolean> {
  const url = String(location.openapi);
  // A manifest on a private host gets no request unless that host is allowed, so neither does what may be one.
  const allowsOwnHost = !isManifest(url) || DOCUMENT_NAME.test(new URL(url).pathname);
  let isDocument = false;
  await withDocumentText(location, context, allowsOwnHost, async (text, target, network) => {
    isDocument = declaresOpenApi(text);
    if (isDocument) await addSource(text, target, network, location, context);
  }).catch((error: unknown) => {
    if (isDocument) throw error;
  });
  return isDocument;
}

function allowedHosts(location: Location, { manifests }: LoadContext): string[] {
  return [...(location.allowHosts ?? []), ...(manifests?.allowHosts ?? [])];
}

/** Reads the document, and keeps the network open for the files that it refers to. */
async function withDocumentText(
  location: Location,
  context: LoadContext,
  allowsOwnHost: boolean,
  use: (text: string, target: FileOrUrl, network: Network) => Promise<void>,
): Promise<void> {
  const target = toFileOrUrl(String(location.openapi), process.cwd());
  if (typeof target === "string") context.onFile?.(target);
  const ownHost = target instanceof URL && allowsOwnHost ? [hostOf(target)] : [];
  const network = new Network([...ownHost, ...allowedHosts(location, context)], context.fetch);
  // The headers are the API's, so the document's host gets them only if the API is there too.
  const named = [location.baseUrl ?? [], location.origins ?? []].flat().map(String);
  const isApiHost =
    named.length === 0 || named.some((url) => URL.canParse(url) && new URL(url).origin === (target as URL).origin);
  const headers = checkHeaders(isApiHost ? constantHeaders(location.headers ?? {}) : {});
  try {
    await use(await readText(target, network, headers), target, network);
  } finally {
    await network.close();
  }
}

async function addSource(
  text: string,
  target: FileOrUrl,
  downloads: Network,
  location: Location,
  context: LoadContext,
): Promise<void> {
  const label = labelOf(target);
  const document = await parseDocument(text, target, downloads, context.onFile);
  const servers = new Servers(document, location);
  const stop = (error: unknown): never => {
    throw error instanceof Unsupported ? new SetupError(`${label}: ${error.message}`) : error;
  };
  const { operations, unread } = await findOperations(document).catch(stop);
  const credentials = await document.withFiles(() => new Credentials(document, operations, location)).catch(stop);
  checkOptions(location, operations);

  const ignored = new Set<string>();
  const plan = planner(document, location, servers, credentials, (keyword) => ignored.add(keyword));
  const planned: PlannedTool[] = [];
  const omitted: Omission[] = [...unread].map(([path, reason]) => ({ name: path, route: path, reason }));
  const failures: Unsupported[] = [];
  for (const operation of operations) {
    const omit = (reason: string): void =>
      void omitted.push({ name: operation.name, route: `${operation.method} ${operation.path}`, reason });
    if (location.include && !matches(location.include, operation)) omit('It is not in "include".');
    else if (location.exclude && matches(location.exclude, operation)) omit('It is in "exclude".');
    else {
      try {
        planned.push(await document.withFiles(() => plan(operation)));
      } catch (error) {
        if (!(error instanceof Unsupported)) throw error;
        failures.push(error);
        omit(error.message);
      }
    }
  }
  const noServer = failures.find((failure) => failure instanceof NoServer);
  if (noServer && planned.length === 0) throw new SetupError(`${label}: ${noServer.message}`);
  checkFixed(location, planned);
  const lost = failures.length + unread.size;
  if (lost > 0)
    context.log("warn", `${label}: ${lost} of its operations cannot be served. "toolwright list" says why.`);
  if (ignored.size > 0)
    context.log(
      "warn",
      `${label}: ignored malformed values of ${[...ignored].join(", ")}. The API is left to check those.`,
    );

  const urls = planned.map(({ endpoint }) => endpoint.server);
  checkSharing(label, credentials.variables, [...new Set(urls.map(({ origin }) => origin))].toSorted(), context);
  const network = new Network([...new Set(urls.map(hostOf)), ...allowedHosts(location, context)], context.fetch);
  const api = { label, network, servers, credentials, maxResponse: readSize(location.maxResponse ?? "10MB")! };
  const { info } = document.root;
  context.add({
    name: textOf(getOwn(info, "title")),
    version: textOf(getOwn(info, "version")),
    items: planned.map((one) => toItem(one, api)),
    problems: [],
    omitted,
    prefersSearch: true,
    close: () => network.close(),
  } satisfies Source);
}

/** Returns the function that reads one operation. Call that inside `withFiles`. */
function planner(
  document: ApiDocument,
  location: Location,
  servers: Servers,
  credentials: Credentials,
  warn: (keyword: string) => void,
): (operation: Operation) => PlannedTool {
  const withoutUploads = new SchemaConverter(document, false, warn);
  const withUploads = new SchemaConverter(document, true, warn);
  return (operation) => {
    const changes = Object.entries(location.operations ?? {}).find(([key]) => namesOf(operation).includes(key))?.[1];
    const settings = { ...location.fixed, ...changes?.fixed };
    const server = servers.of(operation);
    const security = credentials.securityOf(operation);
    const { parameters, body } = readInputs(document, operation);
    const fixed = new Map<string, unknown>();
    const isFixed = (name: string, place: string): boolean => {
      const key = findFixed(Object.keys(settings), name, place);
      if (key !== undefined) fixed.set(key, settings[key]);
      return key !== undefined;
    };
    const open = parameters.filter((parameter) => !credentials.replaces(security, parameter));
    const { layout, schema } = layOut(document, { parameters: open, body }, isFixed);
    const unused = Object.keys(changes?.fixed ?? {}).find((name) => !fixed.has(name));
    if (unused !== undefined) throw new SetupError(`"fixed" names "${unused}", which ${operation.name} does not take.`);
    const converter = body?.format === "multipart" ? withUploads : withoutUploads;
    return {
      name: changes?.name ?? operation.name,
      description: changes?.description,
      operation,
      endpoint: { ...layout, method: operation.method, path: operation.path, server },
      inputSchema: converter.convertRoot(schema, new Set(layout.body?.isFlat ? [] : layout.body?.fixed)),
      security,
      fixed,
    };
  };
}

/** Returns the names by which the config can refer to an operation. */
function namesOf({ name, fields, method, path }: Operation): string[] {
  return [name, textOf(fields["operationId"]) ?? name, `${method} ${path}`];
}

/** What each list of a filter is matched against. */
const FILTERS: Readonly<Record<keyof OperationFilter, (operation: Operation) => string[]>> = {
  tags: ({ fields }) => listOf(fields["tags"]).map(String),
  methods: ({ method }) => [method, method.toLowerCase()],
  names: namesOf,
  paths: ({ path }) => [path],
};

function listsOf(filter: OperationFilter): [keyof OperationFilter, readonly string[]][] {
  return Object.entries(filter).filter(([, globs]) => globs !== undefined) as [keyof OperationFilter, string[]][];
}

/** Whether an operation matches every list of one of the filters. */
function matches(filters: OperationFilter | readonly OperationFilter[], operation: Operation): boolean {
  return [filters]
    .flat()
    .some((filter) => listsOf(filter).every(([field, globs]) => FILTERS[field](operation).some(globMatcher(globs))));
}

/** Refuses a setting that matches nothing. A misspelt one would serve what the operator meant to hide. */
function checkOptions(
  { include = [], exclude = [], operations: changes = {} }: Location,
  operations: readonly Operation[],
): void {
  for (const [option, filters] of Object.entries({ include, exclude })) {
    for (const filter of [filters].flat()) {
      checkFields(`"${option}"`, filter, {
        tags: is.strings,
        methods: is.strings,
        names: is.strings,
        paths: is.strings,
      });
      if (listsOf(filter).length === 0) throw new SetupError(`"${option}" is empty. Give it a list, or remove it.`);
      for (const [field, globs] of listsOf(filter)) {
        const known = [...operations.flatMap(FILTERS[field]), ...(field === "methods" ? USUAL_METHODS : [])];
        const unmatched = globs.find((glob) => !known.some(globMatcher([glob])));
        if (unmatched !== undefined)
          throw new SetupError(
            `"${option}" has "${unmatched}" in "${field}", which matches no operation.${didYouMean(unmatched, known)}`,
          );
      }
    }
  }
  const names = operations.flatMap(namesOf);
  for (const [key, change] of Object.entries(changes)) {
    checkFields(`The operation "${key}"`, change, { name: is.name, description: is.string, fixed: is.object });
    if (!names.includes(key))
      throw new SetupError(`"operations" names "${key}", which the document lacks.${didYouMean(key, names)}`);
  }
  for (const operation of operations) {
    const [first, second] = new Set(namesOf(operation).filter((name) => Object.hasOwn(changes, name)));
    if (second !== undefined)
      throw new SetupError(`"operations" names one operation twice, as "${first}" and "${second}". Join the two.`);
  }
}

function checkFixed({ fixed = {} }: Location, planned: readonly PlannedTool[]): void {
  const unused = Object.keys(fixed).find((name) => !planned.some((one) => one.fixed.has(name)));
  if (unused !== undefined) throw new SetupError(`"fixed" names "${unused}", which no operation takes.`);
  for (const [name, setting] of planned.flatMap((one) => [...one.fixed])) {
    if (setting === undefined) throw new SetupError(`"fixed" has no value for "${name}". Is its variable set?`);
  }
}

/** A document chooses the names of its schemes, so it could otherwise ask for the variable of another API. */
function checkSharing(
  label: string,
  variables: readonly string[],
  origins: string[],
  { secretOrigins }: LoadContext,
): void {
  for (const variable of variables) {
    const earlier = secretOrigins.get(variable) ?? origins;
    if (earlier.join() !== origins.join()) {
      throw new SetupError(
        `${label} would send ${variable} to ${origins.join(", ")}, and another source sends it to ${earlier.join(", ")}. Give each source its own prefix or "credentials".`,
      );
    }
    secretOrigins.set(variable, origins);
  }
}
