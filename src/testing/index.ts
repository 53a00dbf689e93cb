/// <reference types="node" preserve="true" />

export { type Ensemble, type EnsembleOptions, type Server, startEnsemble } from "./ensemble.ts";
export type { ClientProxy } from "./proxy.ts";
