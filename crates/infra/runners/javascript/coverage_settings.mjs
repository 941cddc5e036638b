// A reporter for vitest that saves which files its coverage is to include, as vitest itself has worked that out.
import { writeFileSync } from "node:fs";

export default class CoverageSettings {
  onInit(vitest) {
    const { include, exclude } = vitest.config.coverage;
    writeFileSync(process.env.TESTCRAFT_QA_SETTINGS, JSON.stringify({ root: vitest.config.root, include, exclude }));
  }
}
