import { defineApp } from "toolwright";

const given = [...new URLSearchParams(process.env.LIMITS)];

export default defineApp({
  limits: Object.fromEntries(given.map(([name, value]) => [name, Number(value)])),
  // The control of the scenarios that look for a leak.
  use: process.env.LEAK ? (call, next) => (leaked.push([call, Array.from({ length: 64 })]), next()) : [],
});

const leaked: unknown[] = [];
