export * from "./ports/file-access.ts";
