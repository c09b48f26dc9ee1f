import { resource } from "toolwright";

export default resource({ uri: "notes://{+path}/{id}{?view}", complete: { id: ["1", "2"] }, execute: ({ id }) => id });
