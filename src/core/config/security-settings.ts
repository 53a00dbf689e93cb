export type StoreType = "JKS" | "PEM" | "PKCS12";

/** A key store or trust store. Paths are absolute, and no file has been read yet. */
export interface StoreSettings {
  /** The start of its keys, such as `ssl.quorum.keyStore`, for messages. */
  readonly key: string;
  readonly path: string;
  /** As configured, or else by the file's extension. */
  readonly type: StoreType;
  readonly password: string;
  /** A file that holds the password. It wins over `password`. */
  readonly passwordPath: string | undefined;
}

/** `ssl.*` for clients, or `ssl.quorum.*` between servers. */
export interface TlsSettings {
  readonly keyStore: StoreSettings | undefined;
  readonly trustStore: StoreSettings | undefined;
  /** Never empty, and lowest first. */
  readonly protocols: readonly ("TLSv1.2" | "TLSv1.3")[];
  /** Java's (IANA) names; undefined leaves the choice to Node. */
  readonly cipherSuites: readonly string[] | undefined;
  readonly clientAuth: "none" | "want" | "need";
  /** The dialling side checks the name in the listening side's certificate. */
  readonly verifyServerHostname: boolean;
  /** The listening side checks the dialling side's. Already false if `hostnameVerification` is off. */
  readonly verifyClientHostname: boolean;
  readonly allowReverseDnsLookup: boolean;
  readonly handshakeDetectionTimeoutMs: number;
  /** The plain port takes TLS too: `client.portUnification`, or `portUnification` between servers. */
  readonly portUnification: boolean;
  /** `client.certReload`, or `sslQuorumReloadCertFiles`. */
  readonly reload: boolean;
}
