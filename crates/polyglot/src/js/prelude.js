// Loaded before anything else by a test file on trial. It is valid both as a module and as a script.

// Tells the watcher what is about to run. No process has such an id, so the call always fails.
globalThis.__testcraftMark = (id) => {
  try {
    process.kill(id, 0);
  } catch (error) {}
};

if (__HOURS_LATER__) {
  const now = Date.now;
  const later = () => now() + __HOURS_LATER__ * 3600000;
  globalThis.Date = new Proxy(Date, {
    construct: (real, given, kind) => Reflect.construct(real, given.length ? given : [later()], kind),
    apply: (real) => new real(later()).toString(),
  });
  Date.now = later;
}

globalThis.__testcraftMarks = { runner: __RUNNER__, import: __IMPORT__, test: __TEST__, step: __STEP__ };
globalThis.__testcraftMark(__IMPORT__);
