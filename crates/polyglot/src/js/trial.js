// Appended to a test file on trial, with each line's types left unchecked. It registers one test once for each fault.
function __testcraftEach(runner, unit, faults, register) {
  const state = (fault) => ({ fault, fuel: fault ? 2000000 : 100000000, hits: new Set() });
  const say = (text) => process.stderr.write("\n@@testcraft " + text + "\n");
  // What a fault makes the code try is no doing of the test.
  const mark = (fault, marks) => marks && globalThis.__testcraftMark(fault ? marks.runner : marks.test + (unit + 1) * marks.step);
  faults.forEach((fault) => runner.describe("@@" + unit + "/" + fault + "@@", () => {
    runner.beforeEach(() => { globalThis.__testcraft = state(fault); mark(fault, globalThis.__testcraftMarks); });
    runner.afterEach(() => { if (!fault) say("unit " + unit + " " + Array.from(globalThis.__testcraft.hits).join(" ")); });
    runner.afterEach(() => { globalThis.__testcraft = globalThis.__testcraft && Object.assign(globalThis.__testcraft, { fault: 0 }); });
    register();
  }));
}
