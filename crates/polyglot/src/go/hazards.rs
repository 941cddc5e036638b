//! Finds the Go functions that may have side effects or vary from run to run.
//!
//! Users run their tests unconfined, so the search calls only what can be seen to be free of both.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use super::is_qualified;
use super::package::{Declaration, Import, Package, declarations, imports};
use crate::model::Repository;
use crate::scope::{is_local_in_go, root_of};
use crate::syntax::{descendants, has};

/// Packages that are safe to use, along with the packages below them.
const HARMLESS: &str = "bufio bytes cmp compress container context crypto/hmac crypto/md5 crypto/sha1 crypto/sha256 \
    crypto/sha512 crypto/subtle encoding errors fmt hash html io iter log maps math mime net/mail net/netip net/url path \
    reflect regexp slices sort strconv strings sync text time unicode unique golang.org/x/exp golang.org/x/text \
    github.com/pkg/errors github.com/shopspring/decimal";
/// Prefixes of the names in those packages that are not safe.
const HARMFUL: &str = "fmt.Scan golang.org/x/exp/rand. hash/maphash. html/template.Parse text/template.Parse \
    mime.TypeBy io/ioutil. log.Fatal log/syslog. math/rand. math/rand/v2. path/filepath.Abs \
    path/filepath.EvalSymlinks path/filepath.Glob path/filepath.Walk time.After time.Local time.NewTi time.Now \
    time.Since time.Sleep time.Tick time.Until";
/// Prefixes of safe names in other packages.
const HARMLESS_PARTS: &str =
    "net/http.Status net/http.Method net.Parse net.IP net.SplitHostPort net.JoinHostPort os.Err";
/// The methods that the standard library calls without being told their names.
const IMPLICIT: &str = "String Error Format GoString Read Write Close Len Less Swap Is Unwrap MarshalJSON UnmarshalJSON \
    MarshalText UnmarshalText";
const CONCURRENT: [&str; 3] = ["go_statement", "channel_type", "select_statement"];
const MAX_HOPS: usize = 4;

/// A package's definitions, each with the names that it mentions and its own hazard, if it has one.
pub(super) struct Hazards<'a> {
    definitions: Vec<Definition<'a>>,
}

struct Definition<'a> {
    name: &'a str,
    receiver: Option<&'a str>,
    mentions: BTreeSet<&'a str>,
    hazard: Option<String>,
}

/// The project's other packages, each judged as a whole.
struct ProjectPackages<'a> {
    module: &'a str,
    project: &'a RepoPath,
    repository: Repository<'a>,
    judged: BTreeMap<String, bool>,
}

impl<'a> Hazards<'a> {
    pub(super) fn new(package: &'a Package, module: &str, project: &RepoPath, repository: Repository) -> Self {
        Self::with(package, &mut ProjectPackages { module, project, repository, judged: BTreeMap::new() }, 0)
    }

    /// Why the declarations with these names, or what they lead to, may not be called.
    pub(super) fn of<'b>(&self, names: impl Iterator<Item = &'b str>) -> Option<String> {
        let (mut reached, mut open): (BTreeSet<&str>, Vec<&Definition>) =
            (names.collect(), self.definitions.iter().collect());
        loop {
            // A method counts only once its type does, since an interface's fake has one of the same name.
            let is_reached = |Definition { name, receiver, .. }: &&Definition| match receiver {
                Some(kind) => reached.contains(kind) && (reached.contains(name) || has(IMPLICIT, name)),
                None => reached.contains(name),
            };
            let (next, rest): (Vec<&Definition>, _) = open.into_iter().partition(is_reached);
            if let Some(hazard) = next.iter().find_map(|definition| definition.hazard.clone()) {
                return Some(hazard);
            } else if next.is_empty() {
                return None;
            }
            reached.extend(next.iter().flat_map(|definition| definition.mentions.iter().copied()));
            open = rest;
        }
    }

    fn with(package: &'a Package, others: &mut ProjectPackages, hops: usize) -> Self {
        let variables = BTreeSet::from_iter(package.declared_as("var_spec").map(|declaration| declaration.name));
        let declared = BTreeSet::from_iter(package.declarations().map(|declaration| declaration.name));
        let mut definitions = Vec::new();
        for (_, file) in &package.files {
            let imported = imports(file);
            let import_named = |name: &str| imported.iter().find(|import| import.name() == name);
            let unknown = imported.iter().find(|import| import.alias.as_deref() == Some(".") || import.path == "C");
            let changed_variable = |node: Node| {
                let is_change = matches!(node.kind(), "assignment_statement" | "inc_statement" | "dec_statement");
                let root = root_of(node).filter(|_| is_change)?;
                let name = file.of(root);
                (variables.contains(name) && name != "_" && !is_local_in_go(file, name, root)).then_some(name)
            };
            let mut unsafe_use = |node: Node| {
                let owner = node.named_child(0).filter(|owner| owner.kind().ends_with("identifier"))?;
                let (name, part) = (file.of(owner), file.of(node.named_child(1)?));
                // A name that is not local, imported or declared may be a package that is named unlike its folder, so
                // it is not allowed.
                let is_allowed = is_local_in_go(file, name, owner)
                    || import_named(name).map_or(declared.contains(name), |import| others.allow(import, part, hops));
                (!is_allowed).then(|| format!("it uses {name}.{part}"))
            };
            // The `Time` of `time.Time` is not the package's own function of that name.
            let is_package =
                |owner: Node| import_named(file.of(owner)).is_some() && !is_local_in_go(file, file.of(owner), owner);
            let is_imported = |node: &Node| {
                node.prev_sibling().is_some_and(|dot| dot.kind() == ".")
                    && node.prev_named_sibling().is_some_and(is_package)
            };
            let is_mention = |node: &Node| node.kind().ends_with("identifier") && !is_imported(node);
            for Declaration { name, receiver, node, .. } in declarations(file) {
                let is_concurrent = descendants(node).any(|part| CONCURRENT.contains(&part.kind()));
                let is_unseen = node.kind() == "function_declaration" && node.child_by_field_name("body").is_none();
                let hazard = (descendants(node).filter(is_qualified).find_map(&mut unsafe_use))
                    .or(is_concurrent.then(|| "it uses goroutines or channels".into()))
                    .or(unknown.map(|import| format!("it may use {}", import.path)))
                    .or(is_unseen.then(|| "it uses assembly".into()));
                let mentions = BTreeSet::from_iter(descendants(node).filter(is_mention).map(|part| file.of(part)));
                let changed = Vec::from_iter(descendants(node).filter_map(changed_variable));
                // A variable may hold whatever the code that sets it can reach.
                for name in &changed {
                    let (mentions, hazard) = (mentions.clone(), hazard.clone());
                    definitions.push(Definition { name, receiver: None, mentions, hazard });
                }
                let change = changed.first().filter(|_| name != "init").map(|name| format!("it changes {name}"));
                definitions.push(Definition { name, receiver, mentions, hazard: hazard.or(change) });
            }
        }
        Self { definitions }
    }
}

impl ProjectPackages<'_> {
    fn allow(&mut self, import: &Import, part: &str, hops: usize) -> bool {
        let (path, name) = (&import.path, format!("{}.{part}", import.path));
        let starts_with_any = |list: &str| list.split(' ').any(|start| name.starts_with(start));
        let is_below = |top: &str| path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        if !is_below(self.module) {
            return starts_with_any(HARMLESS_PARTS) || HARMLESS.split(' ').any(is_below) && !starts_with_any(HARMFUL);
        }
        if !self.judged.contains_key(path) {
            let folder =
                self.project.join(path[self.module.len()..].trim_start_matches('/')).ok().filter(|_| hops < MAX_HOPS);
            let package = folder.map(|folder| Package::in_folder(&folder, self.repository));
            let is_harmless = package.is_some_and(|package| {
                Hazards::with(&package, self, hops + 1).definitions.iter().all(|definition| definition.hazard.is_none())
            });
            self.judged.insert(path.clone(), is_harmless);
        }
        self.judged[path]
    }
}
