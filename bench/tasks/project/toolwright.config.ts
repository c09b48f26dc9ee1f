import { defineApp } from "toolwright";

export default defineApp({ name: "bench", limits: JSON.parse(process.env.LIMITS ?? "{}") });
