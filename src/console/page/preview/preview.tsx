import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Preview } from "../../preview/protocol.ts";
import type { CallDetail, Output, Values } from "../../protocol.ts";
import { act, failure, useReply, versions } from "../connection.ts";
import { Part, Switch } from "../parts/elements.tsx";
import { Questions } from "../parts/question.tsx";
import { calls, linkTo } from "../state.ts";
import { faults, MAX_HEIGHT, openHost, type Fault, type Host, type Mode, type Theme, type ViewEvent } from "./host.ts";
import "./preview.css";

const MAX_EVENTS = 50;
const START_HEIGHT = 160;
/** A view that has not connected after this long most likely never will. */
const HANDSHAKE_WAIT_MS = 4000;

/** Shows a call's view as a chat would, if its tool has one. A view that is saved is loaded again, with the same result. */
export function ViewPreview({ call }: { call: CallDetail }): VNode | null {
  const preview = useReply("view", { call: call.id }, versions.overview.value);
  const [theme, setTheme] = useState<Theme>(matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  const [fault, setFault] = useState<Fault>("none");
  const saved = useRef({ state: null }).current;
  if (!preview) return null;
  const controls = (
    <div class="view-controls">
      <select aria-label="Host" value={fault} onChange={({ currentTarget }) => setFault(currentTarget.value as Fault)}>
        {Object.entries(faults).map(([value, label]) => (
          <option value={value}>{label}</option>
        ))}
      </select>
      <Switch
        label="Theme"
        choices={["Light", "Dark"]}
        value={theme === "dark" ? "Dark" : "Light"}
        onChange={(choice) => setTheme(choice === "Dark" ? "dark" : "light")}
      />
    </div>
  );
  return (
    <Part title="View" aside={controls}>
      <Frame key={`${fault} ${preview.policy} ${preview.html}`} {...{ call, preview, theme, fault, saved }} />
    </Part>
  );
}

interface FrameProps {
  call: CallDetail;
  preview: Preview;
  theme: Theme;
  fault: Fault;
  saved: { state: Values | null };
}

/** A call that the view is waiting for. */
interface Pending {
  readonly id: number;
  readonly resolve: (output: Output) => void;
}

function Frame({ call, preview, theme, fault, saved }: FrameProps): VNode {
  const frame = useRef<HTMLIFrameElement>(null);
  const [host, setHost] = useState<Host>();
  const [height, setHeight] = useState(START_HEIGHT);
  const [mode, setMode] = useState<Mode>("inline");
  const [events, setEvents] = useState<readonly ViewEvent[]>([]);
  const [pending, setPending] = useState<readonly Pending[]>([]);

  useEffect(() => {
    const onEvent = (event: ViewEvent): void => setEvents((earlier) => [...earlier, event].slice(-MAX_EVENTS));
    const run = async (kind: "tool" | "resource", name: string, args: Values): Promise<Output> => {
      const id = await act("startFromView", { call: call.id, kind, name, args });
      if (id === undefined) throw new Error(failure.peek());
      onEvent({ label: kind === "tool" ? "Call" : "Read", text: name, href: linkTo("calls", id) });
      const output = await new Promise<Output>((resolve) => setPending((others) => [...others, { id, resolve }]));
      setPending((all) => all.filter((one) => one.id !== id));
      return output;
    };
    const options = { preview, fault, theme, saved, run, onEvent, onHeight: setHeight, onMode: setMode };
    const opened = openHost(frame.current!, options);
    const text = 'The view has not connected, so it gets no data. Call connect() from "toolwright/view".';
    const timer = setTimeout(() => onEvent({ label: "Waiting", text, isProblem: true }), HANDSHAKE_WAIT_MS);
    void opened.ready.then(() => {
      clearTimeout(timer);
      setEvents((earlier) => earlier.filter((event) => event.text !== text));
    });
    opened.sendInput(call.sent);
    setHost(opened);
    return () => {
      clearTimeout(timer);
      opened.close();
    };
  }, []);
  const isOver = hasEnded(call);
  useEffect(() => {
    if (isOver) host?.sendOutput(call.output);
  }, [host, isOver]);
  useEffect(() => host?.changeContext({ theme, displayMode: mode }), [host, theme, mode]);

  return (
    <>
      <div class={`view-frame ${mode} ${theme} ${preview.ui.prefersBorder === false ? "" : "bordered"}`}>
        {mode === "fullscreen" && <button onClick={() => setMode("inline")}>Leave full screen</button>}
        <iframe
          ref={frame}
          title="View"
          sandbox="allow-scripts allow-same-origin"
          height={Math.min(height, MAX_HEIGHT)}
        />
      </div>
      {pending.map((one) => (
        <PendingCall key={one.id} {...one} onAsk={() => setMode("inline")} />
      ))}
      {events.length > 0 && (
        <ol class="view-events code" aria-label="What the view did">
          {events.map(({ label, text, isProblem, href }) => (
            <li class={isProblem ? "problem" : undefined} role={isProblem ? "alert" : undefined}>
              <span class="key">{label}</span>
              {href === undefined ? (
                <span>{text}</span>
              ) : (
                <a href={href} target={href.startsWith("#") ? undefined : "_blank"} rel="noreferrer">
                  {text}
                </a>
              )}
            </li>
          ))}
        </ol>
      )}
    </>
  );
}

/** Shows the questions of a call that the view has made, outside its frame, and gives the view the result. */
function PendingCall({ id, resolve, onAsk }: Pending & { onAsk: () => void }): VNode {
  const call = useReply("call", { call: id }, calls.value.find((listed) => listed.id === id)?.revision);
  useEffect(() => {
    if (call?.questions.length) onAsk();
    if (call === undefined || (call && !hasEnded(call))) return;
    resolve(call?.output ?? { isError: true, content: [{ type: "text", text: "The call was cancelled." }] });
  }, [call]);
  return (
    <Questions
      asker={id}
      questions={call?.questions ?? []}
      onAnswer={(question, response) => act("answer", { call: id, question, response })}
    />
  );
}

function hasEnded({ took }: CallDetail): boolean {
  return took !== undefined;
}
