//! Learns from the existing files where a project keeps each kind of file, and how it names them.

use testcraft_domain::RepoPath;

use super::project::{is_test, most_common};
use super::text::pattern;
use super::words::{camel, is_among, kebab, pascal, singular, snake};

const ONE: char = '\u{1}';
const MANY: char = '\u{2}';
const ROUTE_WORDS: &str =
    "route routes router routers view views endpoint endpoints api handler handlers controller controllers";
/// Names of files that say nothing of what is in them.
const PLAIN_WORDS: &str = "index init main app server application";

/// The kind of a file, such as routes or a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Routes,
    Controller,
    Schemas,
    Service,
    Model,
    Middleware,
}

/// What a file is about. Only a resource or a table has both a singular and a plural.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    pub(super) one: String,
    pub(super) many: String,
}

/// A path without its extension, with a mark wherever the subject stands.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern {
    path: String,
    case: Option<Case>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Case {
    Snake,
    Kebab,
    Camel,
    Pascal,
}

/// The pattern for the path of each kind of file.
pub(super) struct Layout {
    patterns: Vec<(Role, Pattern)>,
    extension: String,
}

/// What the layout is learnt from.
pub(super) struct Examples<'a> {
    /// The folder under which a kind of file gets a folder, if it has none yet.
    pub(super) home: RepoPath,
    pub(super) sources: &'a [&'a RepoPath],
    pub(super) routes: Vec<&'a RepoPath>,
    pub(super) models: Vec<&'a RepoPath>,
    /// A folder whose every file is loaded as routes.
    pub(super) autoloaded: Option<&'a RepoPath>,
}

impl Role {
    /// The role's usual folder, its usual word in a file's name, and all its synonyms.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Routes => ("routes", "routes", ROUTE_WORDS),
            Self::Controller => ("controllers", "controller", "controller controllers"),
            Self::Schemas => ("schemas", "schemas", "schema schemas"),
            Self::Service => ("services", "service", "service services"),
            Self::Model => ("models", "models", "model models entity entities"),
            Self::Middleware => ("middleware", "middleware", "middleware middlewares hooks dependencies deps"),
        }
    }
}

impl Layout {
    pub(super) fn learn(examples: &Examples, extension: &str) -> Self {
        let home = &examples.home;
        let learnt = |role: Role, files: &[&RepoPath]| {
            most_common(files.iter().filter_map(|file| Pattern::of(file, role.names().2, home)))
        };
        let in_folder =
            |folder: &RepoPath, name: &str| Pattern { path: folder.child(name).as_str().into(), case: None };
        let routes = match (examples.autoloaded, learnt(Role::Routes, &examples.routes)) {
            (Some(folder), Some(pattern)) if pattern.folder() == folder.as_str() => pattern,
            (Some(folder), _) => in_folder(folder, &MANY.to_string()),
            (None, pattern) => pattern.unwrap_or_else(|| in_folder(&home.child("routes"), &MANY.to_string())),
        };
        let mut patterns = vec![(Role::Routes, routes.clone())];
        for role in [Role::Controller, Role::Schemas, Role::Service, Role::Model, Role::Middleware] {
            let (folder, word, words) = role.names();
            let has_role = |file: &&RepoPath| {
                let is_named_so =
                    snake(file.stem()).split('_').chain([file.parent().name()]).any(|word| is_among(word, words));
                is_named_so
                    && !is_test(file)
                    && !examples.routes.contains(file)
                    && !examples.autoloaded.is_some_and(|autoloaded| file.is_within(autoloaded))
            };
            let named: Vec<&RepoPath> = examples.sources.iter().copied().filter(has_role).collect();
            let files = if role == Role::Model && !examples.models.is_empty() { &examples.models } else { &named };
            let usual = (role != Role::Controller).then(|| routes.sibling(home, folder, word, extension == "py"));
            patterns.extend(learnt(role, files).or(usual).map(|pattern| (role, pattern)));
        }
        Self { patterns, extension: extension.into() }
    }

    pub(super) fn has(&self, role: Role) -> bool {
        self.patterns.iter().any(|(known, _)| *known == role)
    }

    pub(super) fn path(&self, role: Role, subject: &Subject) -> RepoPath {
        let Some((_, pattern)) = self.patterns.iter().find(|(known, _)| *known == role) else {
            return RepoPath::root();
        };
        let case = pattern
            .case
            .or_else(|| self.patterns.iter().find_map(|(_, other)| other.case.filter(|case| *case != Case::Pascal)));
        let spell = match case {
            _ if self.extension == "py" => snake,
            Some(Case::Snake) => snake,
            Some(Case::Camel) => camel,
            Some(Case::Pascal) => pascal,
            Some(Case::Kebab) | None => kebab,
        };
        let path = pattern.path.replace(ONE, &spell(&subject.one)).replace(MANY, &spell(&subject.many));
        RepoPath::new(&format!("{path}.{}", self.extension)).unwrap_or_default()
    }
}

impl Pattern {
    /// The pattern that the file follows, or `None` for a catch-all file such as `main.py` or `models/__init__.py`.
    fn of(file: &RepoPath, role_words: &str, home: &RepoPath) -> Option<Self> {
        let (stem, parent) = (file.stem(), file.parent());
        let is_a_subject = |word: &str| !is_among(&word.to_lowercase(), role_words) && !is_among(word, PLAIN_WORDS);
        let word = pattern(r"[A-Z]?[a-z0-9]+|[A-Z]+");
        let words: Vec<_> = word.find_iter(stem).filter(|word| is_a_subject(word.as_str())).collect();
        let (subject, name) = match words.first().zip(words.last()) {
            Some((first, last)) => {
                let subject = &stem[first.start()..last.end()];
                (subject, format!("{}{}{}", &stem[..first.start()], mark(subject), &stem[last.end()..]))
            }
            None => {
                let is_shared = parent == *home
                    || !is_a_subject(parent.name())
                    || pattern(r"^(v\d+|api|db|database|core|web)$").is_match(parent.name());
                match (is_shared, is_among(stem.trim_matches('_'), PLAIN_WORDS)) {
                    (false, _) => (parent.name(), stem.to_owned()),
                    (true, true) => return None,
                    (true, false) => {
                        ("", format!("{ONE}{}{stem}", if file.name().ends_with(".py") { '_' } else { '.' }))
                    }
                }
            }
        };
        let is_the_subjects = |folder: &RepoPath| {
            folder != home && folder.is_within(home) && singular(folder.name()) == singular(subject)
        };
        let folders = parent.ancestors().filter(|folder| !folder.is_root());
        let mut parts: Vec<String> = folders
            .map(|folder| if is_the_subjects(&folder) { mark(folder.name()).into() } else { folder.name().into() })
            .collect();
        parts.reverse();
        let has_capitals = [subject, &name].iter().any(|text| text.contains(char::is_uppercase));
        let case = match () {
            () if subject.starts_with(char::is_uppercase) => Some(Case::Pascal),
            () if has_capitals => Some(Case::Camel),
            () if file.name().ends_with(".py") => None,
            () if subject.contains('_') => Some(Case::Snake),
            () => subject.contains('-').then_some(Case::Kebab),
        };
        parts.push(name);
        Some(Self { path: parts.join("/"), case }).filter(|pattern| pattern.path.contains([ONE, MANY]))
    }

    fn folder(&self) -> &str {
        self.path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// A pattern like this one, for a kind of file that the project does not have yet.
    fn sibling(&self, home: &RepoPath, folder: &str, word: &str, is_python: bool) -> Self {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        let is_by_subject = self.folder().contains([ONE, MANY]);
        let word = if is_python { word.to_owned() } else { singular(word) };
        let name = match name.split_once([ONE, MANY]).map(|(_, after)| after.chars().next()) {
            None => word,
            Some(Some(joint @ ('.' | '_' | '-'))) => format!("{MANY}{joint}{word}"),
            Some(Some(_)) => format!("{ONE}{}", pascal(&word)),
            Some(None) if is_by_subject => format!("{MANY}{}{word}", if is_python { '_' } else { '.' }),
            Some(None) => MANY.to_string(),
        };
        let folder = if is_by_subject { self.folder().to_owned() } else { home.child(folder).as_str().into() };
        Self { path: format!("{folder}/{name}"), case: self.case }
    }
}

fn mark(subject: &str) -> char {
    if singular(subject) == snake(subject) { ONE } else { MANY }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The routes, the service and the schemas of a new resource, beside these routes and other files.
    fn placed(home: &str, routes: &str, others: &[&str]) -> String {
        let paths: Vec<RepoPath> = [routes].iter().chain(others).map(|path| RepoPath::new(path).unwrap()).collect();
        let (home, sources) = (RepoPath::new(home).unwrap(), paths.iter().collect::<Vec<_>>());
        let examples =
            Examples { home, sources: &sources, routes: vec![&paths[0]], models: Vec::new(), autoloaded: None };
        let layout = Layout::learn(&examples, routes.rsplit('.').next().unwrap());
        let subject = Subject { one: "line item".into(), many: "line items".into() };
        [Role::Routes, Role::Service, Role::Schemas].map(|role| layout.path(role, &subject).to_string()).join(" ")
    }

    #[test]
    fn new_files_go_beside_others_of_their_kind() {
        assert_eq!(
            placed("src", "src/routes/userRoutes.js", &[]),
            "src/routes/lineItemRoutes.js src/services/lineItemService.js src/schemas/lineItemSchema.js"
        );
        assert_eq!(
            placed("src", "src/modules/users/users.routes.ts", &[]),
            "src/modules/line-items/line-items.routes.ts src/modules/line-items/line-items.service.ts src/modules/line-items/line-items.schema.ts"
        );
        assert_eq!(
            placed("shop", "shop/api/cart/views.py", &["shop/api/cart/schema.py", "shop/services/__init__.py"]),
            "shop/api/line_item/views.py shop/api/line_item/service.py shop/api/line_item/schema.py"
        );
        assert_eq!(
            placed("app", "app/main.py", &["app/schemas.py", "app/services/user_service.py"]),
            "app/routes/line_items.py app/services/line_item_service.py app/line_item_schemas.py"
        );
    }
}
