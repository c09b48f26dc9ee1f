import { tool } from "toolwright";

export default tool({ readOnly: true, scopes: ["orders:read"], execute: (_, { user }) => JSON.stringify(user) });
