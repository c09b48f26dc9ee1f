import { gramps, type GrampsOptions } from "../../gramps/index.ts";
import { packageJson } from "../../sources/paths.ts";
import { withAbsolutePath, type Flag } from "../server-spec.ts";
import { UsageError } from "../terminal.ts";
import { NO_FILES, type BundlePlan, type Setting } from "./plan.ts";

const privacy: Setting = {
  variable: "GRAMPS_PRIVACY",
  type: "string",
  title: "Privacy",
  description:
    "Leave this empty to hide what is marked private, and all but the names and relatives of living people. " +
    "Type show-living to show living people in full, or show-all to hide nothing.",
};

const serverSettings: readonly Setting[] = [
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
  privacy,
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

function fileSettings(defaultTree: string | undefined): Setting[] {
  return [
    {
      variable: "GRAMPS_FILE",
      type: "string",
      title: "Family tree",
      description: "The name of your tree as Gramps lists it, or the full path of a .gramps or .gpkg file.",
      required: true,
      default: defaultTree,
    },
    {
      variable: "GRAMPS_MEDIA_DIR",
      type: "directory",
      title: "Folder of scans and photos",
      description:
        "The assistant can look at your tree's files in this folder, and in no other. You can leave this empty.",
    },
    privacy,
  ];
}

/** Each kind of bundle has its own name, so that they can be installed side by side. */
const descriptions = {
  server: {
    name: "gramps",
    title: "Gramps Web",
    description: "Search, explore and edit your family tree on Gramps Web.",
  },
  file: {
    name: "gramps-desktop",
    title: "Gramps",
    description: "Search and explore the family tree on your computer, without changing it.",
  },
  demo: { name: "gramps-demo", title: "Gramps demo", description: "Search and explore a small invented family." },
};

export function planGramps(flags: readonly Flag[], profile: string | undefined, asked: readonly Setting[]): BundlePlan {
  const tree = flags.find(([name]) => name === "--file");
  const isDemo = flags.some(([name]) => name === "--demo");
  if (tree && isDemo) throw new UsageError("Give either --tree or --demo.");
  const kind = isDemo ? "demo" : tree ? "file" : "server";
  const settings = { server: serverSettings, file: fileSettings(tree && withAbsolutePath(tree)[1]), demo: [privacy] }[
    kind
  ];
  // A file has the same tools as the demo.
  const { tools } = gramps({ env: {}, demo: kind !== "server", profile: profile as GrampsOptions["profile"] });
  return {
    ...NO_FILES,
    about: {
      ...descriptions[kind],
      version: packageJson.version,
      author: "Toolwright",
      license: packageJson["license"] as string,
    },
    tools: tools.map(({ name, description }) => ({ name: name!, description })),
    settings: [...settings, ...asked.filter(({ variable }) => !settings.some((own) => own.variable === variable))],
    start: { words: ["gramps", ...(flags.filter((flag) => flag !== tree).flat() as string[])] },
  };
}
