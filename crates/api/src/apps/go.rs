//! Finds the function that builds a Go package's handler, and the constructors of its arguments.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_domain::{Place, RepoPath};
use testcraft_polyglot::go;
use testcraft_polyglot::syntax::{Dialect, Parsed, descendants, line_of, parts};
use tree_sitter::Node;

use super::{App, Entry, GoEntry};

const HANDLERS: [&str; 9] = [
    "http.Handler",
    "http.HandlerFunc",
    "*http.ServeMux",
    "*http.Server",
    "*gin.Engine",
    "chi.Router",
    "*chi.Mux",
    "*mux.Router",
    "*echo.Echo",
];
/// A type, a value of it, and the package that this needs.
const STANDARD: [(&str, &str, &str); 3] = [
    ("context.Context", "context.Background()", "context"),
    ("*log.Logger", "log.Default()", "log"),
    ("*slog.Logger", "slog.Default()", "log/slog"),
];
const MAX_DEPTH: usize = 3;

struct Function<'a> {
    place: Place,
    file: &'a Parsed,
    receiver: Option<&'a str>,
    name: &'a str,
    /// The types of the parameters, without a variadic one.
    parameters: Vec<&'a str>,
    results: Vec<&'a str>,
    body: Node<'a>,
    /// What the body calls: the package or value before the dot, and the name.
    calls: BTreeSet<(&'a str, &'a str)>,
}

type Imports = BTreeSet<String>;

/// The functions of each package, by its folder.
struct Packages<'a>(BTreeMap<RepoPath, Vec<Function<'a>>>);

/// The applications in the sources of one Go module, at most one for each package.
pub fn go_apps(files: &[(RepoPath, String)]) -> Vec<App> {
    let files = Vec::from_iter(files.iter().map(|(path, text)| (path, Parsed::new(Dialect::Go, text))));
    let mut packages = Packages(BTreeMap::new());
    files.iter().for_each(|(path, file)| packages.0.entry(path.parent()).or_default().extend(functions(path, file)));
    let builders = packages.0.values().flatten().filter(|function| packages.builds_a_handler(function));
    let found: Vec<(&Function, GoEntry)> =
        builders.filter_map(|function| Some((function, packages.entry(function)?))).collect();
    // A builder that another one calls makes only a part of the application, and so does its receiver's.
    let is_a_part = |function: &Function, entry: &GoEntry| {
        found.iter().any(|(other, theirs)| {
            let is_near = other.place.path.parent() == function.place.path.parent();
            let is_used = match is_near {
                true => other.calls_by_name(function) || theirs.call.contains(&entry.call),
                false => other.calls.contains(&(entry.package.as_str(), function.name)),
            };
            other.place != function.place && is_used
        })
    };
    let mut outermost: Vec<_> = found.iter().filter(|(function, entry)| !is_a_part(function, entry)).collect();
    outermost.sort_by_key(|(function, _)| {
        (function.place.path.parent(), std::cmp::Reverse(function.body.byte_range().len()))
    });
    outermost.dedup_by_key(|(function, _)| function.place.path.parent());
    outermost.iter().map(|(found, entry)| App { place: found.place.clone(), entry: Entry::Go(entry.clone()) }).collect()
}

/// The file's functions and methods, without the generic ones.
fn functions<'a>(path: &RepoPath, file: &'a Parsed) -> Vec<Function<'a>> {
    let spelled = |types: Vec<Node>| Vec::from_iter(types.into_iter().map(|kind| file.of(kind)));
    let function = |node: Node<'a>| {
        let body = node.child_by_field_name("body").filter(|_| file.field(node, "type_parameters").is_empty())?;
        let mut parameters = go::types_in(node.child_by_field_name("parameters")?);
        parameters.pop_if(|last| last.parent().is_some_and(|entry| entry.kind() == "variadic_parameter_declaration"));
        Some(Function {
            place: Place { path: path.clone(), line: line_of(node) },
            file,
            receiver: node.child_by_field_name("receiver").and_then(|list| spelled(go::types_in(list)).pop()),
            name: file.field(node, "name"),
            parameters: spelled(parameters),
            results: spelled(go::result_types(node)),
            body,
            calls: descendants(body).filter_map(|node| go::callee(file, node)).collect(),
        })
    };
    file.top_level().into_iter().filter_map(function).collect()
}

impl Function<'_> {
    fn calls_by_name(&self, other: &Function) -> bool {
        self.calls.iter().any(|(_, name)| *name == other.name)
    }

    /// Whether it makes a router, adds a route, looks at a request's path, or gives a server its handler.
    fn has_routes(&self) -> bool {
        let is_routing = |call: &(&str, &str)| {
            matches!(
                call,
                (_, "Handle" | "HandleFunc" | "NewServeMux" | "NewRouter") | ("gin" | "echo", "New" | "Default")
            )
        };
        let dispatches = |node: Node| match node.kind() {
            "selector_expression" => self.file.of(node).ends_with("URL.Path"),
            "keyed_element" => parts(node).first().is_some_and(|key| self.file.of(*key).ends_with("Handler")),
            _ => false,
        };
        self.calls.iter().any(is_routing) || descendants(self.body).any(dispatches)
    }
}

impl Packages<'_> {
    fn beside(&self, function: &Function) -> &[Function<'_>] {
        self.0.get(&function.place.path.parent()).map_or(&[], Vec::as_slice)
    }

    fn builds_a_handler(&self, function: &Function) -> bool {
        let [result, rest @ ..] = &function.results[..] else { return false };
        let is_its_type = |kind: &str| kind.trim_start_matches('*') == result.trim_start_matches('*');
        let serves = |method: &Function| method.name == "ServeHTTP" && method.receiver.is_some_and(is_its_type);
        let mut reached =
            self.beside(function).iter().filter(|helper| function.calls_by_name(helper)).chain([function]);
        let has_routes = HANDLERS.contains(result) && reached.any(Function::has_routes);
        matches!(rest, [] | ["error"]) && (has_routes || self.beside(function).iter().any(serves))
    }

    fn entry(&self, function: &Function) -> Option<GoEntry> {
        let package = go::package_name(function.file)?;
        let (mut imports, can_fail) = (BTreeSet::new(), function.results.len() > 1);
        let call = self.call(function, "", &mut imports, 0)?;
        let call = match function.results[0] {
            "*http.Server" if can_fail => return None,
            "*http.Server" => call + ".Handler",
            _ => call,
        };
        Some(GoEntry { package: package.to_owned(), call, can_fail, imports: Vec::from_iter(imports) })
    }

    /// A call of the function, with arguments. `qualifier` is what the test must put before the names of the function's
    /// package.
    fn call(&self, function: &Function, qualifier: &str, imports: &mut Imports, depth: usize) -> Option<String> {
        let mut value = |kind: &&str| self.value(kind, function, qualifier, imports, depth + 1);
        let start =
            function.receiver.as_ref().map_or(Some(qualifier.to_owned()), |receiver| Some(value(receiver)? + "."))?;
        let arguments: Option<Vec<String>> = function.parameters.iter().map(value).collect();
        Some(format!("{start}{}({})", function.name, arguments?.join(", ")))
    }

    /// An expression of the type `kind`, which is spelled as in the function `user`.
    fn value(
        &self,
        kind: &str,
        user: &Function,
        qualifier: &str,
        imports: &mut Imports,
        depth: usize,
    ) -> Option<String> {
        if let Some((_, value, import)) = STANDARD.iter().find(|(name, ..)| *name == kind) {
            imports.insert((*import).to_owned());
            return Some((*value).to_owned());
        }
        let (mut needed, bare) = (BTreeSet::new(), kind.trim_start_matches('*'));
        let (functions, qualifier, name) = match bare.split_once('.') {
            _ if depth > MAX_DEPTH || HANDLERS.contains(&kind) => return None,
            None => (self.beside(user), qualifier.to_owned(), bare),
            Some((package, name)) => {
                let mut paths = go::imports(user.file).into_iter().map(|import| import.path);
                let import = paths.find(|path| path.ends_with(&format!("/{package}")))?;
                let shared = |folder: &RepoPath| {
                    folder.parts().rev().zip(import.rsplit('/')).take_while(|(a, b)| a == b).count()
                };
                let (_, functions) =
                    self.0.iter().filter(|(folder, _)| shared(folder) > 0).max_by_key(|(folder, _)| shared(folder))?;
                needed.insert(import);
                (&functions[..], format!("{package}."), name)
            }
        };
        let files = functions.chunk_by(|a, b| a.place.path == b.place.path).map(|in_file| in_file[0].file);
        let is_interface =
            files.filter_map(|file| go::type_definition(file, name)).any(|kind| kind.kind() == "interface_type");
        let gives_it = |candidate: &&Function| match candidate.results[..] {
            [result] if is_interface => result.to_lowercase().ends_with(&name.to_lowercase()),
            [result] => result == format!("{}{name}", &kind[..kind.len() - bare.len()]),
            _ => false,
        };
        let is_constructor = |candidate: &&Function| {
            let starts: &[&str] =
                if qualifier.is_empty() { &["New", "Default", "new", "default"] } else { &["New", "Default"] };
            candidate.receiver.is_none() && starts.iter().any(|start| candidate.name.starts_with(start))
        };
        let mut constructors: Vec<&Function> = functions.iter().filter(is_constructor).filter(gives_it).collect();
        constructors.sort_by_key(|constructor| (!constructor.name.contains("Mem"), constructor.parameters.len()));
        let (call, needed) = constructors.into_iter().find_map(|constructor| {
            let mut needed = needed.clone();
            Some((self.call(constructor, &qualifier, &mut needed, depth)?, needed))
        })?;
        imports.extend(needed);
        Some(call)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(files: &[(&str, &str)]) -> Vec<(String, Vec<String>)> {
        let files: Vec<_> =
            files.iter().map(|(path, text)| (RepoPath::new(path).unwrap(), format!("package p\n{text}"))).collect();
        let call = |app: App| match app.entry {
            Entry::Go(entry) => (entry.call, entry.imports),
            _ => unreachable!(),
        };
        go_apps(&files).into_iter().map(call).collect()
    }

    #[test]
    fn the_outermost_handler_is_built_from_constructors() {
        let server = "import \"shop/internal/store\"\n\
            func NewServer(s store.Store, l *slog.Logger) *Server {\n}\n\
            func (s *Server) Routes() http.Handler {\n\tm := http.NewServeMux()\n\tm.Handle(\"/a/\", admin())\n}\n\
            func admin() http.Handler {\n\treturn http.NewServeMux()\n}\n\
            func logged(next http.Handler) http.Handler {\n\t_ = r.URL.Path\n}\n";
        let store = "type Store interface{}\nfunc NewSQLStore(dsn string) *SQLStore {\n}\nfunc NewMemoryStore() *MemoryStore { return nil }\n";
        assert_eq!(
            calls(&[("web/server.go", server), ("internal/store/store.go", store)]),
            [(
                "NewServer(store.NewMemoryStore(), slog.Default()).Routes()".into(),
                vec!["log/slog".into(), "shop/internal/store".into()]
            )]
        );
    }

    #[test]
    fn comments_and_strings_are_not_code() {
        let no_routes = "func health() http.Handler {\n\t// http.NewServeMux()\n\treturn text(\"r.URL.Path\")\n}\n\
            /*\nfunc Old() http.Handler {\n\treturn http.NewServeMux()\n}\n*/\n";
        assert_eq!(calls(&[("main.go", no_routes)]), []);
        let server = "func Serve(\n\tctx context.Context, // one (shared), or none\n\toptions ...Option,\n) *http.Server {\n\
            \t_ = `\n}`\n\treturn &http.Server{Handler: nil}\n}\n";
        assert_eq!(
            calls(&[("main.go", server)]),
            [("Serve(context.Background()).Handler".into(), vec!["context".into()])]
        );
    }

    #[test]
    fn a_handler_that_needs_what_nothing_makes_is_no_application() {
        let text =
            "func NewRouter(db *sql.DB) http.Handler {\n\treturn chi.NewRouter()\n}\nfunc health() http.Handler {\n}\n";
        assert_eq!(calls(&[("main.go", text)]), []);
    }
}
