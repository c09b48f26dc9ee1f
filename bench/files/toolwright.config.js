import { defineApp } from "toolwright";

export default defineApp({ limits: { fileBytes: "1GB", userFileBytes: "4GB" } });
