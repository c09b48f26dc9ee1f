import { defineApp } from "toolwright";

export default defineApp({ name: "parcels", version: "1.0.0" });
