//! Finds the names that a Python file uses as it loads, and binds nowhere.

use std::collections::HashSet;

use super::modules::undefined;
use super::problem::Problem;
use crate::codebase::File;
use crate::program::Program;
use crate::syntax::{Kind, Node};

/// Python's built-in names, without the errors and warnings, which are known by their endings.
const BUILT_IN: &str = "BaseException BaseExceptionGroup Ellipsis Exception ExceptionGroup GeneratorExit \
    KeyboardInterrupt NotImplemented StopAsyncIteration StopIteration SystemExit abs aiter all anext \
    any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile complex delattr \
    dict dir divmod enumerate eval exec exit filter float format frozenset getattr globals hasattr \
    hash help hex id input int isinstance issubclass iter len list locals map max memoryview min \
    next object oct open ord pow print property quit range repr reversed round set setattr slice \
    sorted staticmethod str sum super tuple type vars zip";

/// Looks in top-level calls, decorators, defaults and base classes.
pub(super) fn unbound<'a>(program: &Program<'a>, file: &'a File) -> Vec<Problem> {
    let bound: HashSet<&str> = file.all(Kind::Binding).map(Node::text).collect();
    let is_known = |name: &str| {
        bound.contains(name)
            || name.starts_with('_')
            || name.ends_with("Error")
            || name.ends_with("Warning")
            || BUILT_IN.split(' ').any(|built_in| built_in == name)
    };
    let runs_on_loading = |name: &Node| {
        let functions = name.around().filter(|outer| outer.is(Kind::Function)).count();
        let is_in_a_head = name.around().any(|outer| outer.is(Kind::Decorator) || outer.is(Kind::Parameter));
        let is_sheltered =
            name.around().any(|outer| matches!(outer.kind(), Kind::Try | Kind::Branch | Kind::Annotation));
        functions <= usize::from(is_in_a_head) && !is_sheltered
    };
    let is_used =
        |name: &Node| name.around().any(|outer| matches!(outer.kind(), Kind::Call | Kind::Decorator | Kind::Bases));
    let names = file.all(Kind::Name).filter(|name| !is_known(name.text()) && is_used(name) && runs_on_loading(name));
    names.filter_map(|name| undefined(program, name)).collect()
}
