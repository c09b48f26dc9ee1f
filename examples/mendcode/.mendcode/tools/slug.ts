// A MendCode custom tool, as MendCode itself loads it. Toolwright supplies the import, so nothing has to be installed.
import { tool } from "@mendcode/plugin";

export default tool({
  description: "Turn a title into the last part of a URL",
  args: { title: tool.schema.string().describe("The page's title") },
  async execute({ title }, context) {
    context.metadata({ title: `Making a slug of ${title}` });
    return (title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join("-");
  },
});
