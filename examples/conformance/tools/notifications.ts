import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "toolwright";

export const progress = tool({
  name: "test_tool_with_progress",
  description: "Report progress three times",
  async execute(_, { progress, signal }) {
    for (const percent of [0, 50, 100]) {
      progress({ percent });
      await sleep(50, undefined, { signal });
    }
    return "Finished.";
  },
});

export const logs = tool({
  name: "test_tool_with_logging",
  description: "Log three messages",
  async execute(_, { log, signal }) {
    for (const stage of ["Starting", "Working", "Finishing"]) {
      log.info(stage);
      await sleep(50, undefined, { signal });
    }
    return "Finished.";
  },
});

export const log = tool({
  name: "test_logging_tool",
  description: "Log one message",
  execute(_, { log }) {
    log.info("Only a client that asked for logs gets this.");
    return "Logged.";
  },
});

export const toolChange = tool({
  name: "test_trigger_tool_change",
  description: "Announce that the list of tools has changed",
  execute(_, { notify }) {
    notify.listChanged("tools");
    return "Announced.";
  },
});

export const promptChange = tool({
  name: "test_trigger_prompt_change",
  description: "Announce that the list of prompts has changed",
  execute(_, { notify }) {
    notify.listChanged("prompts");
    return "Announced.";
  },
});
