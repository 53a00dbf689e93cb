import { Option } from "commander";
import { Authority, CERTIFICATE_DAYS } from "../../node/issuing/authority.ts";
import { wholeNumberFrom } from "../common/whole-number.ts";

export interface IssuingOptions {
  readonly authority?: string;
  readonly days: number;
}

export function daysOption(): Option {
  return new Option("--days <count>", "how long the certificates last")
    .argParser(wholeNumberFrom(1))
    .default(CERTIFICATE_DAYS);
}

export function authorityOption(): Option {
  const text = "your own authority's key and certificate (PEM, PKCS12 or JKS; ZABRA_AUTHORITY_PASSWORD opens it)";
  return new Option("--authority <file>", text);
}

export function ownAuthority({ authority }: IssuingOptions): Authority | undefined {
  if (authority === undefined) return undefined;
  return Authority.read(authority, process.env.ZABRA_AUTHORITY_PASSWORD).withoutPredecessor();
}
