/** Joins the compiled modules of `zabra server` into one file. Loading them one by one was most of a start. */

import { isAbsolute, relative } from "node:path";
import { defineConfig } from "rolldown";

export default defineConfig({
  input: "dist/cli/server.js",
  platform: "node",
  external: (id, importer) => importer !== undefined && !id.startsWith(".") && !isAbsolute(id),
  preserveEntrySignatures: "allow-extension",
  output: { dir: "dist/cli", chunkFileNames: "server-[name].js" },
  plugins: [
    {
      // A module finds other files from the place where it was compiled.
      name: "keep-module-urls",
      transform: (code, file) =>
        code.replaceAll("import.meta.url", `new URL("${relative("dist/cli", file)}", import.meta.url)`),
    },
  ],
});
