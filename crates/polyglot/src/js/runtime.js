// Appended to a rewritten module. A trial or the probe sets `globalThis.__testcraft`.

function __testcraftHit(probe) {
  const state = globalThis.__testcraft;
  if (!state) return;
  if (probe >= 0) state.hits.add(probe);
  if (--state.fuel < 0) throw new RangeError("testcraft: this does not end");
}

function __testcraftIs(mutant) {
  return Boolean(globalThis.__testcraft) && globalThis.__testcraft.mutant === mutant;
}

function __testcraftMeant(error) {
  if (globalThis.__testcraft) globalThis.__testcraft.meant = error;
  return error;
}

// TypeScript takes its result for `any`, so that no mutant makes a caller's types wrong.
function __testcraftAny(value) {
  return value;
}
