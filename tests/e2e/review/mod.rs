//! `review`, driven through a real pseudo-terminal.

mod flows;
mod screen;
mod single_tests;
pub(crate) mod terminal;

use crate::project::Project;

/// The user's editor is `sed`, with whatever `will_edit` has last asked of it.
pub(crate) fn with_editor(project: Project) -> Project {
    let script = project.outside("editor").join("edit.sed");
    project.with("EDITOR", format!("sed -i -f '{}'", script.display()))
}

pub(crate) fn will_edit(project: &Project, script: &str) {
    project.write("../editor/edit.sed", script);
}
