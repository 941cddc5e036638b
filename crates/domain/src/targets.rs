//! Which files get tests when the user names none.

use crate::{Module, RepoPath};

/// Never the project's own logic, wherever they lie.
const NEVER: [&str; 13] = [
    "tests",
    "test",
    "migrations",
    "vendor",
    "_vendor",
    "vendored",
    "_vendored",
    "third_party",
    "thirdparty",
    "node_modules",
    "site-packages",
    "__pypackages__",
    "alembic",
];
/// Not the project's logic at the top, though a package may well have a part of that name.
const NOT_AT_THE_TOP: [&str; 17] = [
    "doc",
    "docs",
    "example",
    "examples",
    "samples",
    "script",
    "scripts",
    "bin",
    "tools",
    "bench",
    "benchmark",
    "benchmarks",
    "build",
    "dist",
    "testing",
    "fixtures",
    "misc",
];
const TOOLING: [&str; 12] = [
    "setup.py",
    "build.py",
    "prebuild.py",
    "runtests.py",
    "noxfile.py",
    "manage.py",
    "fabfile.py",
    "versioneer.py",
    "hatch_build.py",
    "pdm_build.py",
    "ez_setup.py",
    "dodo.py",
];

pub fn is_test_file(path: &RepoPath) -> bool {
    let name = path.name();
    name.ends_with(".py") && (name.starts_with("test_") || name.ends_with("_test.py") || name == "tests.py")
}

/// A test file, a `conftest.py`, or anything in a folder of tests.
pub fn is_test_path(path: &RepoPath) -> bool {
    is_test_file(path) || path.name() == "conftest.py" || path.parent().parts().any(|folder| folder == "tests")
}

/// Whether a module is a target when the user names `scope`, a folder above it.
pub fn is_default_target(module: &Module, scope: &RepoPath) -> bool {
    let name = module.path.name();
    let is_generated = name == "_version.py" || name.ends_with("_pb2.py") || name.ends_with("_pb2_grpc.py");
    let is_tooling = TOOLING.contains(&name) && module.path.parent() == module.member;
    let mut folders = module.path.parent().ancestors().take_while(|folder| folder != scope);
    let is_set_aside = folders.any(|folder| {
        let name = folder.name();
        let is_in_package = folder.parent().is_within(&module.package_home());
        let is_side_folder = NOT_AT_THE_TOP.contains(&name) && !is_in_package && !is_the_project(&folder, module);
        name.starts_with('.') || NEVER.contains(&name) || is_side_folder
    });
    module.path.is_within(scope)
        && !(is_set_aside || is_generated || is_tooling || is_test_file(&module.path))
        && !matches!(name, "conftest.py" | "__main__.py")
}

/// A monorepo member, or the package under its `src`, that happens to have such a name.
fn is_the_project(folder: &RepoPath, module: &Module) -> bool {
    *folder == module.member || (module.root.name() == "src" && *folder == module.package_home())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ImportMap;

    fn targets(files: &[&str], scope: &str) -> Vec<String> {
        let paths: Vec<RepoPath> = files.iter().map(|file| RepoPath::new(file).unwrap()).collect();
        let map = ImportMap::new(&paths, &[], &|_| Vec::new());
        let scope = RepoPath::new(scope).unwrap();
        map.modules.iter().filter(|m| is_default_target(m, &scope)).map(|m| m.path.to_string()).collect()
    }

    const FILES: [&str; 12] = [
        "setup.py",
        "conftest.py",
        "docs/conf.py",
        "scripts/release.py",
        "tests/helpers.py",
        "test_top.py",
        "app/__init__.py",
        "app/__main__.py",
        "app/tools/saw.py",
        "app/migrations/m1.py",
        "app/_vendor/six.py",
        ".hidden/x.py",
    ];

    #[test]
    fn only_the_projects_own_logic_is_a_default_target() {
        assert_eq!(targets(&FILES, ""), ["app/__init__.py", "app/tools/saw.py"]);
    }

    #[test]
    fn a_folder_that_the_user_names_is_taken() {
        assert_eq!(targets(&FILES, "scripts"), ["scripts/release.py"]);
    }
}
