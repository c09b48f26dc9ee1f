// An ActionMCP tool in Toolwright's form. docs/from-actionmcp.md has the Ruby class. The loans are invented.
import { tool, ToolError, z } from "toolwright";

const loans = new Map([[7, "Emma"]]);

export default tool({
  description: "Cancel a library loan",
  args: { loan: z.int().positive().describe("The loan's number") },
  destructive: true,
  consent: true,
  execute({ loan }) {
    const book = loans.get(loan);
    if (!loans.delete(loan)) throw new ToolError(`There is no loan ${loan}.`);
    return `${book} is back on the shelf.`;
  },
});
