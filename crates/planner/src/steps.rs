//! Drafts the tasks around the code: preparation, integration, documentation, deployment and validation.

use serde_json::{Value, json};
use testcraft_domain::RepoPath;
use testcraft_feature::{Category, Check, Command, FileCheck, FileEdit, NewFile, Operation, Probe};

use super::dialect::{one_line, shell_word};
use super::draft::{Draft, Drafts, Tier};
use super::editor::Change;
use super::project::is_test;
use super::resources::Feature;
use super::side::Side;
use super::suites::unattended;
use super::text::{found, pattern};
use super::words::{file_name, pascal};
use super::{Refusal, backend};

const CODE: [Category; 5] =
    [Category::Infrastructure, Category::Database, Category::Service, Category::Api, Category::Ui];

/// Returns the packages that the task installs.
pub(super) fn prepare(drafts: &mut Drafts, feature: &Feature) -> Result<Vec<String>, Refusal> {
    let mut draft = Draft::new("prepare", "Get what the feature needs", Category::Infrastructure);
    let (wanted, mut installed) = (&feature.parts.packages, Vec::new());
    for (tier, packages) in [(Tier::Server, &wanted.server), (Tier::Client, &wanted.client)] {
        if packages.is_empty() {
            continue;
        }
        let side = drafts.side(tier)?;
        let name = |package: &str| found(r"^(@?[\w./-]+)", package).unwrap_or_default().to_lowercase();
        let is_missing = |package: &&String| {
            !side.tools.declared.contains(&name(package))
                && !side.tools.declared.contains(&name(package).replace('_', "-"))
        };
        let (types, others): (Vec<&String>, Vec<&String>) =
            packages.iter().filter(is_missing).partition(|package| package.starts_with("@types/"));
        for (flag, packages) in
            [("", &others), (" -D", &types)].into_iter().filter(|(_, packages)| !packages.is_empty())
        {
            let words: Vec<String> = packages.iter().map(|package| shell_word(package)).collect();
            let install = side.command(&format!("{}{flag} {}", side.tools.install, words.join(" ")));
            draft.task.commands.push(Command { retries: 2, ..install });
        }
        for (package, list) in others.iter().filter_map(|package| Some((package, side.tools.requirements.as_ref()?))) {
            match list.name().ends_with(".txt") {
                true => draft.change(tier, list, Change::Append(format!("{package}\n"))),
                false => draft.leave(Some(list), format!("listing {package} among the dependencies")),
            }
        }
        installed.extend(others.into_iter().chain(types).cloned());
    }
    for (name, _) in feature.parts.environment.iter().filter(|(_, variable)| !variable.optional) {
        let is_set =
            drafts.side(Tier::Server)?.command(&format!("test -n \"${name}\" || grep -Eqs '^(export )?{name}=.' .env"));
        let (error_message, name) =
            (format!("set {name} in the environment or in the server's .env"), format!("{name} is set"));
        draft.task.validation.preconditions.push(Check { name, error_message, ..Check::that(Probe::Command(is_set)) });
    }
    if !installed.is_empty() || !draft.task.validation.preconditions.is_empty() {
        drafts.push(draft, &[]);
    }
    Ok(installed)
}

pub(super) fn integrate(drafts: &mut Drafts, feature: &Feature) -> Result<(), Refusal> {
    let mut draft = Draft::new("integrate", "Join the feature to the project", Category::Integration);
    backend::attach(drafts, feature, &mut draft)?;
    draft.task.files.modify.clone_from(&feature.parts.edits);
    for reason in feature.resources.iter().filter_map(|resource| resource.untested.clone()) {
        draft.leave(None, reason);
    }
    for (tier, side) in touched(drafts) {
        let mut checks: Vec<(&str, Command)> =
            side.tools.check_types.iter().map(|command| ("the types agree", side.command(command))).collect();
        if let Some((python, load)) =
            drafts.server().ok().and_then(|server| server.loader.as_ref()).filter(|_| tier == Tier::Server)
        {
            let endpoints = feature.parts.api.values().flat_map(|module| module.endpoints.values());
            let mut paths: Vec<String> = endpoints.map(|endpoint| format!("'{}'", endpoint.path)).collect();
            paths.dedup();
            let served = format!("; assert {{{}}} <= set(app.openapi()['paths'])", paths.join(", "));
            let script = shell_word(&format!("{load}{}", if paths.is_empty() { "" } else { &served }));
            let mut command = side.command(&format!("{python} -c {script}"));
            let root = side.dialect().import_root.below(&side.folder).filter(|root| !root.is_empty());
            command.environment.extend(root.map(|root| ("PYTHONPATH".into(), root.into())));
            checks.push(("the application loads, and serves the new paths", command));
        }
        let check =
            |(name, command): (&str, Command)| Check { name: name.into(), ..Check::that(Probe::Command(command)) };
        draft.task.validation.integration_checks.extend(checks.into_iter().map(check));
    }
    let registrations = drafts.all.iter().flat_map(Draft::registrations);
    let is_registered = |(path, text): (&RepoPath, &str)| {
        Check::that(Probe::File(FileCheck { path: path.clone(), contains: Some(text.into()), matches: None }))
    };
    draft.task.validation.integration_checks.extend(registrations.map(is_registered));
    drafts.push(draft, &CODE);
    Ok(())
}

pub(super) fn document_and_deploy(
    drafts: &mut Drafts,
    feature: &Feature,
    modules: &[Value],
    packages: &[String],
) -> Result<(), Refusal> {
    let (parts, project) = (&feature.parts, drafts.project);
    let renderer =
        &drafts.side(Tier::Server).or_else(|refusal| drafts.side(Tier::Client).map_err(|_| refusal))?.renderer;
    let [docs, doc] = ["docs", "doc"].map(|name| RepoPath::root().child(name));
    let folder = if project.has_files_in(&doc) && !project.has_files_in(&docs) { doc } else { docs };
    let path = folder.child("features").child(&format!("{}.md", file_name(&parts.name)));
    let pages = parts
        .components
        .iter()
        .filter_map(|(name, component)| Some(json!({ "name": pascal(name), "route": component.route.as_ref()? })));
    let builds: Vec<Command> =
        touched(drafts).iter().filter_map(|(_, side)| Some(side.command(side.tools.build.as_ref()?))).collect();
    let variables = json!({
        "title": parts.name,
        "description": parts.description,
        "requirements": parts.requirements,
        "modules": modules,
        "tables": feature.tables.iter().map(|table| table.view()).collect::<Vec<_>>(),
        "pages": pages.collect::<Vec<_>>(),
        "environment": parts.environment.iter().map(|(name, variable)| json!({ "name": name, "description": variable.description, "optional": variable.optional })).collect::<Vec<_>>(),
        "packages": packages,
        "builds": builds.iter().map(Command::to_string).collect::<Vec<_>>(),
        // The page is committed, so it must not hold the user's local path from --python.
        "migrate": drafts.migrate.as_ref().map(|command| drafts.project.interpreter.iter().fold(command.clone(), |command, named| command.replace(&shell_word(named), "python"))),
    });
    let mut document = Draft::new("document", "Document the feature", Category::Documentation);
    document.task.files.create.push(NewFile::new(path.clone(), renderer.text("docs/feature", &variables)?));
    drafts.push(document, &[Category::Integration]);

    let mut deploy = Draft::new("deploy", "Prepare the deployment", Category::Deployment);
    let section = renderer.text("docs/deployment", &variables)?;
    deploy.task.files.modify.push(FileEdit::new(path, Operation::Append, None, section));
    deploy.task.commands = builds;
    if !parts.environment.is_empty() {
        let (folder, names) = (&drafts.side(Tier::Server)?.folder, [".env.example", ".env.sample", ".env.template"]);
        let listed =
            folder.ancestors().flat_map(|folder| names.map(|name| folder.child(name))).find(|path| project.has(path));
        let text = listed.as_ref().map(|path| project.text(path)).unwrap_or_default();
        let new =
            parts.environment.iter().filter(|(name, _)| !pattern(&format!(r"^(export )?{name}=")).is_match(&text));
        let comment =
            |text: &str| if text.trim().is_empty() { String::new() } else { format!("# {}\n", one_line(text)) };
        let lines: String =
            new.map(|(name, variable)| format!("{}{name}=\n", comment(&variable.description))).collect();
        match listed {
            _ if lines.is_empty() => {}
            Some(path) => deploy.task.files.modify.push(FileEdit::new(path, Operation::Append, None, lines)),
            None => deploy.task.files.create.push(NewFile::new(folder.child(names[0]), lines)),
        }
    }
    drafts.push(deploy, &[Category::Testing, Category::Documentation]);
    Ok(())
}

pub(super) fn validate(drafts: &mut Drafts) {
    let mut draft = Draft::new("validate", "Run all of the project's tests", Category::Validation);
    for (tier, side) in touched(drafts) {
        let files: Vec<RepoPath> = drafts.sources(tier).map(|source| source.path.clone()).collect();
        let format = side.tools.format_files.as_ref().map(|command| side.command_on(command, &files));
        draft.task.commands.extend(format.map(|command| Command { continue_on_error: true, ..command }));
        let has_tests = files.iter().chain(drafts.project.sources(&side.folder, side.dialect().is_python)).any(is_test);
        draft.task.commands.extend(has_tests.then(|| unattended(side.command(&side.tools.test_all))));
    }
    draft.task.commands.dedup();
    drafts.push(draft, &[Category::Deployment]);
}

/// The sides that get new files.
fn touched<'a>(drafts: &Drafts<'a>) -> Vec<(Tier, &'a Side)> {
    let tiers = [Tier::Server, Tier::Client].into_iter().filter(|tier| drafts.sources(*tier).next().is_some());
    tiers.filter_map(|tier| Some((tier, drafts.side(tier).ok()?))).collect()
}
