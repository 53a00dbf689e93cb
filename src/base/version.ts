/** Equal to the version in package.json. */
export const VERSION = "0.3.0";

/** The release of ZooKeeper whose behaviour we follow. */
export const ZOOKEEPER_VERSION = "3.9.5";
