import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Overview, Persona, Values } from "../../protocol.ts";
import { JsonInput, Select } from "../parts/inputs.tsx";
import { act } from "../server.ts";
import { persona } from "../state.ts";

/** Chooses the profile and the user that the console lists and calls as. */
export function RunAs({ profiles, user }: Overview): VNode {
  const [draft, setDraft] = useState<Persona>({});
  const chosen = persona.value.profiles;
  const profileChoices = [
    { value: [], label: "Everything" },
    ...profiles.map((name) => ({ value: [name], label: name })),
  ];
  const userChoices = [
    { value: "anonymous", label: "No user" },
    { value: "other", label: "Another user" },
  ];
  const apply = (event: Event): void => {
    const form = event.currentTarget as HTMLFormElement;
    event.preventDefault();
    void act("overview", { as: draft }).then((accepted) => {
      if (!accepted) return;
      persona.value = draft;
      form.hidePopover();
    });
  };
  return (
    <div class="persona">
      <button popovertarget="persona">
        <span class="muted">Run as</span>{" "}
        {[user ?? "local", chosen ? (chosen[0] ?? "everything") : []].flat().join(" · ")}
      </button>
      <form id="persona" popover="auto" onSubmit={apply}>
        <label for="profile">Profile</label>
        <Select
          id="profile"
          placeholder="The server’s choice"
          choices={profileChoices}
          value={draft.profiles}
          onChange={(next) => setDraft({ ...draft, profiles: next as string[] | undefined })}
        />
        <label for="user">User</label>
        <Select
          id="user"
          placeholder="The app’s localUser"
          choices={userChoices}
          value={draft.user === null ? "anonymous" : draft.user && "other"}
          onChange={(next) => setDraft({ ...draft, user: next === "other" ? { id: "ada" } : next ? null : undefined })}
        />
        {draft.user && (
          <JsonInput
            label="The user as JSON"
            value={draft.user}
            onChange={(next) => setDraft({ ...draft, user: next as Values })}
            isObject
          />
        )}
        <button class="primary">Apply</button>
      </form>
    </div>
  );
}
