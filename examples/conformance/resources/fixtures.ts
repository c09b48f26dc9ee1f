import { image, resource } from "toolwright";
import { png } from "../media.ts";

export const text = resource({
  uri: "test://static-text",
  description: "Some text",
  mimeType: "text/plain",
  execute: () => "The same text every time.",
});

export const binary = resource({
  uri: "test://static-binary",
  description: "A picture",
  mimeType: "image/png",
  execute: () => image(png, "image/png"),
});

export const watched = resource({
  uri: "test://watched-resource",
  description: "A resource to subscribe to",
  execute: () => "Watch this.",
});

export const record = resource({
  uri: "test://template/{id}/data",
  description: "A record, by its id",
  mimeType: "application/json",
  execute: ({ id }) => ({ id }),
});
