//! Finds the routes that no call adds: NestJS's controllers, and the files of Next.js.

use super::contract::guard;
use super::{MountChain, Route, VERBS, paths};
use crate::codebase::File;
use crate::model::{ANY_METHOD, Endpoint, Framework};
use crate::program::Program;
use crate::syntax::{Kind, Node};

pub(super) fn endpoints(program: &Program) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    if program.uses("@nestjs/") {
        let prefix = program.calls().find(|call| call.word() == "setGlobalPrefix").and_then(|call| call.argument(0));
        let prefix = prefix.map(|path| program.text(path)).unwrap_or_default();
        let classes = program.scripts().flat_map(|file| file.all(Kind::Class));
        endpoints.extend(classes.filter_map(|class| controller(program, class, &prefix)).flatten());
    }
    let has_next = |file: &File| file.path.name() == "package.json" && file.text.contains("\"next\"");
    for home in program.codebase.files.values().filter(|file| has_next(file)) {
        endpoints.extend(program.scripts().filter_map(|file| next_file(program, file, home)).flatten());
    }
    endpoints
}

fn controller<'a>(program: &Program<'a>, class: Node<'a>, prefix: &str) -> Option<Vec<Endpoint>> {
    let path_of = |call: Node<'a>| {
        program.setting(call, "path").or(call.argument(0)).map(|path| program.text(path)).unwrap_or_default()
    };
    let guard_of = |holder: Node<'a>| {
        let mut guards = holder.decorators().filter(|decorator| decorator.word() == "UseGuards");
        guards.find_map(|decorator| guard(program, decorator))
    };
    let marked = class.decorators().find(|decorator| decorator.word() == "Controller")?;
    let chain =
        MountChain { prefix: paths::joined(prefix, &path_of(marked), false), guard: guard_of(class), root: None };
    let mut endpoints = Vec::new();
    for (method, call) in
        class.each(Kind::Function).flat_map(|method| method.decorators().map(move |decorator| (method, decorator)))
    {
        let verb = call.word().to_lowercase();
        if VERBS.contains(&verb.as_str()) || verb == "all" {
            let methods = vec![if verb == "all" { ANY_METHOD.into() } else { verb }];
            let route =
                Route { at: call, framework: Framework::Nest, methods, handler: Some(method), guard: guard_of(method) };
            endpoints.extend(route.endpoints(program, &chain, &path_of(call)));
        }
    }
    Some(endpoints)
}

fn next_file<'a>(program: &Program<'a>, file: &'a File, manifest: &File) -> Option<Vec<Endpoint>> {
    let inner = file.path.below(&manifest.path.parent())?;
    let (stem, _) = inner.strip_prefix("src/").unwrap_or(inner).rsplit_once('.')?;
    let in_app = stem.strip_prefix("app").and_then(|rest| rest.strip_suffix("/route"));
    let path = in_app.or_else(|| {
        Some(stem.strip_prefix("pages").filter(|rest| rest.starts_with("/api/"))?.trim_end_matches("/index"))
    })?;
    let parts = path.split('/').filter(|part| !part.starts_with('(')).map(|part| match part.trim_matches(['[', ']']) {
        name if name == part => name.to_owned(),
        name => name.strip_prefix("...").map_or(format!("{{{name}}}"), |rest| format!("{{{rest}...}}")),
    });
    let path = parts.collect::<Vec<_>>().join("/");
    let route = |export: Node<'a>| {
        let method = match export.text() {
            "default" if in_app.is_none() => ANY_METHOD,
            name => {
                Some(name).filter(|name| in_app.is_some() && VERBS.iter().any(|verb| verb.to_uppercase() == *name))?
            }
        };
        let methods = vec![method.into()];
        Some(Route { at: export, framework: Framework::Next, methods, handler: export.first(), guard: None })
    };
    let routes = file.exports().filter_map(route);
    Some(routes.flat_map(|route| route.endpoints(program, &MountChain::default(), &path)).collect())
}
