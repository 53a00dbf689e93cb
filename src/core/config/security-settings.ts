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

/** `quorum.auth.*`. A server that requires SASL also requires it as a learner, and either implies `enabled`. */
export interface QuorumSaslSettings {
  readonly enabled: boolean;
  readonly learnerRequired: boolean;
  readonly serverRequired: boolean;
  /** Names of sections in the JAAS file. */
  readonly learnerContext: string;
  readonly serverContext: string;
}

/** These matter only if a section of the JAAS file asks for Kerberos. */
export interface KerberosSettings {
  /** `-Djava.security.krb5.conf`, as an absolute path. */
  readonly configFile: string | undefined;
  /** A flag that is set, and that gives Java the realm or the KDC in place of krb5.conf. */
  readonly javaOnlyFlag: string | undefined;
  /** `security.auth_to_local`. */
  readonly nameRules: string;
  /** `kerberos.removeHostFromPrincipal` and `kerberos.removeRealmFromPrincipal`. */
  readonly removeHost: boolean;
  readonly removeRealm: boolean;
  /** `quorum.auth.kerberos.servicePrincipal`. */
  readonly peerPrincipal: string;
  /** `kerberos.canonicalizeHostNames`. */
  readonly canonicalizeHosts: boolean;
}

/** `metricsProvider.httpsPort` and `metricsProvider.ssl.*`, as ZooKeeper 3.10 names them. */
export interface MetricsTlsSettings {
  readonly port: number;
  readonly tls: TlsSettings;
  /** `metricsProvider.httpPort` is set too. */
  readonly keepsPlainPort: boolean;
}

export interface SecuritySettings {
  readonly clientTls: TlsSettings;
  readonly quorumTls: TlsSettings;
  /** Set if the admin port takes HTTPS, for which it has the stores of `ssl.quorum.*`. */
  readonly adminTls: TlsSettings | undefined;
  readonly metricsTls: MetricsTlsSettings | undefined;
  /** Peers are dialled over TLS, and must use it unless `quorumTls.portUnification` is on. */
  readonly sslQuorum: boolean;
  /** `-Djava.security.auth.login.config`, as an absolute path. */
  readonly jaasFile: string | undefined;
  /** The JAAS section with the clients' passwords: `sasl.serverconfig`. */
  readonly saslServerContext: string;
  /** `superUser` and every `superUser.*`. */
  readonly saslSuperUsers: readonly string[];
  /** `letAnySaslUserDoX`: an ACL entry for this `sasl` id lets in everyone who has logged in with SASL. */
  readonly anySaslUser: string | undefined;
  /** The SASL password of the user `super`. */
  readonly saslSuperPassword: string | undefined;
  readonly allowSaslFailedClients: boolean;
  readonly quorumSasl: QuorumSaslSettings;
  readonly kerberos: KerberosSettings;
  /** The schemes in force: `ip`, `digest` unless turned off, `x509` with client TLS, and those of `authProvider.*`. */
  readonly schemes: ReadonlySet<string>;
  /** A client needs an identity in one of these: `enforce.auth.*` or `sessionRequireClientSASLAuth`. Empty admits all. */
  readonly requiredSchemes: readonly string[];
  /** For the `digest` scheme, as node:crypto names it. */
  readonly digestAlgorithm: string;
  readonly x509SuperUser: string | undefined;
  /** `ensembleAuthName`: what a client may claim in the `ensemble` scheme. */
  readonly ensembleNames: readonly string[];
}
