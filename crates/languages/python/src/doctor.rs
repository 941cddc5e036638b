//! `doctor`: reports what `generate` would find here, without writing anything.

use std::collections::BTreeSet;

use testcraft_application::{Error, Selection};
use testcraft_domain::{Confinement, Environment, Module, ModuleError, Outcome, RepoPath};

use crate::project::Existing;
use crate::{PythonPorts, project, subjects};

/// What the sandbox can enforce here, and the state of each project.
pub struct Diagnosis {
    pub confinement: Confinement,
    pub projects: Vec<ProjectDiagnosis>,
    /// Modules that are refused before anything runs.
    pub refused: Vec<(Module, ModuleError)>,
}

/// The state of one Python project.
pub struct ProjectDiagnosis {
    pub folder: RepoPath,
    pub environment: Environment,
    pub modules: Vec<Module>,
    pub test_folder: RepoPath,
    /// All folders that new tests would go to, since each application may have its own.
    pub test_folders: BTreeSet<RepoPath>,
    /// The `conftest.py` or `__init__.py` that would be added.
    pub bootstrap: Option<RepoPath>,
    pub passing: usize,
    pub failing: Vec<String>,
    pub error: Option<ModuleError>,
}

pub fn diagnose(ports: &PythonPorts, selection: &Selection) -> Result<Diagnosis, Error> {
    let index = subjects::python_index(ports, "doctor", &selection.paths())?;
    let subjects = subjects::subjects(&index, ports, selection)?;
    let projects = project::prepare_all(ports, &index, &subjects, selection, Existing::whole_suite())?
        .into_values()
        .map(|project| {
            let usable = subjects.iter().filter(|subject| subject.outline.is_ok());
            let modules = usable.map(|subject| &subject.module).filter(|module| module.member == project.member);
            ProjectDiagnosis {
                test_folders: modules.clone().map(|module| project.folder_for(module).clone()).collect(),
                modules: modules.cloned().collect(),
                passing: project.baseline.with_outcome(Outcome::Passed).count(),
                failing: project.already_failing(),
                bootstrap: project.bootstrap.as_ref().map(|file| file.path.clone()),
                folder: project.member.clone(),
                environment: project.interpreter.clone(),
                test_folder: project.test_folder.clone(),
                error: project.error.clone(),
            }
        });
    let refused = subjects.iter().filter_map(|s| Some((s.module.clone(), s.outline.clone().err()?))).collect();
    Ok(Diagnosis { confinement: ports.confinement, projects: projects.collect(), refused })
}
