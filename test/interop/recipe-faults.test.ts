import { testRecipesUnderFaults } from "../support/recipe-faults.ts";

testRecipesUnderFaults("apache");
