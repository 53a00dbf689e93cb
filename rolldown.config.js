import { readdirSync, readFileSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { defineConfig } from "rolldown";

const read = (file) => readFileSync(file, "utf8");

const forNode = {
  platform: "node",
  external: (id, importer) => importer !== undefined && !id.startsWith(".") && !isAbsolute(id),
  preserveEntrySignatures: "allow-extension",
};

/** One wide character makes Node keep and scan the whole file at two bytes a character. */
const asciiOnly = {
  name: "ascii-only",
  generateBundle(_, chunks) {
    const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
    for (const chunk of Object.values(chunks)) chunk.code &&= chunk.code.replace(/[\x80-\uffff]/g, escaped);
  },
};

/** Marks the output as CommonJS. A module still finds other files from the place where it was compiled. */
const asCommonJs = {
  name: "as-commonjs",
  transform: (code, file) =>
    code.replaceAll(
      "import.meta.url",
      `require("node:url").pathToFileURL(DIST_DIRECTORY + "/${relative("dist", file)}")`,
    ),
  renderChunk: (code, { fileName }, { dir }) =>
    code.replaceAll("DIST_DIRECTORY", `__dirname + "/${relative(dirname(join(dir, fileName)), "dist")}"`),
  generateBundle() {
    this.emitFile({ type: "asset", fileName: "package.json", source: '{ "type": "commonjs" }\n' });
  },
};

/** Joins the compiled modules of `zabra server` into one file. Loading them one by one was most of a start. */
const server = {
  ...forNode,
  input: "dist/cli/server.js",
  output: { dir: "dist/cli", entryFileNames: "server.mjs", chunkFileNames: "server-[name].mjs", comments: false },
  plugins: [
    {
      // A module finds other files from the place where it was compiled.
      name: "keep-module-urls",
      transform: (code, file) =>
        code.replaceAll("import.meta.url", `new URL("${relative("dist/cli", file)}", import.meta.url)`),
    },
    asciiOnly,
  ],
};

/**
 * Does the same for the other commands, which share their files. They become CommonJS, because an `import` of one of
 * Node's own modules loads every part of it, even those that a command never uses.
 */
const commands = {
  ...forNode,
  input: ["main", "image", "zk-cli", "zk-data", "zk-server"].map((name) => `dist/cli/${name}.js`),
  output: { dir: "dist/cli", format: "cjs", chunkFileNames: "chunks/[name].js", comments: false },
  plugins: [
    {
      name: "leave-out-server",
      resolveId: (id, importer) =>
        id === "./server.js" && importer.endsWith("main.js") ? { id: "./server.mjs", external: "absolute" } : null,
    },
    asCommonJs,
    asciiOnly,
  ],
};

/** The dashboard's four files. Preact is inside its script, so an installed Zabra does not depend on it. */
const dashboard = {
  input: "src/dashboard/app.tsx",
  platform: "browser",
  tsconfig: "src/dashboard/tsconfig.json",
  output: {
    dir: "dist/dashboard",
    cleanDir: true,
    banner: `/*! This file includes Preact.\n\n${read("node_modules/preact/LICENSE")}*/`,
  },
  plugins: [
    {
      name: "static-files",
      generateBundle() {
        const emit = (fileName, source) => this.emitFile({ type: "asset", fileName, source });
        const sheets = readdirSync("src/dashboard/styles").filter((name) => name.endsWith(".css"));
        emit("style.css", sheets.map((name) => read(`src/dashboard/styles/${name}`)).join("\n"));
        for (const name of ["index.html", "icon.svg"]) emit(name, read(`src/dashboard/${name}`));
      },
    },
  ],
};

/**
 * The library as CommonJS, for tools with a loader of their own, such as Jest, and its types for TypeScript's CommonJS
 * modes. Node itself can `require` the ES modules, so a process never holds two copies of a class.
 */
const commonJs = {
  ...forNode,
  input: Object.fromEntries(
    ["client", "client/recipes", "testing"].map((folder) => [`${folder}/index`, `dist/${folder}/index.js`]),
  ),
  output: { dir: "dist/cjs", cleanDir: true, format: "cjs", dynamicImportInCjs: false },
  plugins: [
    asCommonJs,
    {
      name: "types",
      generateBundle() {
        const emit = (fileName, source) => this.emitFile({ type: "asset", fileName, source });
        for (const name of readdirSync("dist", { recursive: true })) {
          if (/^(base|protocol|client|testing|node.ports)\b.*\.d\.ts$/.test(name)) emit(name, read(`dist/${name}`));
        }
      },
    },
  ],
};

export default defineConfig([server, commands, dashboard, commonJs]);
