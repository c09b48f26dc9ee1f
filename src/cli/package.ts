export { packageJson as manifest, packageRoot } from "../sources/own-package.ts";
