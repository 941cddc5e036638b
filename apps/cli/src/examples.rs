//! The examples that end each `--help`. Three spaces separate a command from its explanation.

pub(crate) const ALL: &str = "Examples:
  testcraft generate                          tests for every module here
  testcraft generate src/shop/cart.py::Cart   for one class
  testcraft generate --model ollama:qwen3     then a model, for what the engine leaves
  testcraft gaps --changed                    what the tests miss of this branch's changes
  testcraft fix                               repairs for the failing tests, as a diff
  testcraft review                            accept, reject or edit what is pending
  testcraft qa --changed                      one verdict on this branch's changes
  testcraft undo                              take the last change back";

pub(crate) const GENERATE: &str = "Examples:
  testcraft generate src/shop                tests for one package
  testcraft generate --dry-run --budget 5s   a quick look, with nothing written
  testcraft generate --changed --pending     for this branch's changes, to review first
  testcraft generate --executions 20000      the same files on every machine
  testcraft generate --api                   requests to your HTTP API, in process";

pub(crate) const GAPS: &str = "Examples:
  testcraft gaps src/shop/cart.py             its uncovered lines and surviving mutants
  testcraft gaps --changed --explain          for this branch's changes, with an input for each survivor
  testcraft gaps src/shop --html gaps.html    the source with its gaps, for a browser";

pub(crate) const MCP: &str = "Examples:
  testcraft mcp   the command to give your agent; it speaks JSON-RPC on stdio";

pub(crate) const SCAFFOLD: &str = "Examples:
  testcraft scaffold src/shop/cart.py   a skipped test for each function";

pub(crate) const CONTEXT: &str = "Examples:
  testcraft context src/shop/cart.py::Cart   what a prompt about one class would hold";

pub(crate) const PLAN: &str = "Examples:
  testcraft plan src/shop/cart.py             the tests that its branches call for
  testcraft plan src/shop/cart.py --pending   the same, to edit in `testcraft review`";

pub(crate) const VERIFY: &str = "Examples:
  testcraft verify tests/test_cart.py   which of these tests can fail, and add something";

pub(crate) const FIX: &str = "Examples:
  testcraft fix                              print the repairs, and leave them pending
  testcraft fix tests/test_cart.py --apply   write those for one file
  testcraft fix --from-log ci.log --branch   commit those for a run of CI to a new branch";

pub(crate) const MANUAL_FIX: &str = "Examples:
  testcraft manual-fix --from-failure tests/test_cart.py::test_total
  testcraft manual-fix --from-failure src/shop/cart.py:61";

pub(crate) const QA: &str = "Examples:
  testcraft qa                                   every suite, and the whole coverage
  testcraft qa --changed origin/main             only the changed statements
  testcraft qa --no-tests --coverage lcov.info   a report that you have already";

pub(crate) const FEATURE: &str = "Examples:
  testcraft feature plan spec.yaml    print a plan
  testcraft feature check plan.yaml   whether its parts meet
  testcraft feature apply plan.yaml   all of it, or none of it";

pub(crate) const MAP: &str = "Examples:
  testcraft map             a summary
  testcraft map --mermaid   a diagram";

pub(crate) const REVIEW: &str = "Examples:
  testcraft review          a screen, from which flows can be started too
  testcraft review --json   what is pending, for a script";

pub(crate) const SESSIONS: &str = "Examples:
  testcraft sessions          all of them
  testcraft sessions show 3   the diff of one";

pub(crate) const UNDO: &str = "Examples:
  testcraft undo               the last change
  testcraft undo 3 --dry-run   what undoing session 3 would do";

pub(crate) const RESUME: &str = "Examples:
  testcraft resume 3 --yes   write session 3 without a question";

pub(crate) const COMPLETIONS: &str = "Examples:
  testcraft completions bash   save it as ~/.local/share/bash-completion/completions/testcraft
  testcraft completions zsh    save it as _testcraft in a folder of $fpath
  testcraft completions fish   save it as ~/.config/fish/completions/testcraft.fish";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::arguments::Arguments;

    #[test]
    fn every_example_is_a_real_command() {
        let command = Arguments::command();
        let helps = command.get_subcommands().chain([&command]).filter_map(|command| command.get_after_help());
        let text: String = helps.map(|help| format!("{help}\n")).collect();
        let examples: Vec<&str> =
            text.lines().filter_map(|line| line.strip_prefix("  ")?.split("   ").next()).collect();
        assert!(examples.len() > 30);
        for example in examples {
            assert!(Arguments::try_parse_from(example.split(' ')).is_ok(), "{example}");
        }
    }
}
