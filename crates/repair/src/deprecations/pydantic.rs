//! Rules for pydantic 2 that need to know which classes are models. `tables/pydantic.toml` has the others.

use std::collections::BTreeSet;

use super::{Failures, Rule, rewrites};
use crate::codebase::{File, Project};
use crate::names::resolve;
use crate::python::{first_part, words};
use crate::relocate::Imports;
use crate::splice::Splice;
use crate::syntax::Node;
use crate::{Codebase, Repair, RepairKind, pattern};

const PACKAGES: [&str; 2] = ["pydantic", "pydantic_settings"];

pub(super) const RULES: [Rule; 4] = [
    (r"Field required|\b422\b", "class", "pydantic 2 gives an optional field no default", optional_fields),
    ("non-annotated attribute", "class", "pydantic 2 needs a type on every field", untyped_fields),
    ("use `pydantic.RootModel`", "__root__", "pydantic 2 has RootModel in place of __root__", root_models),
    ("class-based `config` is deprecated", "Config", "pydantic 2 has model_config in place of Config", configs),
];

/// Moves a project that uses nothing of pydantic 2 to the copy of pydantic 1 that comes with it.
pub fn compatibility_repair(code: &Codebase) -> Option<Repair> {
    let project = Project::new(code);
    // FastAPI hands its models to the pydantic that is installed.
    let uses_2 = |file: &File| {
        is_migrated(file)
            || has_new_options(file)
            || file.bindings().iter().any(|it| first_part(&it.imported) == "fastapi")
    };
    if !code.has_release("pydantic 2")
        || project.owns("pydantic")
        || project.mentioning("import").into_iter().any(uses_2)
    {
        return None;
    }
    let explanation = "pydantic 2 keeps the old interface as pydantic.v1";
    let caveat = "the models are still those of pydantic 1, which do not mix with new ones";
    project.repair(RepairKind::Guess, "pydantic", explanation, |file| {
        let bindings = file.bindings();
        let is_pydantic = |name: &Node| first_part(name.text()) == "pydantic";
        let modules = bindings.iter().filter_map(|binding| binding.statement.field("module_name")).filter(is_pydantic);
        let in_from = modules.map(|module| Splice::insert(module.start() + "pydantic".len(), ".v1"));
        let whole = bindings.iter().filter(|binding| !binding.is_from() && binding.imported == "pydantic");
        let aliased = whole.map(|binding| binding.item.replace(format!("pydantic.v1 as {}", binding.local)));
        in_from.chain(aliased).map(|splice| splice.with_caveat(caveat)).collect()
    })
}

/// Whether it passes options of pydantic 2, which pydantic 1 would ignore without a word.
fn has_new_options(file: &File) -> bool {
    let settings = pattern!(
        r"\b(from_attributes|populate_by_name|str_\w+_(lower|upper|length|whitespace)|validate_default|pydantic_settings)\b"
    );
    let is_new = |keyword: Node| {
        let is_of_a_field =
            keyword.inside("call").is_some_and(|call| pattern!("^(Field|con[a-z]+)$").is_match(call.callee()));
        is_of_a_field && pattern!("^(pattern|strict|frozen|(validation|serialization)_alias)$").is_match(keyword.name())
    };
    settings.is_match(&file.tree.text) || file.all("keyword_argument").any(is_new)
}

fn is_migrated(file: &File) -> bool {
    let signs =
        pattern!(r"\b(model_(config|dump\w*|validat\w+|fields)|field_validator|TypeAdapter|RootModel|pydantic\.v1)\b");
    signs.is_match(&file.tree.text)
}

/// The names of the project's classes that derive from a model of pydantic's.
fn model_names<'a>(project: &'a Project) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for file in project.mentioning("pydantic") {
        let bindings = file.bindings();
        let is_model = |base: Node| {
            let dotted = resolve(base.field("value").unwrap_or(base), &bindings);
            PACKAGES.contains(&first_part(&dotted))
                && pattern!(r"(Model|Settings)$").is_match(&dotted)
                && !dotted.contains(".v1.")
        };
        names.extend(
            file.all("class_definition").filter(|class| class.items("superclasses").any(is_model)).map(Node::name),
        );
    }
    let mut classes =
        Vec::from_iter(project.mentioning("class ").into_iter().flat_map(|file| file.all("class_definition")));
    while let Some(index) = classes.iter().position(|class| bases(*class).any(|base| names.contains(base))) {
        names.insert(classes.swap_remove(index).name());
    }
    names
}

/// The last names of a class's bases, without their type arguments.
fn bases(class: Node<'_>) -> impl Iterator<Item = &str> {
    class.items("superclasses").map(|base| base.field("value").unwrap_or(base).last_name())
}

fn models<'a>(failures: &Failures, file: &'a File) -> Vec<Node<'a>> {
    let names = model_names(failures.project);
    file.all("class_definition")
        .filter(|class| names.contains(class.name()) && bases(*class).next().is_some())
        .collect()
}

/// A class's public assignments, with or without a value.
fn fields(class: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let assignments = class.body().into_iter().filter_map(Node::only_child).filter(|node| node.is("assignment"));
    assignments.filter(|field| pattern!(r"^[^\W_]\w*$").is_match(field.field_text("left")))
}

/// In a file that is written for pydantic 2, a field may be required on purpose, so only those that failed change.
fn optional_fields(failures: &Failures, file: &File) -> Vec<Splice> {
    let admits_none = pattern!(
        r#"^['"]?(\w+\.)?(Optional\[|Any['"]?$|Union\[(None,|.*, *None\]['"]?$))|^['"]?None *\||\| *None['"]?$"#
    );
    let has_failed = |field: Node| {
        failures.says(&format!(r"(?m)^([\w.]+\.)?{}\n +Field required", field.field_text("left"))).is_some()
    };
    let fix = |field: Node| {
        let annotation = field.field_text("type").split_whitespace().collect::<Vec<_>>().join(" ");
        if !admits_none.is_match(&annotation) || is_migrated(file) && !has_failed(field) {
            return None;
        }
        let Some(value) = field.field("right") else { return Some(Splice::insert(field.end(), " = None")) };
        let is_option = |argument: &Node| argument.is("keyword_argument") && !argument.name().starts_with("default");
        if value.callee() != "Field" || !value.arguments().iter().all(is_option) {
            return None;
        }
        Some(match value.arguments().first() {
            Some(first) if first.starts_its_line() => {
                Splice::insert(first.start(), format!("default=None,\n{}", first.indent()))
            }
            Some(first) => Splice::insert(first.start(), "default=None, "),
            None => value.append_argument("default=None"),
        })
    };
    let splices = models(failures, file).into_iter().flat_map(fields).filter_map(fix);
    splices
        .map(|splice| {
            splice.with_caveat("in a model that was written for pydantic 2, the field is required on purpose")
        })
        .collect()
}

/// A field gets the type that a base class gives it, or else that of its default, as it did in pydantic 1.
fn untyped_fields(failures: &Failures, file: &File) -> Vec<Splice> {
    let fix = |class: Node, field: Node| {
        let (name, value) = (field.field("left")?, field.field("right").filter(|_| field.field("type").is_none())?);
        let inherited = inherited_type(failures.project, class, name.text(), 0);
        let is_known = |annotation: &&str| {
            let mut names = words(annotation).filter(|word| word.starts_with(char::is_uppercase) && *word != "None");
            !annotation.contains("Literal") && names.all(|name| words(&file.tree.text).any(|word| word == name))
        };
        let annotation = inherited.filter(is_known).or_else(|| type_of(value))?;
        (name.text() != "model_config").then(|| Splice::insert(name.end(), format!(": {annotation}")))
    };
    let models = models(failures, file);
    models.into_iter().flat_map(|class| fields(class).filter_map(move |field| fix(class, field))).collect()
}

fn inherited_type<'a>(project: &'a Project, class: Node, name: &str, depth: usize) -> Option<&'a str> {
    const MAX_DEPTH: usize = 10;
    let mut bases =
        bases(class).filter(|_| depth < MAX_DEPTH).flat_map(|base| project.definitions("class_definition", base));
    bases.find_map(|(_, base)| {
        let own = fields(base).find(|field| field.field_text("left") == name).and_then(|field| field.field("type"));
        own.map(Node::text).or_else(|| inherited_type(project, base, name, depth + 1))
    })
}

fn type_of(value: Node<'_>) -> Option<&str> {
    Some(match value.kind() {
        "string" | "concatenated_string" if value.prefix().contains('b') => "bytes",
        "string" | "concatenated_string" => "str",
        "integer" => "int",
        "true" | "false" => "bool",
        "dictionary" => "dict",
        "float" | "list" | "set" | "tuple" => value.kind(),
        "unary_operator" => return type_of(value.field("argument")?),
        "call" if value.callee() == "Field" => {
            return type_of(value.first_argument().or_else(|| value.keyword("default")?.field("value"))?);
        }
        "call" if value.callee().starts_with(char::is_uppercase) => value.field_text("function"),
        // A member of an enumeration.
        "attribute" if value.field("object")?.last_name().starts_with(char::is_uppercase) => value.field_text("object"),
        _ => return None,
    })
}

fn root_models(_: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let mut imports = Imports::new(file, &bindings);
    let names = file.all("identifier").filter(|name| name.text() == "__root__");
    let caveat = "a RootModel is dumped as its value, where the old model gave a dictionary with __root__";
    let mut splices = Vec::from_iter(names.map(|name| name.replace("root").with_caveat(caveat)));
    for class in file.all("class_definition") {
        let has_root = class.in_scope("assignment").any(|field| field.field_text("left") == "__root__");
        let base = class.items("superclasses").find(|base| has_root && base.last_name() == "BaseModel");
        splices.extend(base.map(|base| base.replace(imports.spell_at(base, "pydantic:RootModel"))));
    }
    imports.remove_unused(&splices);
    [splices, imports.splices()].concat()
}

/// Only a class of plain settings is turned into a dictionary.
fn configs(failures: &Failures, file: &File) -> Vec<Splice> {
    let bindings = file.bindings();
    let mut imports = Imports::new(file, &bindings);
    let (renames, mut splices) = (rewrites::silent_splices(file, failures.project.code), Vec::new());
    for model in models(failures, file) {
        let Some(config) = model.in_scope("class_definition").find(|class| class.name() == "Config") else { continue };
        if fields(config).count() == config.body().len()
            && bases(config).next().is_none()
            && config.all("comment").next().is_none()
        {
            let is_settings = bases(model).any(|base| base.ends_with("Settings"));
            let target = if is_settings { "pydantic_settings:SettingsConfigDict" } else { "pydantic:ConfigDict" };
            let renamed = |node: Node| node.edited(renames.iter().filter(|splice| splice.is_within(node)).cloned());
            let options = fields(config)
                .filter_map(|field| Some([field.field("left")?, field.field("right")?].map(renamed).join("=")));
            let call = format!("{}({})", imports.spell_at(config, target), Vec::from_iter(options).join(", "));
            splices.push(config.replace(format!("model_config = {call}")));
        }
    }
    [splices, imports.splices()].concat()
}
