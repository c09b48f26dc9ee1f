// "Copy as test": writes a Vitest file that repeats a call and passes on unchanged code, or says why there is none.
import { readConsent } from "../access/consent-form.ts";
import { SetupError } from "../core/errors.ts";
import { isFileLink } from "../core/file.ts";
import { getOwn, isRecord, omitUndefined } from "../core/json.ts";
import type { ManifestOptions, SourceLocation } from "../core/location.ts";
import { headOf } from "../core/text.ts";
import { tasksOf } from "../features/tasks/extension.ts";
import { hasEnded, type Task } from "../features/tasks/queue/task.ts";
import type { StoredAnswer } from "../features/tasks/queue/timeline.ts";
import { showsForms } from "../runtime/call/input-requests.ts";
import { VisibleCatalog } from "../runtime/catalog/visible-catalog.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { addToGroup, distinct, sameJson } from "../schema/values.ts";
import type { CallHistory, TaskRecord } from "./call-history.ts";
import { outcomeOfTask, type CallRecord, type Consent, type InnerCall } from "./call-record.ts";
import { CHOSEN_FILES } from "./files.ts";
import { wholeResultOf } from "./output.ts";
import type { Output } from "./protocol.ts";
import { Code, literal, testFile } from "./source-code.ts";

/** What the command line of `dev` has set, as the test client takes it. */
export interface ServerOptions {
  readonly source: readonly SourceLocation[];
  readonly manifests: ManifestOptions;
  readonly profile: string | undefined;
  readonly code: boolean | undefined;
}

/** How a call ended. For a call that started a task, it is how the task ended. */
interface Ending {
  readonly outcome: string;
  readonly output: Output;
  readonly answers: readonly StoredAnswer[];
}

const SECRET = /token|secret|password|key|credential/i;
/** The test expects only this many characters of a longer text, so that it stays readable. */
const MAX_EXPECTED_LENGTH = 400;
const SLOW_CALL_MS = 2000;

/** The key of a browser action by `ctx.account`. */
const ACCOUNT_KEY = /^account\.(.+)/;

const NEEDS_BROWSER = "It needs a person to use a page in a browser.";

/** The outcomes that depend on more than the code, the arguments and the answers. */
const UNREPEATABLE: Readonly<Record<string, string>> = {
  "not-found": "was refused before its arguments were read",
  cancelled: "was cancelled, at a moment that a test cannot repeat",
  "timed-out": "timed out, which depends on time",
  "rate-limited": "met a rate limit, which depends on the calls before it",
};

export async function asTest(
  record: CallRecord,
  history: CallHistory,
  runtime: Runtime,
  server: ServerOptions,
): Promise<string> {
  const { kind, name, args } = record.call;
  const isTaskTool = name.startsWith("task_") && runtime.catalog.tools.get(name)?.accompanies !== undefined;
  if (isTaskTool || name.startsWith("toolwright://")) refuse("It goes on from an earlier call. Copy that one instead.");
  const { outcome, output, answers } = await endingOf(record, runtime);
  const tasks = [record.detail, ...record.innerCalls].flatMap(({ task }) => history.getTask(task) ?? []);
  checkRepeatable(record, outcome, tasks);
  const { script, setUp } = scriptOf(answers, record);
  const options = optionsOf(record, runtime, server, script["consent"] !== undefined);

  const method = { tool: "call", prompt: "getPrompt", resource: "readResource" }[kind];
  const given = [name, ...(kind === "resource" ? [] : [args]), ...(isEmpty(script) ? [] : [script])];
  const request = `client.${method}(${given.map((argument) => literal(argument)).join(", ")})`;
  const write = (statements: string[], opening?: string): string =>
    testFile(name, isEmpty(options) ? "" : literal(options), [...setUp, ...statements], {
      opening,
      timeout: timeoutFor(record),
    });

  if (kind !== "tool" && output.isError) return write([`await expect(${request}).rejects.toThrow();`]);
  const call = `const result = await ${request};`;
  if (outcome === "crashed") {
    const opening = "// The tool crashes on this call. Remove `.fails` once that is fixed.\ntest.fails";
    return write([call, "expect(result.isError).toBe(false);"], opening);
  }
  // The text has the id of a consent request, which differs on each run.
  if (needsApproval(outcome, innerCallsOf(record, ...tasks)))
    return write([call, 'expect(result.text).toContain("needs the user\'s consent");']);
  // The advice on a missing scope depends on how the caller signed in.
  if (outcome === "insufficient-scope") return write([call, 'expect(result.text).toContain("needs the scope");']);
  return write([call, ...expectations(output)]);
}

function refuse(reason: string): never {
  throw new SetupError(`No test can repeat this call faithfully. ${reason}`);
}

async function endingOf(record: CallRecord, runtime: Runtime): Promise<Ending> {
  const { outcome, output = {}, task: id } = record.detail;
  const { queue } = tasksOf(runtime);
  const read = async (taskId: string): Promise<Task> => (await queue.get(taskId)) ?? refuse("Its task has expired.");

  for (const inner of record.innerCalls) {
    if (inner.task === undefined || inner.task === id) continue;
    const stored = await queue.answers(await read(inner.task));
    if (stored.some(({ key }) => !record.answers.some((seen) => seen.key.endsWith(`.${key}`))))
      refuse("A task that it called got its answers elsewhere.");
  }
  if (id === undefined) return { outcome, output, answers: record.answers };

  const task = await read(id);
  if (!hasEnded(task)) throw new SetupError("Its task has not ended, so there is no result to expect yet.");
  // A task can be answered from anywhere, so only the store has all of its answers.
  const beforeTask = record.answers.filter(({ askedAt }) => askedAt < task.createdAt);
  const answers = [...beforeTask, ...(await queue.answers(task))];
  return { outcome: outcomeOfTask(task), output: wholeResultOf(task, runtime), answers };
}

function checkRepeatable(record: CallRecord, outcome: string, tasks: readonly TaskRecord[]): void {
  const own = UNREPEATABLE[outcome];
  if (own) refuse(`It ${own}.`);
  const innerCalls = innerCallsOf(record, ...tasks);
  const inner = innerCalls.map((call) => UNREPEATABLE[call.outcome]).find(Boolean);
  if (inner) refuse(`A call that it made ${inner}.`);
  if (innerCallsOf(...tasks).some(({ hadConsent }) => hadConsent))
    refuse("Its task called a tool under a grant or an approval, and a test starts with neither.");

  const actions = [record, ...tasks, ...innerCalls].flatMap(({ browserActions }) => [...browserActions]);
  const account = actions.map((key) => ACCOUNT_KEY.exec(key)?.[1]).find(Boolean);
  if (account) {
    const advice = 'In a test of your own, give the test client a token in its "accounts" option.';
    refuse(`It needs the user's account "${account}", whose token a test must not hold. ${advice}`);
  }
  if (actions.length > 0) refuse(NEEDS_BROWSER);
  // A test gives consent through a form, so its client would be asked what this one could not be.
  if (record.consents.length > 0 && record.ending?.couldNotAsk)
    refuse("It had consent, and then needed an answer that its client could not give.");
}

/** Returns a time-out for a call that may not fit in Vitest's own. A person's time and a task's sleeps do not count. */
function timeoutFor({ detail: { took = 0, task }, answers }: CallRecord): number | undefined {
  const isSlow = took > SLOW_CALL_MS && task === undefined && answers.length === 0;
  return isSlow ? Math.ceil(took / 1000) * 4000 : undefined;
}

function innerCallsOf(...callers: readonly (CallRecord | TaskRecord)[]): InnerCall[] {
  return callers.flatMap(({ innerCalls }) => innerCalls);
}

function needsApproval(outcome: string, innerCalls: readonly InnerCall[]): boolean {
  return outcome !== "ok" && [{ outcome }, ...innerCalls].some((call) => call.outcome === "consent-required");
}

/** Returns the options of a test client that has the same tools, and is the same caller. */
function optionsOf(record: CallRecord, runtime: Runtime, server: ServerOptions, asksConsent: boolean): object {
  const { catalog, log } = runtime;
  const { call, principal, client } = record;
  // A test's user has the scopes that came with the caller's token.
  const scopes = principal.token && { scopes: principal.token.granted };
  const user = principal.user && { ...principal.user, ...scopes };
  const { localUser, target: defaultTarget = "portable" } = catalog.app.config;
  const profile = principal.profiles ? principal.profiles[0] : server.profile;
  const visible = new VisibleCatalog(catalog, { remote: false, user }, { target: defaultTarget, profile, log });

  const isSearchTool = call.kind === "tool" && !catalog.tools.has(call.name);
  const tool = visible.tool(call.name);
  const found = { tool, prompt: visible.prompt(call.name), resource: visible.matchResource(call.name)[0] }[call.kind];
  if (principal.profiles && !found && !isSearchTool) refuse("The app would not give its caller that profile.");

  const target = principal.target ?? runtime.target;
  // Arguments in the tool's own form also do for a target that leaves them in that form.
  const isSameForm = target === defaultTarget || (target === "raw" && !tool?.restore);
  const { capabilities = {} } = client ?? {};
  const canBeAsked = client && showsForms(client) && capabilities.sampling && capabilities.roots;
  const manifests = withoutSecrets(server.manifests);
  return omitUndefined({
    source: sourceOf(server.source),
    manifests: isEmpty(manifests) ? undefined : manifests,
    user: user ? withoutSecrets(user) : localUser && null,
    profile,
    target: isSameForm ? undefined : target,
    search: isSearchTool || undefined,
    code: server.code,
    client: canBeAsked || asksConsent || record.detail.task !== undefined ? undefined : { capabilities },
  });
}

function sourceOf(locations: readonly SourceLocation[]): unknown {
  const written = locations.map((location) => {
    const fields = Object.entries(location).filter(([, value]) => value !== undefined && !isEmpty(value));
    if (fields.some(([name]) => /headers$/i.test(name)))
      refuse("Its source has headers from the command line, and a test must not hold those.");
    const [name, value] = fields[0]!;
    return fields.length === 1 && name !== "command" ? value : Object.fromEntries(fields);
  });
  if (written.length > 1) return written;
  return written[0] === "." ? undefined : written[0];
}

/** Returns the script that gives the same answers, and the statements that it needs first. */
function scriptOf(
  answers: readonly StoredAnswer[],
  { consents, meta }: CallRecord,
): { script: Record<string, unknown>; setUp: string[] } {
  if (answers.some(({ response }) => response === undefined)) refuse("A question of its task expired.");
  if (answers.some(({ kind }) => kind === "link")) refuse(NEEDS_BROWSER);
  if (answers.some(({ response }) => String(getOwn(getOwn(response, "content"), "path")).startsWith(CHOSEN_FILES)))
    refuse("Its file was a temporary copy. Type the path of a file in the project instead.");
  const ofKind = (wanted: string): StoredAnswer[] => answers.filter(({ kind }) => kind === wanted);

  const inputs = new Map<string, unknown[]>();
  for (const { key, response } of ofKind("input")) {
    const action = getOwn(response, "action");
    addToGroup(inputs, key, action === "accept" ? (getOwn(response, "content") ?? {}) : action);
  }
  const byKey = [...inputs].map(([key, given]) => [key, given.length === 1 ? given[0] : given]);
  const samples = ofKind("sample").map(({ response }) => getOwn(getOwn(response, "content"), "text"));
  if (samples.includes(undefined)) refuse("The client's model did not reply with text.");
  const roots = ofKind("roots").map(({ response }) => getOwn(response, "roots"));
  if (!areAlike(roots)) refuse("The client's folders changed meanwhile.");

  const hasOneReply = areAlike(samples);
  const script = omitUndefined({
    consent: consentOf(ofKind("consent"), consents),
    answers: inputs.size > 0 ? Object.fromEntries(byKey) : undefined,
    sample: hasOneReply ? samples[0] : new Code("() => replies.shift()!"),
    roots: roots[0],
    meta: isEmpty(meta) ? undefined : withoutSecrets(meta),
  });
  return { script, setUp: hasOneReply ? [] : [`const replies = ${literal(samples)};`] };
}

function consentOf(answers: readonly StoredAnswer[], ofCall: readonly Consent[]): unknown {
  const all = [...ofCall, ...answers.map(({ key, response }) => ({ key, isYes: readConsent(response).confirmed }))];
  const allowed = all.filter(({ isYes }) => isYes).map(({ key }) => key);
  const denied = distinct(all.filter(({ isYes }) => !isYes).map(({ key }) => key));
  if (denied.length === 0) return allowed.length > 0 || undefined;
  if (allowed.length === 0) return false;
  if (denied.some((key) => allowed.includes(key))) refuse("It got both a yes and a no to one consent.");
  return new Code(`({ key }) => ${denied.map((key) => `key !== ${literal(key)}`).join(" && ")}`);
}

function expectations({ isError = false, content = [], structuredContent, messages, contents }: Output): string[] {
  if (messages) return [`expect(result.messages).toEqual(${literal(messages)});`];
  if (contents) return [`expect(result.contents).toEqual(${literal(contents)});`];
  const verdict = `expect(result.isError).toBe(${isError});`;
  if (structuredContent !== undefined)
    return [verdict, `expect(result.structuredContent).toEqual(${literal(structuredContent)});`];
  // A file gets a new address on each run, and the text has that too.
  const files = content.filter(isFileLink).map(({ name, mimeType, size }) => literal({ name, mimeType, size }));
  if (files.length > 0)
    return [
      verdict,
      ...files.map((file) => `expect(result.content).toContainEqual(expect.objectContaining(${file}));`),
    ];
  const text = content
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");
  const matcher = text.length > MAX_EXPECTED_LENGTH ? "toContain" : "toBe";
  return [verdict, `expect(result.text).${matcher}(${literal(headOf(text, MAX_EXPECTED_LENGTH))});`];
}

/** Removes the fields that may be credentials, since the test will be committed. */
function withoutSecrets(fields: object): unknown {
  return JSON.parse(JSON.stringify(fields, (key, value: unknown) => (SECRET.test(key) ? undefined : value)));
}

function isEmpty(value: unknown): boolean {
  return isRecord(value) && Object.keys(value).length === 0;
}

function areAlike(values: readonly unknown[]): boolean {
  return values.every((value) => sameJson(value, values[0]));
}
