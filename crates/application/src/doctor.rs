//! `doctor`: what `generate` would find here, without writing anything.

use testcraft_domain::{Confinement, Environment, Module, ModuleError, Outcome, RepoPath};

use crate::survey::ProjectIndex;
use crate::{Error, Ports, Selection, bench};

pub struct Diagnosis {
    pub confinement: Confinement,
    pub projects: Vec<ProjectDiagnosis>,
    /// Modules that are refused before anything runs.
    pub refused: Vec<(Module, ModuleError)>,
}

pub struct ProjectDiagnosis {
    pub folder: RepoPath,
    pub environment: Environment,
    pub modules: Vec<Module>,
    pub test_folder: RepoPath,
    /// The `conftest.py` that would be added.
    pub bootstrap: Option<RepoPath>,
    pub passing: usize,
    pub failing: Vec<String>,
    pub obstacle: Option<ModuleError>,
}

pub fn diagnose(ports: &Ports, selection: &Selection) -> Result<Diagnosis, Error> {
    let survey = ProjectIndex::take(ports)?;
    survey.expect_python("doctor", &selection.paths())?;
    let subjects = survey.subjects(ports, selection)?;
    let projects = bench::prepare_all(ports, &survey, &subjects, selection, None)?.into_values().map(|bench| {
        let usable = subjects.iter().filter(|subject| subject.outline.is_ok());
        let modules = usable.map(|subject| &subject.module).filter(|module| module.member == bench.member);
        ProjectDiagnosis {
            modules: modules.cloned().collect(),
            passing: bench.baseline.with_outcome(Outcome::Passed).count(),
            failing: bench.already_failing(),
            bootstrap: bench.bootstrap.map(|file| file.path),
            folder: bench.member,
            environment: bench.environment,
            test_folder: bench.test_folder,
            obstacle: bench.obstacle,
        }
    });
    let refused = subjects.iter().filter_map(|s| Some((s.module.clone(), s.outline.clone().err()?))).collect();
    Ok(Diagnosis { confinement: ports.runner.confinement(), projects: projects.collect(), refused })
}
