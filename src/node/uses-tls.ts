import type { Config } from "../core/config/config.ts";

/** Kept apart from tls/, which a server without TLS never loads. */
export function usesTls(config: Config): boolean {
  return usesClientTls(config) || usesQuorumTls(config);
}

export function usesClientTls(config: Config): boolean {
  return config.secureClientAddress !== undefined || config.security.clientTls.portUnification;
}

export function usesQuorumTls({ membership, security }: Config): boolean {
  return membership !== undefined && (security.sslQuorum || security.quorumTls.portUnification);
}
