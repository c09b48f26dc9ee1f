import { gramps, type GrampsOptions } from "../../gramps/index.ts";
import { packageJson } from "../../sources/paths.ts";
import type { Flag } from "../server-spec.ts";
import { NO_FILES, type BundlePlan, type Setting } from "./plan.ts";

const settings: readonly Setting[] = [
  {
    variable: "GRAMPS_API_URL",
    type: "string",
    title: "Address of Gramps Web",
    description: "The address at which you open your tree in a browser, such as https://tree.example.org",
    required: true,
  },
  {
    variable: "GRAMPS_USERNAME",
    type: "string",
    title: "User name",
    description: "A user of that site. To make changes, it needs the role of editor.",
    required: true,
  },
  {
    variable: "GRAMPS_PASSWORD",
    type: "string",
    title: "Password",
    description: "That user's password.",
    required: true,
    sensitive: true,
  },
  {
    variable: "GRAMPS_READ_ONLY",
    type: "boolean",
    title: "Read only",
    description: "The assistant can look at your tree, but cannot change it.",
  },
  {
    variable: "GRAMPS_PRIVACY",
    type: "string",
    title: "Privacy",
    description:
      "Leave this empty to hide what is marked private, and all but the names and relatives of living people. " +
      "Type show-living to show living people in full, or show-all to hide nothing.",
  },
  {
    variable: "GRAMPS_DATE_ORDER",
    type: "string",
    title: "Order of dates",
    description: "DMY if 3/4/1850 means 3 April, or MDY if it means 4 March. You can leave this empty.",
  },
  {
    variable: "GRAMPS_MEDIA_UPLOAD_DIR",
    type: "directory",
    title: "Folder of scans and photos",
    description:
      "The assistant can add files from this folder to your tree, and from no other. You can leave this empty.",
  },
];

export function planGramps(flags: readonly Flag[], profile: string | undefined, asked: readonly Setting[]): BundlePlan {
  const { tools } = gramps({ env: {}, profile: profile as GrampsOptions["profile"] });
  return {
    ...NO_FILES,
    about: {
      name: "gramps",
      title: "Gramps Web",
      version: packageJson.version,
      description: "Search, explore and edit your family tree on Gramps Web.",
      author: "Toolwright",
      license: packageJson["license"] as string,
    },
    tools: tools.map(({ name, description }) => ({ name: name!, description })),
    settings: [...settings, ...asked.filter(({ variable }) => !settings.some((own) => own.variable === variable))],
    start: { words: ["gramps", ...(flags.flat() as string[])] },
  };
}
