//! Which functions may touch the world. Go has no hook that would tell afterwards, and users run tests unconfined, so
//! the engine calls only what it can see to be free of that.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::RepoPath;
use tree_sitter::Node;

use super::package::{Import, Package, imports};
use crate::model::Repository;
use crate::syntax::{Parsed, descendants, fields};

/// With the packages below them.
const HARMLESS: &str = "bufio bytes cmp compress container context crypto/hmac crypto/md5 crypto/sha1 crypto/sha256 \
    crypto/sha512 crypto/subtle encoding errors fmt hash html io iter log maps math mime net/mail net/netip net/url path \
    reflect regexp slices sort strconv strings sync text time unicode unique golang.org/x/exp golang.org/x/text \
    github.com/pkg/errors github.com/shopspring/decimal";
/// The exceptions, by how they start.
const HARMFUL: &str = "fmt.Scan io/ioutil. log.Fatal log/syslog. math/rand. math/rand/v2. path/filepath.Abs \
    path/filepath.EvalSymlinks path/filepath.Glob path/filepath.Walk time.After time.Local time.NewTi time.Now \
    time.Since time.Sleep time.Tick time.Until";
const HARMLESS_PARTS: &str =
    "net/http.Status net/http.Method net.Parse net.IP net.SplitHostPort net.JoinHostPort os.Err";
const MOST_HOPS: usize = 4;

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
            let is_reached =
                |own: &&Entry| reached.contains(own.name) && own.receiver.is_none_or(|kind| reached.contains(kind));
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
        let variables: BTreeSet<&str> =
            package.declarations().filter(|(_, own)| own.node.kind() == "var_spec").map(|(_, own)| own.name).collect();
        let mut entries = Vec::new();
        for (_, file) in &package.files {
            let imported = imports(file);
            for own in super::package::declarations(file) {
                let locals = locals(file, own.node);
                let hazard = descendants(own.node).find_map(|node| match node.kind() {
                    "go_statement" | "channel_type" | "select_statement" => {
                        Some("it uses goroutines or channels".into())
                    }
                    "selector_expression" | "qualified_type" => {
                        let (owner, part) = (file.of(node.named_child(0)?), file.of(node.named_child(1)?));
                        let import = imported.iter().find(|own| own.name() == owner && !locals.contains(owner))?;
                        (!others.allow(import, part, hops)).then(|| format!("it uses {owner}.{part}"))
                    }
                    "assignment_statement" | "inc_statement" | "dec_statement" if own.name != "init" => {
                        let root = file.of(node).split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
                        (variables.contains(root) && !locals.contains(root) && root != "_")
                            .then(|| format!("it changes {root}"))
                    }
                    _ => None,
                });
                let is_unseen =
                    own.node.kind() == "function_declaration" && own.node.child_by_field_name("body").is_none();
                let unknown = imported.iter().find(|own| own.alias.as_deref() == Some(".") || own.path == "C");
                let hazard = hazard
                    .or(unknown.map(|own| format!("it may use {}", own.path)))
                    .or(is_unseen.then(|| "it uses assembly".into()));
                entries.push(Entry {
                    name: own.name,
                    receiver: own.receiver,
                    mentions: file.names_in(own.node),
                    hazard,
                });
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
                self.project.join(path[self.module.len()..].trim_start_matches('/')).ok().filter(|_| hops < MOST_HOPS);
            let package = folder.map(|folder| Package::in_folder(&folder, self.repository));
            let is_harmless = package
                .is_some_and(|own| Hazards::with(&own, self, hops + 1).entries.iter().all(|own| own.hazard.is_none()));
            self.judged.insert(path.clone(), is_harmless);
        }
        self.judged[path]
    }
}

fn locals<'a>(file: &'a Parsed, declaration: Node<'a>) -> BTreeSet<&'a str> {
    let declared = |node: Node<'a>| match node.kind() {
        "parameter_declaration" | "var_spec" if node != declaration => fields(node, "name"),
        "short_var_declaration" | "range_clause" => {
            fields(node, "left").into_iter().flat_map(crate::syntax::parts).collect()
        }
        _ => Vec::new(),
    };
    // `url, err := url.Parse(text)` uses the package all the same.
    let is_a_packages = |name: &str| file.of(declaration).contains(&format!("= {name}."));
    descendants(declaration).flat_map(declared).map(|name| file.of(name)).filter(|name| !is_a_packages(name)).collect()
}
