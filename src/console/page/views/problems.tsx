import type { VNode } from "preact";
import { keptNotes, type LoadReport } from "../../protocol.ts";

export function Problems({ load: { problems, needRestart } }: { load: LoadReport }): VNode {
  return (
    <div class="problems" role="alert">
      {problems.map(({ origin, message, lines, kept }) => (
        <section>
          <p>
            {origin && <strong>{origin}</strong>}
            <span>{message}</span>
            {kept && <span class="muted">{keptNotes[kept]}</span>}
          </p>
          {lines.length > 0 && (
            <pre class="code">
              {lines.map(({ number, text, isAt }) => (
                <div class={isAt ? "old" : undefined}>
                  <span class="key">{String(number).padStart(3)}</span> {" " + text}
                </div>
              ))}
            </pre>
          )}
        </section>
      ))}
      {needRestart.length > 0 && <p class="restart">Restart to apply the config’s {needRestart.join(" and ")}.</p>}
    </div>
  );
}
