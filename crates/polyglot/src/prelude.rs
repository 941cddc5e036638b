//! The script that a JS/TS test file on trial loads first, so that all of its imports are watched and see another date.

use testcraft_domain::{Machine, Mark};
use tree_sitter::Node;

use crate::syntax::{Dialect, Parsed};

/// The script's name, beside the test file.
pub const JS_PRELUDE: &str = "testcraft-prelude.js";

/// The script's text. With a `machine`, it moves the clock to that machine's date.
pub fn js_prelude(machine: Option<&Machine>) -> String {
    let holes = [
        ("__HOURS_LATER__", machine.map_or(0, |machine| machine.hours_later)),
        ("__RUNNER__", Mark::Runner.process_id()),
        ("__IMPORT__", Mark::Import(Mark::FILE).process_id()),
        ("__TEST__", Mark::Test(Mark::FILE).process_id()),
        ("__STEP__", Mark::STEP),
    ];
    let script = include_str!("js/prelude.js").to_owned();
    holes.iter().fold(script, |text, (hole, number)| text.replace(hole, &number.to_string()))
}

/// The file with the script as its first import, and with each line where it was.
pub fn with_prelude(dialect: Dialect, file: &str) -> String {
    let parsed = Parsed::new(dialect, file);
    let statements = parsed.top_level();
    let is_module = dialect != Dialect::JavaScript || crate::js::has_module_syntax(&parsed);
    let loading =
        if is_module { format!("import \"./{JS_PRELUDE}\"; ") } else { format!("require(\"./{JS_PRELUDE}\"); ") };
    // A comment at the top may choose the environment.
    let is_preamble = |statement: &&Node| {
        statement.kind() == "comment"
            || parsed.of(**statement).contains("use strict") && statement.byte_range().len() < 16
    };
    let at = statements.iter().find(|statement| !is_preamble(statement)).map_or(file.len(), Node::start_byte);
    [&file[..at], &loading, &file[at..]].concat()
}
