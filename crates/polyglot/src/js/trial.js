// Appended to a test file on trial, with each line's types left unchecked. It registers one test once for each mutant.
function __testcraftEach(runner, unit, mutants, register) {
  const state = (mutant) => ({ mutant, fuel: mutant ? 2000000 : 100000000, hits: new Set() });
  const say = (text) => process.stderr.write("\n@@testcraft " + text + "\n");
  // What a mutant makes the code try is no doing of the test.
  const mark = (mutant, marks) => marks && globalThis.__testcraftMark(mutant ? marks.runner : marks.test + (unit + 1) * marks.step);
  mutants.forEach((mutant) => runner.describe("@@" + unit + "/" + mutant + "@@", () => {
    runner.beforeEach(() => { globalThis.__testcraft = state(mutant); mark(mutant, globalThis.__testcraftMarks); });
    runner.afterEach(() => { if (!mutant) say("unit " + unit + " " + Array.from(globalThis.__testcraft.hits).join(" ")); });
    runner.afterEach(() => { globalThis.__testcraft = globalThis.__testcraft && Object.assign(globalThis.__testcraft, { mutant: 0 }); });
    register();
  }));
}
