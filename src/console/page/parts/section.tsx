import type { ComponentChildren, VNode } from "preact";

interface Props {
  title: string;
  children?: ComponentChildren;
}

export function Part({ title, aside, children }: Props & { aside?: ComponentChildren }): VNode {
  return (
    <section class="part" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Props): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}
