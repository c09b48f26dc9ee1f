import { tool } from "toolwright";

export default tool({ description: "The peak resident memory, in KiB", execute: () => process.resourceUsage().maxRSS });
