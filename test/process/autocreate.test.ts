import { autocreateTests } from "../support/autocreate.ts";

autocreateTests("zabra");
