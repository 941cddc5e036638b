//! `context`: gathers what is needed to write tests for some code, without running any of it.

mod application;
mod definitions;
mod examples;
mod fit;
mod habits;
mod related;

use std::sync::Arc;

use testcraft_application::{Error, Guidance, Selection, parallel};
use testcraft_conventions::import_from;
use testcraft_domain::{
    ContextPack, DefinitionKind, Focal, Module, PackImports, PackTarget, PropertyContext, RepoPath, ResolvedDef,
    TestBundle, TokenBudget,
};
use testcraft_parser::python::{Binding, Symbol, head, tail};

use self::fit::Part;
pub(crate) use self::fit::json;
pub(crate) use self::habits::likely_test_folder;
use crate::source_cache::{File, Found, SourceCache};
use crate::{PythonPorts, bootstrap, subjects};

/// The priority of the first part of each kind. Each later part of that kind gets one point less.
const ASKED_FOR: i32 = 1000;
const NAMED_BY_THE_CODE: i32 = 100;
const BUNDLE: i32 = 72;
const FIXTURE: i32 = 70;
const NEEDED_IN_TURN: i32 = 69;
const SNIPPET: i32 = 66;
const METHOD: i32 = 64;

pub fn context(ports: &PythonPorts, selection: &Selection, guidance: &Guidance) -> Result<ContextPack, Error> {
    let index = subjects::python_index(ports, "context", &selection.paths())?;
    let subject = subjects::only_subject(&index, ports, selection)?;
    let cache = SourceCache::new(ports, &index, &guidance.secrets);
    let folder = likely_test_folder(&cache, &subject.module, selection);
    Ok(Context::gather(&cache, &subject.module, &subject.names(), &folder, guidance)?.pack(guidance.total_tokens))
}

/// All that was found about the focal code, before it is fitted to a budget.
pub(crate) struct Context<'a> {
    pub(crate) cache: &'a SourceCache<'a>,
    guidance: &'a Guidance,
    pub(crate) file: Arc<File>,
    pub(crate) focal: Vec<Found>,
    pub(crate) bare: ContextPack,
    pub(crate) side_effects: Vec<String>,
    parts: Vec<(i32, Part)>,
}

impl<'a> Context<'a> {
    /// Gathers the context of `names`, or of the whole module if there are none. The new tests will go in `folder`.
    pub(crate) fn gather(
        cache: &'a SourceCache<'a>,
        module: &Module,
        names: &[String],
        folder: &RepoPath,
        guidance: &'a Guidance,
    ) -> Result<Self, Error> {
        let file = cache.file(module);
        let focal: Vec<Found> = match names {
            [] => file.facts.top_level().map(|symbol| file.found(symbol)).collect(),
            _ => names.iter().filter_map(|name| Some(file.found(file.facts.symbol(name)?))).collect(),
        };
        let code = || focal.iter().filter(|found| found.symbol.kind != DefinitionKind::Const);
        let owners: Vec<&str> = code().map(|found| head(&found.symbol.name)).collect();
        // Both searches parse several files, so they run in parallel.
        let (tests, needed) = parallel::both(
            || examples::files_about(cache, module, &owners),
            || if guidance.enrichment.definitions { definitions::needed_by(cache, &focal) } else { Vec::new() },
        );
        let (tests, conftests) = (tests?, examples::conftests(cache, folder));
        let sample = if tests.is_empty() { Vec::from_iter(examples::any_file(cache, module)) } else { tests.clone() };
        let effects = habits::side_effects(&focal);
        let needs_bootstrap = habits::seems_to_need_bootstrap(cache, module, folder, &conftests);
        let conftest = needs_bootstrap.then(|| bootstrap::conftest(folder, std::slice::from_ref(&module.root)));
        let public = owners.iter().copied().filter(|name| !names.is_empty() || !name.starts_with('_'));
        let examined = [&[Arc::clone(&file)], &sample[..], &conftests].concat();
        let application = application::set_up(cache, module, &examples::fixtures(&conftests));
        let bare = ContextPack {
            target: PackTarget {
                module_file: module.path.to_string(),
                object: if names.is_empty() { module.import.clone() } else { names.join(", ") },
            },
            import_map: PackImports {
                target_import: match public.collect::<Vec<_>>() {
                    none if none.is_empty() => Binding::of_module(&module.import).statement(),
                    some => import_from(&module.import, some),
                },
                sys_path_roots: vec![module.root.to_string()],
                needs_bootstrap,
                bootstrap_conftest: conftest.unwrap_or_default(),
            },
            focal: focal_code(&file, &focal, names.is_empty()),
            resolved_defs: Vec::new(),
            property_context: PropertyContext::default(),
            conventions: habits::conventions(cache, &examined, &effects, application, guidance),
            budget: TokenBudget { max_input_tokens: guidance.total_tokens },
        };
        let side_effects = if guidance.enrichment.side_effects { effects } else { Vec::new() };
        let mut context = Self { cache, guidance, file, focal, bare, side_effects, parts: Vec::new() };
        context.enrich(&needed, &tests, &conftests);
        Ok(context)
    }

    /// Adds the definitions that a model asks for, and returns the names that the project does not have.
    pub(crate) fn resolve(&mut self, names: &[String]) -> Vec<String> {
        let mut unknown = Vec::new();
        for name in names {
            let Some(mut found) = self.cache.look_up(&self.file, name) else {
                unknown.push(name.clone());
                continue;
            };
            found = self.cache.member(&found, tail(&name.replace("::", "."))).unwrap_or(found);
            let definition = definitions::described(&found, &self.focal, self.guidance.item_chars);
            self.parts.retain(|(_, part)| !matches!(part, Part::Definition(known) if known.name == definition.name));
            self.parts.insert(0, (ASKED_FOR, Part::Definition(definition)));
        }
        unknown
    }

    /// Builds a pack of at most `tokens` tokens, with secrets redacted.
    pub(crate) fn pack(&self, tokens: usize) -> ContextPack {
        let secrets = self.cache.secrets();
        let hide = |text: &mut String| *text = secrets.redact(text);
        let mut bare = self.bare.clone();
        [&mut bare.focal.source, &mut bare.focal.signature].into_iter().chain(&mut bare.focal.docstring).for_each(hide);
        let mut parts: Vec<Part> = self.parts.iter().map(|(_, part)| part.clone()).collect();
        for part in &mut parts {
            match part {
                Part::Definition(ResolvedDef { signature, body, doc, .. }) => {
                    [signature, body].into_iter().chain(doc).for_each(hide)
                }
                Part::Given(text) | Part::When(text) | Part::Then(text) => hide(text),
                Part::Bundle(TestBundle { fixtures, mocks, assertions, .. }) => {
                    [fixtures, mocks, assertions].into_iter().flatten().for_each(hide)
                }
                Part::Method(_) => {}
            }
        }
        fit::fit(&bare, &parts, tokens, self.guidance.section_chars)
    }

    /// Returns the module's imports that the focal code uses. They show what its names mean and where to patch them.
    pub(crate) fn imports_in_use(&self) -> Vec<String> {
        let is_used = |binding: &&Binding| {
            self.focal.iter().flat_map(|found| &found.symbol.uses).any(|name| head(name) == binding.local())
        };
        self.file.facts.bindings.iter().filter(is_used).map(Binding::statement).collect()
    }

    fn enrich(&mut self, needed: &[(Found, usize)], test_files: &[Arc<File>], conftests: &[Arc<File>]) {
        let (wanted, limit, mut parts) = (self.guidance.enrichment, self.guidance.item_chars, Vec::new());
        let mut add = |is_wanted: bool, worth: i32, found: Vec<Part>| {
            parts.extend((0..).zip(found).filter(|_| is_wanted).map(|(rank, part)| (worth - rank, part)));
        };
        let described = |found: &Found| Part::Definition(definitions::described(found, &self.focal, limit));
        for (distance, worth) in [(1, NAMED_BY_THE_CODE), (2, NEEDED_IN_TURN)] {
            let at_distance = needed.iter().filter(|(_, steps)| *steps == distance);
            add(true, worth, at_distance.map(|(found, _)| described(found)).collect());
        }
        let methods = related::ranked(self.cache, &self.focal);
        let code = self.focal.iter().filter(|found| found.symbol.kind != DefinitionKind::Const);
        let focal: Vec<&str> = code.map(|found| tail(found.symbol.name.trim_end_matches(".__init__"))).collect();
        let classes = self.focal.iter().map(|found| head(&found.symbol.name));
        let related: Vec<&str> = methods.iter().map(|method| tail(&method.qualname)).chain(classes).collect();
        let tests = examples::tests_using(test_files, &focal, &related);
        add(wanted.examples, BUNDLE, tests.iter().map(|test| Part::Bundle(examples::bundle(test, limit))).collect());
        let snippets = examples::snippets(&tests, &focal, limit);
        add(wanted.examples, SNIPPET, snippets.given.into_iter().map(Part::Given).collect());
        add(wanted.examples, SNIPPET, snippets.when.into_iter().map(Part::When).collect());
        add(wanted.examples, SNIPPET, snippets.then.into_iter().map(Part::Then).collect());
        let mut fixtures = examples::fixtures(conftests);
        fixtures.sort_by_key(|fixture| !tests.iter().any(|test| test.symbol.parameters.contains(&fixture.symbol.name)));
        add(wanted.fixtures, FIXTURE, fixtures.iter().map(described).collect());
        add(wanted.related_methods, METHOD, methods.iter().cloned().map(Part::Method).collect());
        parts.sort_by_key(|(worth, _)| -worth);
        self.parts = parts;
    }
}

fn focal_code(file: &File, focal: &[Found], is_whole: bool) -> Focal {
    let symbols = || focal.iter().map(|found| &found.symbol);
    let signatures =
        symbols().filter(|symbol| symbol.kind != DefinitionKind::Const).map(|symbol| symbol.signature.as_str());
    let titled = |symbol: &Symbol| format!("# {}\n{}", symbol.name, symbol.source);
    let (source, docstring) = match focal {
        _ if is_whole => (file.source.clone(), file.facts.docstring.clone()),
        [only] => (only.symbol.source.clone(), only.symbol.doc.clone()),
        _ => (Vec::from_iter(symbols().map(titled)).join("\n\n\n"), None),
    };
    Focal { source, signature: signatures.collect::<Vec<_>>().join("\n"), docstring }
}
