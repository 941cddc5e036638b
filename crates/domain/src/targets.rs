//! Tells a project's source from its tests, its tools and what it has vendored. `qa` counts the source, and it gets
//! tests when the user names no file.

use std::collections::BTreeSet;

use crate::{Language, Module, RepoPath};

/// Somebody else's code, wherever it lies. A plain `vendor` may also be a part of the product.
const VENDORED: [&str; 8] = [
    "_vendor",
    "vendored",
    "_vendored",
    "third_party",
    "thirdparty",
    "node_modules",
    "site-packages",
    "__pypackages__",
];
/// Beside a project, these only show or describe it. A package may well have a part of such a name.
const SAMPLES: [&str; 6] = ["doc", "docs", "example", "examples", "samples", "fixtures"];
const TOOLS: [&str; 7] = ["script", "scripts", "bench", "benchmark", "benchmarks", "build", "dist"];
const PYTHON_TOOLS: [&str; 4] = ["bin", "tools", "testing", "misc"];
const JS_TOOLS: [&str; 2] = ["coverage", "migrations"];
const PYTHON_TOOLING: [&str; 12] = [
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
const JS_TOOLING: [&str; 8] =
    ["gulpfile", "Gruntfile", "knexfile", "dangerfile", "bench", "benchmark", "example", "setupTests"];
/// As in `cart.test.js`.
const JS_TEST_INFIXES: [&str; 7] = ["test", "spec", "test-d", "e2e-spec", "cy", "bench", "stories"];
/// What a copy of another project brings along.
const SIGNS_OF_A_COPY: [&str; 6] = ["license", "licence", "copying", "vendor.txt", "modules.txt", ".min."];

/// Why a file of code is not counted as source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Excluded,
    Test,
    /// In a folder with a name for tests, which may yet hold something else.
    TestSupport,
    /// TypeScript's declarations, which hold nothing that runs.
    Types,
    Hidden,
    Vendored,
    Auxiliary,
    Migration,
    Tooling,
    Generated,
    OtherPlatform,
    /// They name it.
    CoverageSettings,
    /// They name other files as those to measure.
    NotIncluded,
    NoCoverage,
    NoProject,
    NoReport,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    /// The file itself, or the folder that the reason is about.
    pub place: RepoPath,
    pub reason: Omission,
}

/// What is known of a repository's folders beyond their names.
#[derive(Debug, Default)]
pub struct SourceTree {
    /// The folders with a manifest.
    projects: BTreeSet<(RepoPath, Language)>,
    /// Workspace members, and the folders and files that a manifest or the code names as the project's.
    declared: BTreeSet<RepoPath>,
    with_tests: BTreeSet<RepoPath>,
    with_python_package: BTreeSet<RepoPath>,
    /// The folders called `vendor` that hold a copy of another project.
    copies: BTreeSet<RepoPath>,
}

pub fn is_test_file(path: &RepoPath) -> bool {
    let name = path.name();
    name.ends_with(".py") && (name.starts_with("test_") || name.ends_with("_test.py") || name == "tests.py")
}

/// A test file, a `conftest.py`, or anything in a folder of tests.
pub fn is_test_path(path: &RepoPath) -> bool {
    is_test_file(path) || path.name() == "conftest.py" || path.parent().parts().any(|folder| folder == "tests")
}

/// Whether a file of any language is named as a test.
fn has_test_name(path: &RepoPath) -> bool {
    match Language::of(path) {
        Language::Python => is_test_file(path),
        Language::Go => path.name().ends_with("_test.go"),
        Language::JavaScript => path.stem().split('.').skip(1).any(|part| JS_TEST_INFIXES.contains(&part)),
        Language::Other => false,
    }
}

/// Whether a module is a target when the user names `scope`, a folder above it.
pub fn is_default_target(module: &Module, scope: &RepoPath) -> bool {
    let is_lifted = |place: &RepoPath| *place != module.path && scope.is_within(place);
    module.path.is_within(scope)
        && module.set_aside.as_ref().is_none_or(is_lifted)
        && module.path.name() != "__main__.py"
}

/// Whether the comments at the top of a file say that a tool wrote it, or the end of it names a source map.
pub fn is_generated(text: &str) -> bool {
    let header = Vec::from_iter(header_comments(text)).join("\n").to_lowercase();
    let has_source_map =
        text.trim_end().lines().next_back().is_some_and(|last| last.starts_with("//# sourceMappingURL="));
    header.contains("@generated") || header.contains("generated") && header.contains("do not edit") || has_source_map
}

/// The lines before the first code.
pub fn header_comments(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_block = false;
    text.lines().map(str::trim).take_while(move |line| {
        let is_block = is_in_block || line.starts_with("/*");
        is_in_block = is_block && !line.contains("*/");
        is_block || line.is_empty() || ["//", "#", "\"use ", "'use "].iter().any(|start| line.starts_with(start))
    })
}

/// The language of the project that a file of this name declares.
pub fn manifest_language(name: &str) -> Option<Language> {
    match name {
        "pyproject.toml" | "setup.cfg" | "setup.py" => Some(Language::Python),
        "go.mod" => Some(Language::Go),
        "package.json" => Some(Language::JavaScript),
        _ => None,
    }
}

impl SourceTree {
    pub fn new(files: &[RepoPath]) -> Self {
        let mut tree = Self::default();
        let packages =
            BTreeSet::from_iter(files.iter().filter(|file| file.name() == "__init__.py").map(RepoPath::parent));
        tree.with_python_package.extend(packages.iter().flat_map(RepoPath::ancestors));
        for file in files {
            if let Some(language) = manifest_language(file.name()) {
                // A Python package may well have a module called `setup`.
                let is_module =
                    file.name() == "setup.py" && !file.parent().is_root() && packages.contains(&file.parent());
                tree.projects.extend((!is_module).then(|| (file.parent(), language)));
            }
            if has_test_name(file) {
                tree.with_tests.extend(file.parent().ancestors());
            }
            if file.parts().any(|part| part == "vendor") && is_sign_of_a_copy(file) {
                tree.copies.extend(file.ancestors().filter(|folder| folder.name() == "vendor"));
            }
        }
        tree
    }

    /// Whatever its name is, the folder holds source.
    pub fn declare(&mut self, folder: RepoPath) {
        self.declared.insert(folder);
    }

    pub fn is_project(&self, folder: &RepoPath, language: Language) -> bool {
        self.projects.contains(&(folder.clone(), language))
    }

    pub fn has_tests(&self, folder: &RepoPath) -> bool {
        self.with_tests.contains(folder)
    }

    /// Why a file of code is no source of `scope`. A Python file comes with its module.
    pub fn left_out(&self, path: &RepoPath, module: Option<&Module>, scope: &RepoPath) -> Option<LeftOut> {
        let folders = || self.folders_left_out(path, Language::of(path), module, scope);
        let by_name = self.file_omission(path, module).map(|reason| LeftOut { place: path.clone(), reason });
        // The outermost folder says most in one line.
        by_name.clone().filter(|file| file.reason == Omission::Test).or_else(|| folders().last()).or(by_name)
    }

    /// The innermost place that keeps the module from being source, unless the user names that place.
    pub fn set_aside(&self, module: &Module) -> Option<RepoPath> {
        let (path, root) = (&module.path, RepoPath::root());
        let folder = || self.folders_left_out(path, Language::Python, Some(module), &root).next().map(|out| out.place);
        self.file_omission(path, Some(module)).map(|_| path.clone()).or_else(folder)
    }

    /// Whether a manifest or a test file lies where it is only a sample, or somebody else's.
    pub fn is_foreign(&self, path: &RepoPath, language: Language, module: Option<&Module>, scope: &RepoPath) -> bool {
        let is_of_tests = |out: &LeftOut| matches!(out.reason, Omission::Test | Omission::TestSupport);
        let is_of_tools = |out: &LeftOut| TOOLS.contains(&out.place.name()) || PYTHON_TOOLS.contains(&out.place.name());
        self.folders_left_out(path, language, module, scope).any(|out| !is_of_tests(&out) && !is_of_tools(&out))
    }

    /// From the innermost.
    fn folders_left_out(
        &self,
        path: &RepoPath,
        language: Language,
        module: Option<&Module>,
        scope: &RepoPath,
    ) -> impl Iterator<Item = LeftOut> {
        let folders = path.parent().ancestors().take_while(move |folder| folder != scope && !folder.is_root());
        folders.filter_map(move |place| {
            let reason = self.test_omission(&place, path, language).or_else(|| {
                let is_declared = || between(path, &place).any(|folder| self.declared.contains(&folder));
                self.folder_omission(&place, path, language, module).filter(|_| !is_declared())
            });
            reason.map(|reason| LeftOut { place, reason })
        })
    }

    fn test_omission(&self, folder: &RepoPath, path: &RepoPath, language: Language) -> Option<Omission> {
        let is_for_tests = match (folder.name(), language) {
            ("__tests__" | "__mocks__" | "__fixtures__", _) => return Some(Omission::Test),
            (_, Language::Go) => false,
            ("tests" | "test", _) | ("e2e", Language::JavaScript) => true,
            ("spec" | "cypress", Language::JavaScript) => self.is_at_the_top(folder),
            _ => false,
        };
        // A member called `test` may be a library for tests.
        let is_library = || self.is_project(folder, language) && path.is_within(&folder.child("src"));
        let is_certain = || self.is_at_the_top(folder) || self.has_tests(folder);
        (is_for_tests && !is_library()).then(|| if is_certain() { Omission::Test } else { Omission::TestSupport })
    }

    fn folder_omission(
        &self,
        folder: &RepoPath,
        path: &RepoPath,
        language: Language,
        module: Option<&Module>,
    ) -> Option<Omission> {
        let name = folder.name();
        let inner_project = || between(path, folder).find(|inner| self.is_project(inner, language));
        let is_beside = || match module.filter(|_| inner_project().is_none()) {
            Some(module) => {
                let is_package_under_src = module.root.name() == "src" && *folder == module.package_home();
                !folder.parent().is_within(&module.package_home()) && !is_package_under_src
            }
            None => self.is_at_the_top(folder),
        };
        let is_sample = || {
            let is_test_data = folder.parts().any(|part| matches!(part, "test" | "tests" | "__tests__" | "e2e"));
            let is_product = self.has_tests(folder) || self.with_python_package.contains(folder);
            is_test_data
                || match inner_project() {
                    Some(project) if project != *folder => true,
                    Some(_) => is_beside() && (name.starts_with("example") || !is_product),
                    None => is_beside(),
                }
        };
        let is_tool = match language {
            Language::Python => TOOLS.contains(&name) || PYTHON_TOOLS.contains(&name),
            Language::JavaScript => TOOLS.contains(&name) || JS_TOOLS.contains(&name),
            Language::Go | Language::Other => false,
        };
        let is_real = |project: RepoPath| language == Language::Python || self.has_tests(&project);
        let is_web_asset = || matches!(folder.parent().name(), "static" | "public" | "assets");
        match name {
            _ if name.starts_with('.') || name.starts_with('_') && language == Language::Go => Some(Omission::Hidden),
            _ if VENDORED.contains(&name) => Some(Omission::Vendored),
            "vendor" if self.copies.contains(folder) || is_web_asset() || is_sample() => Some(Omission::Vendored),
            "testdata" => Some(Omission::Auxiliary),
            "migrations" | "alembic" if language == Language::Python => Some(Omission::Migration),
            _ if SAMPLES.contains(&name) && is_sample() => Some(Omission::Auxiliary),
            _ if is_tool && is_beside() && !inner_project().is_some_and(is_real) => Some(Omission::Auxiliary),
            _ => None,
        }
    }

    fn file_omission(&self, path: &RepoPath, module: Option<&Module>) -> Option<Omission> {
        let name = path.name();
        match Language::of(path) {
            _ if has_test_name(path) || name == "conftest.py" => Some(Omission::Test),
            Language::Python
                if name == "_version.py" || name.ends_with("_pb2.py") || name.ends_with("_pb2_grpc.py") =>
            {
                Some(Omission::Generated)
            }
            Language::Python => {
                let is_tooling =
                    PYTHON_TOOLING.contains(&name) && module.is_some_and(|module| path.parent() == module.member);
                is_tooling.then_some(Omission::Tooling)
            }
            Language::Go => name.starts_with(['.', '_']).then_some(Omission::Hidden),
            Language::JavaScript if name.contains(".min.") => Some(Omission::Generated),
            Language::JavaScript => {
                let mut parts = path.stem().split('.');
                let (first, infixes) = (parts.next().unwrap_or_default(), Vec::from_iter(parts));
                // An application's `src/app.config.ts` is code that it runs.
                let is_settings = infixes.iter().any(|part| matches!(*part, "config" | "conf" | "setup" | "workspace"))
                    && !path.parts().any(|folder| matches!(folder, "src" | "lib" | "app"));
                let is_script = JS_TOOLING.contains(&first) && (self.is_at_the_top(path) || first == "setupTests");
                // The runners know these names, but `commands/test.js` may be a part of the product.
                let is_like_a_test = first == "test"
                    || first.starts_with("test-")
                    || first.ends_with("-test")
                    || first.ends_with("_test");
                match first {
                    _ if infixes.contains(&"d") => Some(Omission::Types),
                    _ if self.declared.contains(path) => None,
                    "test" | "tests" if self.is_at_the_top(path) => Some(Omission::Test),
                    _ if is_like_a_test => Some(Omission::TestSupport),
                    _ => (first.is_empty() || is_settings || is_script).then_some(Omission::Tooling),
                }
            }
            Language::Other => None,
        }
    }

    /// Right in the repository's root, or in a project's.
    fn is_at_the_top(&self, path: &RepoPath) -> bool {
        let parent = path.parent();
        let languages = [Language::Python, Language::Go, Language::JavaScript];
        parent.is_root() || languages.into_iter().any(|language| self.is_project(&parent, language))
    }
}

impl Omission {
    /// As `qa.json` has it.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    /// Nobody would expect such a file in the figures, so it is not listed.
    pub fn is_obvious(self) -> bool {
        matches!(self, Self::Test | Self::Types)
    }

    /// Only the reasons that a runner gives, which cannot be worked out again from the files.
    pub fn of_runner(name: &str) -> Option<Self> {
        [Self::TestSupport, Self::CoverageSettings, Self::NotIncluded].into_iter().find(|reason| reason.name() == name)
    }

    pub fn explanation(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Excluded => ("excluded", "listed in `exclude`"),
            Self::Test => ("test", "tests"),
            Self::TestSupport => ("test_support", "taken for test code"),
            Self::Types => ("types", "declarations of types"),
            Self::Hidden => ("hidden", "hidden from the tools by its name"),
            Self::Vendored => ("vendored", "vendored"),
            Self::Auxiliary => ("auxiliary", "docs, samples or tools that no manifest declares"),
            Self::Migration => ("migration", "database migrations"),
            Self::Tooling => ("tooling", "a tool's settings or script"),
            Self::Generated => ("generated", "generated"),
            Self::OtherPlatform => ("other_platform", "built only for other platforms or tags"),
            Self::CoverageSettings => ("coverage_settings", "omitted by the project's coverage settings"),
            Self::NotIncluded => ("not_included", "outside what the project's coverage settings measure"),
            Self::NoCoverage => ("no_coverage", "its suite gave no coverage"),
            Self::NoProject => ("no_project", "in no project of its language"),
            Self::NoReport => ("no_report", "no report is about its language"),
        }
    }
}

/// The folders around the file, from the innermost to `outermost`.
fn between(file: &RepoPath, outermost: &RepoPath) -> impl Iterator<Item = RepoPath> {
    file.parent().ancestors().take_while(move |folder| folder.is_within(outermost))
}

fn is_sign_of_a_copy(file: &RepoPath) -> bool {
    let name = file.name().to_lowercase();
    // A vendor's `license.py` is about its licence to trade.
    let is_code = Language::of(file) != Language::Other && !name.contains(".min.");
    !is_code && SIGNS_OF_A_COPY.iter().any(|sign| name.contains(sign)) || file.parent().name().ends_with(".dist-info")
}

#[cfg(test)]
mod tests {
    use super::Omission::*;
    use super::*;
    use crate::{ImportMap, Manifest};

    fn path(text: &str) -> RepoPath {
        RepoPath::new(text).unwrap()
    }

    /// The first file is the one asked about. A name that ends in `/` is a declared folder.
    #[track_caller]
    fn check(names: &[&str], expected: Option<Omission>) {
        let files = Vec::from_iter(names.iter().filter(|name| !name.ends_with('/')).map(|name| path(name)));
        let manifests = files.iter().filter(|file| file.name() == "pyproject.toml");
        let manifests = Vec::from_iter(manifests.map(|file| Manifest { folder: file.parent(), roots: Vec::new() }));
        let (map, mut tree) = (ImportMap::new(&files, &manifests, &|_| Vec::new()), SourceTree::new(&files));
        names.iter().filter(|name| name.ends_with('/')).for_each(|name| tree.declare(path(name)));
        let module = map.module(&files[0]);
        assert_eq!(tree.left_out(&files[0], module, &path("")).map(|out| out.reason), expected);
        assert!(module.is_none_or(|module| tree.set_aside(module).is_some() == expected.is_some()));
    }

    #[test]
    fn a_part_of_the_product_is_source_whatever_it_is_called() {
        for name in ["docs", "vendor", "fixtures", "examples", "tools"] {
            check(&[&format!("shop/{name}/a.py"), "shop/__init__.py"], None);
            check(&[&format!("src/{name}/a.py"), &format!("src/{name}/__init__.py")], None);
            check(&[&format!("libs/{name}/a.py"), &format!("libs/{name}/pyproject.toml")], None);
            check(&[&format!("src/{name}/a.js"), "package.json"], None);
            check(&[&format!("apps/{name}/a.js"), &format!("apps/{name}/package.json")], None);
            check(&[&format!("internal/{name}/a.go"), "go.mod"], None);
            check(&[&format!("{name}/a.py"), &format!("{name}/")], None);
            check(&[&format!("{name}/x/a.js"), &format!("{name}/x/package.json"), &format!("{name}/x/")], None);
        }
        check(&["docs/a.js", "docs/package.json", "docs/a.test.js"], None);
        check(&["shop/vendor/license.py", "shop/__init__.py"], None);
        check(&["shop/__main__.py"], None);
        check(&["src/app.config.ts"], None);
        check(&["benchmark.js", "benchmark.js/"], None);
        check(&["bin/cli.js", "package.json"], None);
        check(&["packages/test/src/a.ts", "packages/test/package.json"], None);
    }

    #[test]
    fn what_lies_beside_the_product_is_not() {
        check(&["docs/conf.py"], Some(Auxiliary));
        check(&["docs/conf.py", "docs/pyproject.toml"], Some(Auxiliary));
        check(&["web/scripts/release.js", "web/package.json"], Some(Auxiliary));
        check(&["examples/x/a.js", "examples/x/package.json", "examples/x/a.test.js"], Some(Auxiliary));
        check(&["src/fixtures/x/a.js", "src/fixtures/x/package.json"], Some(Auxiliary));
        check(&["vendor/x/a.go", "go.mod"], Some(Vendored));
        check(&["shop/_vendor/six.py", "shop/__init__.py"], Some(Vendored));
        check(&["shop/vendor/yaml/a.py", "shop/__init__.py", "shop/vendor/yaml/LICENSE"], Some(Vendored));
        check(&["shop/migrations/m1.py", "shop/__init__.py"], Some(Migration));
        check(&["setup.py"], Some(Tooling));
        check(&["vite.config.ts"], Some(Tooling));
        check(&[".hidden/x.py"], Some(Hidden));
        check(&["tests/helpers.py"], Some(Test));
        check(&["test.js"], Some(Test));
        check(&["src/e2e/keys.ts"], Some(TestSupport));
        check(&["src/commands/test.ts"], Some(TestSupport));
        check(&["src/cart.d.ts"], Some(Types));
    }

    #[test]
    fn a_sample_project_has_no_suite_and_a_folder_of_tests_may() {
        let names =
            ["tests/package.json", "tests/fixtures/x/package.json", "docs/package.json", "apps/docs/package.json"];
        let files = names.map(path);
        let tree = SourceTree::new(&files);
        let foreign = files.map(|file| tree.is_foreign(&file, Language::JavaScript, None, &path("")));
        assert_eq!(foreign, [false, true, true, false]);
        assert!(!tree.is_foreign(&path("testing/test_a.py"), Language::Python, None, &path("")));
    }

    #[test]
    fn a_folder_that_the_user_names_is_taken() {
        let files = ["scripts/release.py", "scripts/test_release.py", "app/__init__.py", "app/__main__.py"].map(path);
        let mut map = ImportMap::new(&files, &[], &|_| Vec::new());
        map.set_aside(&SourceTree::new(&files));
        let targets = |scope| {
            let modules = map.modules.iter().filter(|module| is_default_target(module, &path(scope)));
            Vec::from_iter(modules.map(|module| module.path.as_str()))
        };
        assert_eq!([targets(""), targets("scripts")], [["app/__init__.py"], ["scripts/release.py"]]);
    }

    #[test]
    fn only_a_header_marks_a_file_as_generated() {
        assert!(is_generated("// Licence.\r\n\r\n// Code generated by stringer. DO NOT EDIT.\r\n\r\npackage a\r\n"));
        assert!(is_generated("/*\nLicence.\n*/\n\n// Code generated by a tool. DO NOT EDIT.\n\npackage a\n"));
        assert!(!is_generated("# DO NOT EDIT without a review.\nX = 1\n"));
        assert!(is_generated("a();\n//# sourceMappingURL=a.js.map\n"));
        assert!(!is_generated("package a\n\nconst header = `\n// Code generated by us. DO NOT EDIT.\n`\n"));
    }
}
