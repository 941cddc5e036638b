//! Rewrites every use of names that have a successor, with the imports that bring them in.

mod imports;
mod template;

use std::collections::BTreeSet;

use testcraft_domain::Frame;

pub(crate) use self::imports::Imports;
pub(crate) use self::template::{Template, argument_text, fitted, is_read_only_as};
use crate::codebase::{File, Project};
use crate::names::{Binding, assigned, origins};
use crate::python::{below, first_part, last_part};
use crate::splice::Splice;
use crate::syntax::Node;
use crate::version_branches::is_for_other_version;

/// What replaces a name that is gone: another name, or code from a template.
#[derive(Clone, Debug)]
pub(crate) enum Successor {
    /// `module` or `module:name`. With a fall-back, the old name is imported where the new one cannot be.
    Moved {
        to: String,
        needs_fallback: bool,
    },
    Written(Template),
}

/// Old dotted names, with what takes the place of each and of anything below it.
pub(crate) struct Relocation<'a> {
    pub successors: Vec<(String, Successor)>,
    /// A module that cannot be imported any more, so that even its unused imports must go.
    pub retired: Option<&'a str>,
    pub frames: &'a [&'a Frame],
}

/// A use of an old name: the expression that spells it, and its successor.
struct OldUse<'a> {
    node: Node<'a>,
    old: String,
    successor: Successor,
}

impl Relocation<'_> {
    fn successor(&self, dotted: &str) -> Option<Successor> {
        let matching = self.successors.iter().filter_map(|(old, successor)| Some((below(dotted, old)?, successor)));
        match matching.min_by_key(|(rest, _)| rest.len())? {
            ("", successor) => Some(successor.clone()),
            (rest, Successor::Moved { to, needs_fallback }) => {
                let to = if to.contains(':') { format!("{to}.{rest}") } else { format!("{to}:{rest}") };
                Some(Successor::Moved { to, needs_fallback: *needs_fallback })
            }
            (_, Successor::Written(_)) => None,
        }
    }

    pub(crate) fn fix(&self, file: &File, project: &Project) -> Vec<Splice> {
        let bindings = file.bindings();
        let is_concerned = |binding: &&Binding| {
            let package = first_part(&binding.imported);
            self.successors.iter().any(|(old, _)| below(old, package).is_some())
        };
        let mut imports = Imports::new(file, &bindings);
        let mut splices = Vec::new();
        for binding in bindings.iter().filter(is_concerned) {
            let comes_from_it = |node: &Node| {
                let origins = origins(*node, &bindings);
                // `import a.b` and `import a.c` both bind `a`.
                let is_shared = origins.len() > 1 && !binding.is_direct();
                let is_below = |part: Node| binding.meaning(part) == binding.imported;
                origins.iter().any(|origin| origin.item == binding.item) && (!is_shared || node.chain().any(is_below))
            };
            let variables = file.all("identifier").filter(|node| node.is_variable());
            let mut uses: Vec<Node> =
                variables.filter(|node| [node.text(), "*"].contains(&binding.local)).filter(comes_from_it).collect();
            if is_for_other_version(binding.item, &file.path, self.frames) {
                splices.extend(uses.iter().filter_map(|used| self.fix_alternative(binding, *used, &mut imports)));
                continue;
            }
            if self.successor(&binding.imported).is_none() {
                uses.extend(uses.iter().flat_map(|used| uses_of_alias(*used)).collect::<Vec<_>>());
            }
            for (old, successor) in self.successors.iter().filter(|_| binding.local == "*") {
                let passed_on =
                    below(old, &binding.imported).filter(|name| !name.is_empty() && is_exported(name, file, project));
                if let (Some(name), Successor::Written(template)) = (passed_on, successor) {
                    imports.define(binding, template, name);
                }
            }
            let is_fixed = binding.is_aliased()
                || is_exported(binding.local, file, project)
                || uses.iter().any(|used| origins(*used, &bindings).len() > 1 || used.is_target());
            self.fix_binding(binding, &uses, is_fixed, &mut imports, &mut splices);
        }
        splices.extend(imports.splices());
        splices.extend(self.patch_targets(file));
        splices
    }

    fn site<'a>(&self, file: &File, binding: &Binding, variable: Node<'a>) -> Option<OldUse<'a>> {
        let is_listed = |node: &Node| self.successors.iter().any(|(old, _)| *old == binding.meaning(*node));
        let longest = variable.chain().filter(is_listed).last();
        let node = longest.filter(|node| !is_for_other_version(*node, &file.path, self.frames))?;
        let old = binding.meaning(node);
        let successor = match self.successor(&old)? {
            Successor::Written(template)
                if node.called().is_some_and(|call| is_read_only_as(call, &template.alike_in)) =>
            {
                Successor::Moved { to: template.near?, needs_fallback: template.fallback.is_some() }
            }
            other => other,
        };
        Some(OldUse { node, successor, old })
    }

    /// Where an import is one of several for a name, the others may give a module that still has the old attribute.
    fn fix_alternative<'a>(&self, binding: &Binding<'a>, used: Node<'a>, imports: &mut Imports<'a>) -> Option<Splice> {
        let site = self.site(imports.file, binding, used).filter(|_| self.successor(&binding.imported).is_none())?;
        let (object, name) = (site.node.field("object")?.text(), site.node.last_name());
        let new = match &site.successor {
            Successor::Moved { to, .. } => imports.spell(binding, to),
            Successor::Written(template) => {
                let helper = imports.free_name(name);
                imports.define(binding, template, &helper);
                helper
            }
        };
        Some(site.node.replace(format!("({} if hasattr({object}, \"{name}\") else {new})", site.node.text())))
    }

    /// Rewrites one import and its uses. `is_fixed` says that the local name must stay, since more than this file's
    /// uses depend on it.
    fn fix_binding<'a>(
        &self,
        binding: &Binding<'a>,
        uses: &[Node<'a>],
        is_fixed: bool,
        imports: &mut Imports<'a>,
        splices: &mut Vec<Splice>,
    ) {
        let mut sites: Vec<OldUse> = uses.iter().filter_map(|used| self.site(imports.file, binding, *used)).collect();
        let binds_it = binding.is_direct() || !binding.imported.contains('.');
        let is_deeper = |site: &OldUse| site.old.len() > binding.imported.len() && binding.local != "*";
        let is_near_enough = !is_fixed && sites.iter().all(|site| matches!(site.successor, Successor::Moved { .. }));
        let successor = match (self.successor(&binding.imported), sites.first()) {
            (Some(Successor::Written(_)), Some(site)) if is_near_enough => Some(site.successor.clone()),
            (listed, _) => listed,
        };
        match successor.filter(|_| binds_it && !sites.iter().any(is_deeper)) {
            Some(Successor::Moved { to, .. }) if to.replace(':', ".") == binding.imported => {}
            Some(Successor::Moved { to, needs_fallback }) => {
                let name = last_part(&to);
                let keeps_name = is_fixed || needs_fallback || binding.local == "*" || imports.is_taken(name);
                let local = if keeps_name { binding.local } else { name };
                splices.extend(uses.iter().filter(|_| local != binding.local).map(|used| used.replace(local)));
                imports.rebind(binding, &to, local, needs_fallback);
            }
            Some(Successor::Written(template))
                if is_fixed && !binding.is_aliased() || !sites.iter().all(|s| template.fits(s.node)) =>
            {
                imports.define(binding, &template, binding.local);
                imports.remove(binding);
            }
            _ => {
                if binding.local == "*" {
                    let defined = assigned(imports.file.tree.root());
                    sites.retain(|site| !defined.contains(site.node.text()));
                }
                // Inner uses go first, so that an outer call is written from arguments that are already fixed.
                for site in sites.iter().rev() {
                    let splice = fix_use(site, binding, imports, splices);
                    splices.push(splice);
                }
                let is_unused =
                    sites.len() == uses.len() && (!sites.is_empty() || self.successor(&binding.imported).is_some());
                let is_retired = (uses.is_empty() || binding.local == "*")
                    && self.retired.is_some_and(|module| below(&binding.imported, module).is_some());
                if is_unused && binding.local != "*" || is_retired {
                    imports.remove(binding);
                }
            }
        }
    }

    /// Dotted names that `mock.patch` and its like take as text.
    fn patch_targets(&self, file: &File) -> Vec<Splice> {
        let fix = |call: Node| {
            let target = call.first_argument()?;
            let Successor::Moved { to, .. } = self.successor(target.content()?)? else { return None };
            Some(Splice::new(target.content_range()?, to.replace(':', ".")))
        };
        file.all("call").filter(|call| call.takes_a_target()).filter_map(fix).collect()
    }
}

/// Adds the names under which the project's own modules pass on a library's module, as `compat.Image` for `PIL.Image`.
pub(crate) fn with_reexports(mut successors: Vec<(String, Successor)>, project: &Project) -> Vec<(String, Successor)> {
    let mut more = Vec::new();
    let packages = BTreeSet::from_iter(successors.iter().map(|(old, _)| first_part(old)));
    for file in packages.into_iter().flat_map(|package| project.mentioning(package)) {
        for binding in
            file.bindings().iter().filter(|binding| binding.statement.scope().is("module") && binding.local != "*")
        {
            let passed = if binding.is_direct() { &binding.imported } else { binding.local };
            let below_it = |(old, new): &(String, Successor)| {
                let rest = below(old, passed).filter(|rest| !rest.is_empty())?;
                let new = match new {
                    Successor::Moved { to, needs_fallback: false }
                        if let Some(new) = below(&to.replace(':', "."), passed) =>
                    {
                        Successor::Moved {
                            to: format!("{}:{}.{new}", file.module, binding.local),
                            needs_fallback: false,
                        }
                    }
                    other => other.clone(),
                };
                Some((format!("{}.{}.{rest}", file.module, binding.local), new))
            };
            let aliases = Vec::from_iter(successors.iter().filter_map(below_it));
            more.extend(aliases.into_iter().filter(|_| is_exported(binding.local, file, project)));
        }
    }
    successors.append(&mut more);
    successors
}

fn fix_use<'a>(site: &OldUse<'a>, binding: &Binding<'a>, imports: &mut Imports<'a>, made: &[Splice]) -> Splice {
    match &site.successor {
        Successor::Moved { to, needs_fallback: true } => {
            site.node.replace(imports.with_fallback(binding, to, &site.old))
        }
        Successor::Moved { to, .. } => site.node.replace(imports.spell(binding, to)),
        Successor::Written(template) => {
            let inlined = template.inline(site.node, made, &mut |name| imports.spell(binding, name));
            inlined.unwrap_or_else(|| {
                let is_bare = site.node.is("identifier");
                let name = if is_bare { site.node.text().to_owned() } else { imports.free_name(last_part(&site.old)) };
                imports.define(binding, template, &name);
                site.node.replace(name)
            })
        }
    }
}

/// The uses of `c` after `c = module`.
fn uses_of_alias(module: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let alias =
        module.parent_of_kind("assignment").filter(|_| module.role() == "right").map(|node| node.field_text("left"));
    let later = alias.into_iter().flat_map(move |_| module.scope().all("identifier"));
    later.filter(move |used| Some(used.text()) == alias && used.role() == "object" && used.start() > module.start())
}

/// Whether other files may take a name from this one.
fn is_exported(name: &str, file: &File, project: &Project) -> bool {
    // Only the last part is compared, since tests often import their helpers by a shorter name than the canonical one.
    let module = last_part(&file.module);
    let dotted = format!("{module}.{name}");
    let takes_it = |other: &&File| {
        let is_it = |binding: &Binding| {
            binding.imported.ends_with(&dotted) || binding.local == "*" && last_part(&binding.imported) == module
        };
        other.path != file.path && (other.tree.text.contains(&dotted) || other.bindings().iter().any(is_it))
    };
    let is_listed = |string: Node| string.content() == Some(name) && string.statement().text().starts_with("__all__");
    file.all("string").any(is_listed) || project.mentioning(name).iter().any(takes_it)
}
