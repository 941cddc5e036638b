// Appended to the test that runs the engine's cases, each also under the mutants that it reaches.

async function __testcraftExplore(entries, spelled, round) {
  const FUEL = 20000;
  const DEEPEST = 6;
  const ACCIDENTS = ["TypeError", "RangeError", "ReferenceError"];
  // Signs that a guessed type was the wrong one.
  const NONSENSE = /NaN|undefined|\[object /;
  const UNSPELLABLE = {};

  function build(given, mocks, path) {
    if (given === null || typeof given !== "object") return given;
    if (Array.isArray(given)) return given.map((item, at) => build(item, mocks, `${path}[${at}]`));
    if (given.$spelled) return spelled[given.$spelled]();
    if (given.$fields) {
      const fields = given.$fields.map(([name, field]) => [name, build(field, mocks, `${path}.${name}`)]);
      return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
    }
    const calls = [];
    mocks.push({ path, calls });
    const answer = (...args) => {
      calls.push(args);
      if (given.$mock.length === 0) throw new Error("unavailable");
      return build(given.$mock[0], [], "");
    };
    return given.isAsync ? (...args) => new Promise((resolve) => resolve(answer(...args))) : answer;
  }

  function spell(value, depth) {
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    const all = (items) => Array.from(items, (item) => spell(item, depth + 1)).join(", ");
    if (depth > DEEPEST || Object.is(value, -0) || (kind !== "String" && value && value.length > 200)) throw UNSPELLABLE;
    if (kind === "Undefined" || kind === "Null" || kind === "Boolean") return String(value);
    if (kind === "Number" && !Number.isNaN(value)) return String(value);
    if (kind === "String" && !NONSENSE.test(value)) return JSON.stringify(value);
    // What a regular expression has matched has more than its items.
    if (kind === "Array" && Object.keys(value).length <= value.length) return `[${all(value)}]`;
    if (kind === "Set" || kind === "Map") return `new ${kind}([${all(value)}])`;
    if (kind === "Date" && !Number.isNaN(value.getTime())) return `new Date("${value.toISOString()}")`;
    if (kind !== "Object") throw UNSPELLABLE;
    const fields = Object.entries(value).filter(([, field]) => field !== undefined);
    const key = (name) => (/^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name));
    if (fields.some(([name]) => NONSENSE.test(name))) throw UNSPELLABLE;
    return fields.length ? `{ ${fields.map(([name, field]) => `${key(name)}: ${spell(field, depth + 1)}`).join(", ")} }` : "{}";
  }

  async function call([isAsync, entry], given, mutant) {
    const state = { mutant, fuel: FUEL, hits: new Set() };
    const outcome = { ending: "returns", results: [], effects: [] };
    const mocks = given.map(() => []);
    const args = given.map((arg, at) => build(arg, mocks[at], ""));
    try {
      const before = args.map((arg, at) => (mocks[at].length ? "" : spell(arg, 0)));
      let result;
      globalThis.__testcraft = state;
      try {
        result = entry(args);
        // A promise that nobody waits for would end the process if it were rejected.
        if (!isAsync && result && result.then) result.then(null, () => {});
        if (isAsync) result = await result;
      } catch (error) {
        if (!error || typeof error.message !== "string") throw UNSPELLABLE;
        const isMeant = error === state.meant || !ACCIDENTS.includes(error.name);
        Object.assign(outcome, { ending: isMeant ? "throws" : "crashes", message: error.message, error: error.constructor.name });
        if (isMeant && /NaN|\[object /.test(error.message)) throw UNSPELLABLE;
      }
      if (outcome.ending === "returns") outcome.results.push(spell(result, 0));
      args.forEach((arg, param) => {
        for (const { path, calls } of mocks[param]) {
          outcome.effects.push({ param, path, calls: calls.map((call) => spell(call, 0).slice(1, -1)) });
        }
        if (!mocks[param].length && spell(arg, 0) !== before[param]) outcome.effects.push({ param, value: spell(arg, 0) });
      });
    } catch (error) {
      if (outcome.ending !== "crashes") outcome.ending = "unusable";
    }
    if (state.fuel < 0) outcome.ending = "unusable";
    return { outcome, state, text: JSON.stringify(outcome) };
  }

  // Whether an assertion of the one outcome fails on the other. An error that escapes a test is no assertion's doing.
  function wouldObject(original, other) {
    const differs = (part) => JSON.stringify(original[part]) !== JSON.stringify(other[part]);
    if (original.ending === "throws") return other.message === undefined || !other.message.includes(original.message) || differs("effects");
    // A call without a result is asserted not to throw.
    if (other.message !== undefined) return original.results[0] === "undefined";
    return differs("results") || differs("effects");
  }

  const say = (text) => new Promise((resolve) => process.stderr.write(text, resolve) && resolve());
  const hangs = {};
  let lines = "";
  for (const name of ["log", "info", "warn", "error", "debug"]) console[name] = () => {};
  for (const [number, [entry, given]] of round.cases.entries()) {
    const first = await call(entries[entry], given, 0);
    const found = { ...first.outcome, case: number, hits: [...first.state.hits].sort((a, b) => a - b), kills: [] };
    if ((await call(entries[entry], given, 0)).text !== first.text) found.ending = "unusable";
    for (const [mutant, probe] of found.ending === "returns" || found.ending === "throws" ? round.mutants : []) {
      if (!first.state.hits.has(probe) || hangs[mutant] >= 5) continue;
      const other = await call(entries[entry], given, mutant);
      const objects = wouldObject(first.outcome, other.outcome);
      if (other.state.fuel < 0) hangs[mutant] = (hangs[mutant] || 0) + 1;
      else if (objects || (found.ending === "returns" && other.outcome.message !== undefined)) found.kills.push(mutant);
      found.objects = found.objects || (objects && other.state.fuel >= 0);
    }
    lines += `@@testcraft case ${JSON.stringify(found)}\n`;
    // What is said before a function's turn is kept if that one ends the process.
    if (number + 1 === round.cases.length || round.cases[number + 1][0] !== entry) {
      await say(`\n${lines}`);
      lines = "";
    }
  }
  globalThis.__testcraft = undefined;
}
