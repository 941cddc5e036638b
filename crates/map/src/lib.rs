//! Maps how a project's parts connect, and checks that a plan keeps them so. It reads syntax trees in memory, so it
//! runs none of the project's code, and a simulated plan is mapped just as the files on disk are.

mod check;
mod codebase;
mod data;
mod events;
mod http;
mod imports;
mod program;
mod react;
mod syntax;
mod values;

pub mod model;

pub use check::{Disk, check};
pub use codebase::{Codebase, Dialect, File, Reader};
pub use syntax::{Builder, DEEPEST, Kind, Mark, Tree};
use testcraft_domain::RepoPath;

use self::program::Program;
use self::values::Lookup;
use crate::model::ProjectMap;

pub fn map(codebase: &Codebase) -> ProjectMap {
    map_of(&Program::new(codebase))
}

/// Whether the file exports the name; none if that cannot be seen.
pub fn exports(codebase: &Codebase, path: &RepoPath, name: &str) -> Option<bool> {
    let Some(file) = codebase.files.get(path) else { return Some(false) };
    match Program::new(codebase).export(file, name) {
        Lookup::Found(_) => Some(true),
        Lookup::Absent => Some(false),
        Lookup::Unseen => None,
    }
}

fn map_of(program: &Program) -> ProjectMap {
    let mut map = ProjectMap::default();
    imports::add(program, &mut map);
    http::add(program, &mut map);
    data::add(program, &mut map);
    events::add(program, &mut map);
    react::add(program, &mut map);
    map.unknowns = Vec::from_iter(program.unknowns.take());
    map
}
