//! `review`, driven through a real pseudo-terminal. What each screen looks like is tested in the `tui` crate.

mod flows;
mod screen;
mod single_tests;
pub(crate) mod terminal;

use std::sync::LazyLock;

use crate::project::{Project, SIGN};
use crate::writes::{Snapshot, restored};

const SHAPES: &str = "def area(side: int) -> int:\n    return side * side\n\n\n\
    def check(side: int) -> None:\n    if side < 0:\n        raise ValueError('negative')\n\n\n\
    def edge(side: int) -> int:\n    return 4 * side\n";

/// A project in which the tests of `shapes` and `signs` are pending as session 1. They are generated only once.
fn with_pending_tests() -> Project {
    static PENDING: LazyLock<Snapshot> = LazyLock::new(|| {
        let project = Project::new(&[("src/shapes.py", SHAPES), ("src/signs.py", SIGN)]);
        let before = project.users_files();
        project.run(&["generate", "--pending", "--executions=200"]).exits(0).prints("testcraft review");
        assert_eq!(project.users_files(), before);
        project.tree()
    });
    with_editor(restored(&PENDING))
}

/// The user's editor is `sed`, with whatever `will_edit` has last asked of it.
pub(crate) fn with_editor(project: Project) -> Project {
    let script = project.outside("editor").join("edit.sed");
    project.with("EDITOR", format!("sed -i -f '{}'", script.display()))
}

pub(crate) fn will_edit(project: &Project, script: &str) {
    project.write("../editor/edit.sed", script);
}
