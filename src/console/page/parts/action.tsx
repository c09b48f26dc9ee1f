// An action has to hit what the person saw. So one gesture acts once, and nothing acts just after the page has changed.
import { computed, signal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";

/** This is less time than a person needs to see a change and act on it. */
const PAUSE_MS = 300;

const isActing = signal(false);
const pauseTimer = signal<number | undefined>(undefined);
const isPaused = computed(() => isActing.value || pauseTimer.value !== undefined);

function pause(): void {
  resume();
  pauseTimer.value = window.setTimeout(resume, PAUSE_MS);
}

function resume(): void {
  clearTimeout(pauseTimer.peek());
  pauseTimer.value = undefined;
}

export function guardActions(): void {
  // Someone who has entered something since is not repeating a gesture.
  addEventListener("input", resume);
  const ignoreHeldEnter = (event: KeyboardEvent): void => {
    const breaksLine =
      event.shiftKey || ((event.target as Element).matches(".source") && !event.ctrlKey && !event.metaKey);
    if (event.key !== "Enter" || !event.repeat || breaksLine) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("keydown", ignoreHeldEnter, { capture: true });
}

/** Pauses all actions whenever `layout` changes, since another button may now be under the pointer. */
export function usePauseOn(layout: string): void {
  useLayoutEffect(() => {
    if (layout !== "") pause();
  }, [layout]);
}

/** Runs an action, unless actions are paused. */
export function perform(action: () => Promise<unknown>): void {
  if (isPaused.value) return;
  isActing.value = true;
  pause();
  void action().finally(() => (isActing.value = false));
}

interface Props {
  /** Without it, the button submits its form, whose handler has to call `perform`. */
  action?: () => Promise<unknown>;
  class?: string;
  children: ComponentChildren;
}

/** A button that changes something on the server. */
export function ActionButton({ action, ...props }: Props): VNode {
  const onClick = (event: MouseEvent): void => {
    const isSecondClick = event.detail > 1;
    if (isSecondClick) event.preventDefault();
    else if (action) perform(action);
  };
  return <button {...props} type={action ? "button" : "submit"} aria-disabled={isPaused.value} onClick={onClick} />;
}
