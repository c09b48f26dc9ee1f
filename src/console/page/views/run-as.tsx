import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { parseExact, stringifyExact } from "../../../core/numerals.ts";
import type { Overview, Persona, Values } from "../../protocol.ts";
import { act } from "../connection.ts";
import { toChoice } from "../form/controls.ts";
import { readJson } from "../form/fields.ts";
import { JsonInput, Select } from "../form/inputs.tsx";
import { persona } from "../state.ts";

const userChoices = [toChoice(null, "No user"), toChoice("other", "Another user")];
const searchChoices = [toChoice(true, "On"), toChoice(false, "Off")];

/** The popover's inputs. Each choice is JSON, or undefined for what the server would choose. */
type Entered = Record<"profiles" | "user" | "search" | "userJson", string | undefined>;

/** Chooses the profile and the user that the console lists and calls as. */
export function RunAs({ profiles, activeProfiles, user }: Overview): VNode {
  const [entered, setEntered] = useState(() => toEntered(persona.value));
  const bind = (id: keyof Entered) => ({
    id,
    value: entered[id],
    onChange: (value: string | undefined) => setEntered({ ...entered, [id]: value }),
  });
  const apply = (event: Event): void => {
    const form = event.currentTarget as HTMLFormElement;
    const as = toPersona(entered);
    event.preventDefault();
    void act("overview", { as }).then((accepted) => {
      if (!accepted) return;
      persona.value = as;
      form.hidePopover();
    });
  };
  const names = new Set([...profiles, ...(persona.value.profiles ?? [])]);
  const profileChoices = [toChoice([], "Everything"), ...[...names].map((name) => toChoice([name], name))];
  const profileInWords = (name: string | null): string =>
    name === null ? "no profile" : profiles.includes(name) ? name : `${name} (no such profile)`;
  const profile = activeProfiles.map(profileInWords).join(" and ") || (names.size > 0 && "everything");
  const search = persona.value.search !== undefined && `search ${persona.value.search ? "on" : "off"}`;
  return (
    <div class="persona">
      <button popovertarget="persona">
        <span class="muted">Run as</span> {[user ?? "local", profile, search].filter(Boolean).join(" · ")}
      </button>
      <form id="persona" popover="auto" onSubmit={apply} onBeforeToggle={() => setEntered(toEntered(persona.value))}>
        <label for="profiles">Profile</label>
        <Select {...bind("profiles")} placeholder="The server’s choice" choices={profileChoices} />
        <label for="user">User</label>
        <Select {...bind("user")} placeholder="The app’s localUser" choices={userChoices} />
        {entered.user === '"other"' && <JsonInput {...bind("userJson")} label="The user as JSON" isObject />}
        <label for="search">Tool search</label>
        <Select {...bind("search")} placeholder="The server’s choice" choices={searchChoices} />
        <button class="primary">Apply</button>
      </form>
    </div>
  );
}

function toEntered({ profiles, user, search }: Persona): Entered {
  const write = (value: unknown): string | undefined => (value === undefined ? undefined : stringifyExact(value));
  return {
    profiles: write(profiles),
    user: write(user && "other"),
    search: write(search),
    userJson: stringifyExact(user ?? { id: "ada" }, 2),
  };
}

function toPersona({ profiles, user, search, userJson = "" }: Entered): Persona {
  const read = (json: string | undefined): unknown => json && parseExact(json);
  return {
    profiles: read(profiles) as string[] | undefined,
    user: (read(user) && (readJson(userJson).value ?? {})) as Values | null | undefined,
    search: read(search) as boolean | undefined,
  };
}
