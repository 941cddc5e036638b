//! `review`, driven through a real pseudo-terminal.

mod flows;
mod screen;
mod single_tests;
pub(crate) mod terminal;

use crate::project::Project;

/// The user's editor is `sed`, with whatever `will_edit` has last asked of it.
fn with_editor(project: Project) -> Project {
    let script = project.outside("editor").join("edit.sed");
    project.with("EDITOR", format!("sed -i -f '{}'", script.display()))
}

fn will_edit(project: &Project, script: &str) {
    project.write("../editor/edit.sed", script);
}
