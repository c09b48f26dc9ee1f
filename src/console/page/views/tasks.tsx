import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { TimelineEntry } from "../../../features/tasks/queue/timeline.ts";
import type { TaskDetail, TaskSummary } from "../../protocol.ts";
import { act, useReply, versions } from "../connection.ts";
import { clock, duration, stateInWords } from "../format.ts";
import { ActionButton } from "../parts/action.tsx";
import { Empty, Logs, Part, ProgressBar, Status, toneOf } from "../parts/elements.tsx";
import { Json } from "../parts/json.tsx";
import { ListAndDetail } from "../parts/list-and-detail.tsx";
import { Result } from "../parts/output.tsx";
import { Questions } from "../parts/question.tsx";

export function Tasks({ tasks }: { tasks: readonly TaskSummary[] }): VNode {
  const rows = tasks.map(({ id, tool, status, caller, createdAt }) => ({
    id,
    title: tool,
    tone: toneOf(status),
    keywords: `${id} ${caller}`,
    aside: id.slice(0, 8),
    note: `${clock(createdAt)} · ${stateInWords(status)}`,
  }));
  const empty = (
    <Empty title="No tasks yet">
      Each call of a tool with <code>task: true</code> appears here, with its steps and its questions.
    </Empty>
  );
  return <ListAndDetail section="tasks" rows={rows} empty={empty} detail={(id) => <TaskView id={id} />} />;
}

function TaskView({ id }: { id: string }): VNode | null {
  const hasEnded = useRef(false);
  const task = useReply("task", { task: id }, hasEnded.current || versions.store.value);
  hasEnded.current = task?.output !== undefined;
  if (task === null) return <Empty title="There is no such task">It may have expired.</Empty>;
  if (!task) return null;
  const { progress, questions, output } = task;
  return (
    <article aria-label="Task">
      <header class="heading">
        <h1>{task.tool}</h1>
        {!output && <ActionButton action={() => act("cancelTask", { task: id })}>Cancel task</ActionButton>}
        <p class="facts" role="status">
          <Status state={task.status} />
          <span>{clock(task.createdAt)}</span>
          <span>for {task.caller}</span>
          <code>{id}</code>
        </p>
      </header>
      {progress && <ProgressBar {...progress} />}
      <Questions
        asker={id}
        questions={questions}
        onAnswer={(question, response) => act("answerTask", { task: id, question, response })}
      />
      {task.timeline.length > 0 && <Timeline {...task} />}
      {output && <Result name={task.tool} output={output} of={{ task: id }} />}
      <Part title="Arguments">
        <Json value={task.sent} />
      </Part>
      <Logs lines={task.logs} />
    </article>
  );
}

function Timeline({ timeline }: TaskDetail): VNode {
  // Nothing records when a step was interrupted, so it has no duration.
  const isUnknown = ({ state, endedAt }: TimelineEntry): boolean => state === "interrupted" && endedAt === undefined;
  const endOf = (entry: TimelineEntry): number => entry.endedAt ?? (isUnknown(entry) ? entry.startedAt : Date.now());
  const start = timeline[0]!.startedAt;
  const whole = Math.max(1, ...timeline.map((entry) => endOf(entry) - start));
  const percent = (span: number): string => `${(100 * span) / whole}%`;
  return (
    <Part title="Steps">
      <ol class="timeline">
        {timeline.map((entry) => (
          <li class={toneOf(entry.state)}>
            <span class="dot" />
            <div>
              <strong>{entry.name}</strong>{" "}
              <span class="muted">
                {entry.kind} · {entry.state}
              </span>
              <p class={entry.error ? "problem" : "hint"}>{entry.error ?? entry.label?.split("\n\n")[0]}</p>
            </div>
            <div class="track" aria-hidden="true">
              <span
                style={{ left: percent(entry.startedAt - start), width: percent(endOf(entry) - entry.startedAt) }}
              />
            </div>
            <time>{!isUnknown(entry) && duration(endOf(entry) - entry.startedAt)}</time>
          </li>
        ))}
      </ol>
    </Part>
  );
}
