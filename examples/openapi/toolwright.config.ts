import { defineApp } from "toolwright";

// The API's key is read from OPENAPI_AUTH_KEY.
export default defineApp({
  name: "library",
  code: true,
  sources: [{ openapi: "./library.yaml", baseUrl: process.env.LIBRARY_URL }],
});
