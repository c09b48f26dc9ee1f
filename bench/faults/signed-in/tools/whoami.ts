import { tool } from "toolwright";

export default tool({ description: "Name the user", execute: (_, { user }) => user!.id });
