import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { afterRender, FIELD, goTo, linkTo, route, stayOn, type Section } from "../state.ts";

export interface Row {
  readonly id: string;
  readonly title: string;
  readonly note: string | undefined;
  readonly tone?: string;
  readonly aside?: string | undefined;
  /** More text that the search finds the row by. */
  readonly keywords?: string | undefined;
}

interface Props {
  section: Section;
  rows: readonly Row[];
  action?: ComponentChildren;
  /** Takes the place of the detail if there are no rows. */
  empty: VNode;
  /** Renders the detail of a row. */
  detail: (id: string) => ComponentChildren;
}

const steps: Readonly<Record<string, number>> = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

/** A row that is opened by keyboard gives the focus to its first field, or else to Run, where Enter runs it. */
const FIRST_STOP = `${FIELD}, .editor button, .runner .primary`;

/** A list with a search, beside the detail of one row. A narrow window shows one or the other. */
export function ListAndDetail({ section, rows, action, empty, detail }: Props): VNode {
  const [query, setQuery] = useState("");
  const search = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLUListElement>(null);
  const pane = useRef<HTMLDivElement>(null);
  const { id: chosen } = route.value;
  const current = useShownRow(rows, chosen);
  const found = matching(rows, query);
  const tabStop = found.find(({ id }) => id === current) ?? found[0];

  useEffect(() => {
    const focusSearch = (event: KeyboardEvent): void => {
      if (event.key !== "/" || (event.target as Element).matches(FIELD)) return;
      event.preventDefault();
      if (!search.current!.checkVisibility()) goTo(section);
      afterRender(() => {
        search.current?.focus();
        search.current?.select();
      });
    };
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);

  const isListed = found.some(({ id }) => id === current);
  useEffect(() => {
    list.current!.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }, [current, chosen, isListed]);

  const onKeyDown = (event: KeyboardEvent): void => {
    const links = [...list.current!.querySelectorAll("a")];
    const index = links.indexOf(event.target as HTMLAnchorElement);
    const step = steps[event.key];
    const opened = event.target === search.current ? found[0] : found[index];
    if (event.key === "Enter" && opened && !event.isComposing) {
      event.preventDefault();
      goTo(section, opened.id);
      afterRender(() => (pane.current?.querySelector<HTMLElement>(FIRST_STOP) ?? pane.current)?.focus());
    }
    if (step === undefined) return;
    event.preventDefault();
    (index + step < 0 ? search.current : links[Math.min(index + step, links.length - 1)])?.focus();
  };

  // Once a form is used, a reload of the page comes back to it, even if another row has become the first.
  const keepOpen = (): void => {
    if (chosen === undefined) stayOn(section, current);
  };

  return (
    <main class={`split ${chosen === undefined ? "" : "open"}`}>
      <div class="list" onKeyDown={onKeyDown}>
        <div class="search">
          <input
            ref={search}
            type="search"
            placeholder={`Search ${section}`}
            aria-label={`Search ${section}`}
            aria-keyshortcuts="/"
            onInput={({ currentTarget }) => setQuery(currentTarget.value)}
          />
          {action}
        </div>
        <ul ref={list} aria-label={section}>
          {found.map((row) => (
            <li key={row.id}>
              <a href={linkTo(section, row.id)} aria-current={row.id === current} tabIndex={row === tabStop ? 0 : -1}>
                {row.tone && <span class={`dot ${row.tone}`} />}
                <strong>{row.title}</strong>
                <span class="aside">{row.aside}</span>
                <span class="note">{row.note}</span>
              </a>
            </li>
          ))}
          {found.length === 0 && <li class="muted">{rows.length > 0 ? "Nothing matches." : `No ${section}.`}</li>}
        </ul>
      </div>
      <div ref={pane} class="detail" key={current} tabIndex={-1} onInput={keepOpen} onSubmit={keepOpen}>
        <a class="back" href={linkTo(section)}>
          ← All {section}
        </a>
        {current === undefined ? empty : detail(current)}
      </div>
    </main>
  );
}

/** Returns the chosen row, or else the one that was shown first. Only the person makes another row take its place. */
function useShownRow(rows: readonly Row[], chosen: string | undefined): string | undefined {
  const shown = useRef<string | undefined>(undefined);
  shown.current = chosen ?? (rows.length === 0 ? undefined : (shown.current ?? rows[0]!.id));
  return shown.current;
}

/** Returns the rows that contain every word of the query, with the closest matches of their title first. */
function matching(rows: readonly Row[], query: string): readonly Row[] {
  const exact = query.trim();
  const whole = exact.toLowerCase();
  const words = whole.split(/\s+/);
  const isIn = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const rankOf = ({ title, keywords = "" }: Row): number => {
    const lower = title.toLowerCase();
    return [title === exact, lower === whole, lower.startsWith(whole), isIn(title), isIn(keywords), true].indexOf(true);
  };
  const found = rows.filter(({ title, note = "", keywords = "" }) => isIn(`${title} ${note} ${keywords}`));
  return found.toSorted((a, b) => rankOf(a) - rankOf(b));
}
