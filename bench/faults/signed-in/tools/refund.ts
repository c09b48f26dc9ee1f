import { tool } from "toolwright";

export default tool({ description: "Ask for approval", consent: true, execute: () => "Refunded." });
