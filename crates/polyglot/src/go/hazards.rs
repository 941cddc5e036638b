//! Which functions may touch the world. Go has no hook that would tell afterwards, and users run tests unconfined, so
//! the engine calls only what it can see to be free of that.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use super::package::{Import, Package, imports};
use crate::model::Repository;
use crate::scope::{is_local_in_go, root_of};
use crate::syntax::descendants;

/// With the packages below them.
const HARMLESS: &str = "bufio bytes cmp compress container context crypto/hmac crypto/md5 crypto/sha1 crypto/sha256 \
    crypto/sha512 crypto/subtle encoding errors fmt hash html io iter log maps math mime net/mail net/netip net/url path \
    reflect regexp slices sort strconv strings sync text time unicode unique golang.org/x/exp golang.org/x/text \
    github.com/pkg/errors github.com/shopspring/decimal";
/// The exceptions, by how they start.
const HARMFUL: &str = "fmt.Scan golang.org/x/exp/rand. hash/maphash. html/template.Parse text/template.Parse \
    mime.TypeBy io/ioutil. log.Fatal log/syslog. math/rand. math/rand/v2. path/filepath.Abs \
    path/filepath.EvalSymlinks path/filepath.Glob path/filepath.Walk time.After time.Local time.NewTi time.Now \
    time.Since time.Sleep time.Tick time.Until";
const HARMLESS_PARTS: &str =
    "net/http.Status net/http.Method net.Parse net.IP net.SplitHostPort net.JoinHostPort os.Err";
/// The methods that the standard library calls without being told their names.
const IMPLICIT: &str = "String Error Format GoString Read Write Close Len Less Swap Is Unwrap MarshalJSON UnmarshalJSON \
    MarshalText UnmarshalText";
const MAX_HOPS: usize = 4;

pub(super) struct Hazards<'a> {
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    name: &'a str,
    receiver: Option<&'a str>,
    mentions: BTreeSet<&'a str>,
    hazard: Option<String>,
}

/// The project's other packages, each judged as a whole.
struct Others<'a> {
    module: &'a str,
    project: &'a RepoPath,
    repository: Repository<'a>,
    judged: BTreeMap<String, bool>,
}

impl<'a> Hazards<'a> {
    pub(super) fn new(package: &'a Package, module: &str, project: &RepoPath, repository: Repository) -> Self {
        Self::with(package, &mut Others { module, project, repository, judged: BTreeMap::new() }, 0)
    }

    /// Why the declarations with these names, or what they lead to, may not be called.
    pub(super) fn of<'b>(&self, names: impl Iterator<Item = &'b str>) -> Option<String> {
        let (mut reached, mut open): (BTreeSet<&str>, Vec<&Entry>) = (names.collect(), self.entries.iter().collect());
        loop {
            // A method counts only once its type does, since an interface's fake has one of the same name.
            let is_reached = |own: &&Entry| match own.receiver {
                Some(kind) => {
                    reached.contains(kind)
                        && (reached.contains(own.name) || IMPLICIT.split(' ').any(|name| name == own.name))
                }
                None => reached.contains(own.name),
            };
            let (next, rest): (Vec<&Entry>, _) = open.into_iter().partition(is_reached);
            if let Some(hazard) = next.iter().find_map(|own| own.hazard.clone()) {
                return Some(hazard);
            } else if next.is_empty() {
                return None;
            }
            reached.extend(next.iter().flat_map(|own| own.mentions.iter().copied()));
            open = rest;
        }
    }

    fn with(package: &'a Package, others: &mut Others, hops: usize) -> Self {
        let names = |kind: &str| {
            BTreeSet::from_iter(
                package.declarations().filter(|(_, own)| own.node.kind().ends_with(kind)).map(|(_, own)| own.name),
            )
        };
        let (variables, declared, mut entries) = (names("var_spec"), names(""), Vec::new());
        for (_, file) in &package.files {
            let imported = imports(file);
            for own in super::package::declarations(file) {
                let changed = |node: Node| {
                    let root = root_of(node).filter(|_| {
                        matches!(node.kind(), "assignment_statement" | "inc_statement" | "dec_statement")
                    })?;
                    Some(file.of(root))
                        .filter(|name| variables.contains(name) && *name != "_" && !is_local_in_go(file, name, root))
                };
                let used = |node: Node| {
                    let owner = node.named_child(0).filter(|owner| owner.kind().ends_with("identifier"))?;
                    let (name, part) = (file.of(owner), file.of(node.named_child(1)?));
                    // A package whose name is not that of its folder is none of these, and so is not allowed.
                    let is_allowed = is_local_in_go(file, name, owner)
                        || match imported.iter().find(|import| import.name() == name) {
                            Some(import) => others.allow(import, part, hops),
                            None => declared.contains(name),
                        };
                    (!is_allowed).then(|| format!("it uses {name}.{part}"))
                };
                let uses = descendants(own.node)
                    .filter(|node| matches!(node.kind(), "selector_expression" | "qualified_type"))
                    .find_map(used);
                let is_concurrent = descendants(own.node)
                    .any(|node| matches!(node.kind(), "go_statement" | "channel_type" | "select_statement"));
                let is_unseen =
                    own.node.kind() == "function_declaration" && own.node.child_by_field_name("body").is_none();
                let unknown = imported.iter().find(|own| own.alias.as_deref() == Some(".") || own.path == "C");
                let hazard = uses
                    .or(is_concurrent.then(|| "it uses goroutines or channels".into()))
                    .or(unknown.map(|own| format!("it may use {}", own.path)))
                    .or(is_unseen.then(|| "it uses assembly".into()));
                // The `Time` of `time.Time` is not the package's own function of that name.
                let is_anothers = |node: &Node| {
                    let owner =
                        node.prev_named_sibling().filter(|_| node.prev_sibling().is_some_and(|dot| dot.kind() == "."));
                    owner.is_some_and(|owner| {
                        imported.iter().any(|import| import.name() == file.of(owner))
                            && !is_local_in_go(file, file.of(owner), owner)
                    })
                };
                let names =
                    descendants(own.node).filter(|node| node.kind().ends_with("identifier") && !is_anothers(node));
                let mentions = BTreeSet::from_iter(names.map(|node| file.of(node)));
                let changed = Vec::from_iter(descendants(own.node).filter_map(changed));
                // A variable may hold whatever the code that sets it can reach.
                entries.extend(changed.iter().map(|name| Entry {
                    name,
                    receiver: None,
                    mentions: mentions.clone(),
                    hazard: hazard.clone(),
                }));
                let hazard =
                    hazard.or(changed.first().filter(|_| own.name != "init").map(|name| format!("it changes {name}")));
                entries.push(Entry { name: own.name, receiver: own.receiver, mentions, hazard });
            }
        }
        Self { entries }
    }
}

impl Others<'_> {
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
            let is_harmless = package
                .is_some_and(|own| Hazards::with(&own, self, hops + 1).entries.iter().all(|own| own.hazard.is_none()));
            self.judged.insert(path.clone(), is_harmless);
        }
        self.judged[path]
    }
}
