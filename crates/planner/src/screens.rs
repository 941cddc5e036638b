//! Drafts React's contexts and components, and the functions through which they call the new endpoints.

use serde_json::{Value, json};
use testcraft_feature::Category;
use testcraft_feature::specification::Component;

use super::Refusal;
use super::backend::functions;
use super::client::context_name;
use super::draft::{Draft, Drafts, Tier, Visibility};
use super::editor::Change;
use super::fields::{refuse_among, views};
use super::imports::Symbol;
use super::resources::Feature;
use super::suites::Suite;
use super::syntax::Syntax;
use super::words::{SCRIPT_WORDS, camel, kebab, pascal, words};

pub(super) fn callers(drafts: &mut Drafts, feature: &Feature, modules: &[Value]) -> Result<(), Refusal> {
    let has_own_screens = !feature.parts.contexts.is_empty()
        || feature.parts.components.names().any(|name| !feature.is_screen_of_a_resource(name));
    for (name, module) in feature.parts.api.names().zip(modules) {
        if !has_own_screens && feature.resource(name).is_none_or(|resource| resource.page.is_none()) {
            continue;
        }
        let client = drafts.client()?;
        let path = client.folder("api").child(&format!("{}.{}", kebab(name), client.side.dialect().extension));
        let title = format!("Call the endpoints of {} from the browser", words(name));
        let mut draft = Draft::of_part("client", name, title, Category::Ui);
        let rendered = client.side.renderer.file("react/client", &json!({ "module": module }))?;
        draft.add(Tier::Client, &path, rendered, Visibility::Shared);
        draft.wait_for(&format!("api-{}", kebab(name)), "it calls them".into());
        drafts.push(draft, &[Category::Infrastructure]);
    }
    Ok(())
}

pub(super) fn contexts(drafts: &mut Drafts, feature: &Feature) -> Result<(), Refusal> {
    let mut wrapping = Draft::new("providers", "Put the providers around the application", Category::Ui);
    let mut providers = Vec::new();
    for (given_name, context) in feature.parts.contexts.iter() {
        let (client, name, at) = (drafts.client()?, context_name(given_name), format!("contexts.{given_name}"));
        let actions: Vec<String> = context.actions.names().chain([name.as_str()]).map(camel).collect();
        let names = context.state.names().chain(actions.iter().map(String::as_str));
        refuse_among(&at, names, &[SCRIPT_WORDS, "children value"])?;
        let path = client.component_path(drafts.project, "contexts context providers", &format!("{name}Context"));
        let mut draft = Draft::of_part("context", given_name, format!("Write {name}Context"), Category::Ui);
        let actions = functions(&mut draft, &path, &format!("{at}.actions"), &context.actions, false)?;
        let view = json!({ "name": name, "description": context.description, "state": views(&context.state), "actions": actions });
        let rendered = client.side.renderer.file("react/context", &json!({ "context": view }))?;
        draft.add(Tier::Client, &path, rendered, Visibility::Shared);
        wrapping.wait_for(&draft.task.id, String::new());
        drafts.push(draft, &[Category::Infrastructure]);
        providers.push(Symbol::named(&format!("{name}Provider"), &path));
    }
    if providers.is_empty() {
        return Ok(());
    }
    let names: Vec<String> = providers.iter().map(|symbol| symbol.name.clone()).collect();
    if let Some((file, change)) = drafts.client()?.providing(drafts.project, &names) {
        for change in providers.into_iter().map(Change::Import).chain([change]) {
            wrapping.change(Tier::Client, &file, change);
        }
    } else {
        let names = names.join(" and ");
        wrapping.leave(None, format!("putting {names} around the application, whose root element was not found"));
    }
    drafts.push(wrapping, &[]);
    Ok(())
}

pub(super) fn components(drafts: &mut Drafts, feature: &Feature, suites: &mut Vec<Suite>) -> Result<(), Refusal> {
    for (given_name, component) in feature.parts.components.iter() {
        let (client, name, at) = (drafts.client()?, pascal(given_name), format!("components.{given_name}"));
        refuse_among(&at, component.props.names(), &[SCRIPT_WORDS, "key"])?;
        let folders = if component.route.is_some() { "pages views screens" } else { "components" };
        let (path, view) =
            (client.component_path(drafts.project, folders, &name), json!({ "component": view(&name, component) }));
        let mut draft = Draft::of_part("component", given_name, format!("Write {name}"), Category::Ui);
        draft.add(Tier::Client, &path, client.side.renderer.file("react/component", &view)?, Visibility::Shared);
        if component.code.is_none() {
            draft.leave(Some(&path), format!("the body of {at}"));
        }
        if let Some(route) = &component.route {
            match client.routing(drafts.project, route, &name) {
                Some((file, _)) if drafts.project.text(&file).contains(&format!("path=\"{route}\"")) => {
                    return Err(Refusal(format!("{at}: {file} has a route {route} already")));
                }
                Some((file, change)) => {
                    draft.change(Tier::Client, &file, Change::Import(Symbol::named(&name, &path)));
                    draft.change(Tier::Client, &file, change);
                }
                None => draft
                    .leave(Some(&path), format!("showing {name} at {route}, since no table of React Router was found")),
            }
        }
        if !feature.parts.contexts.is_empty() {
            draft.wait_for("providers", String::new());
        }
        let mut suite =
            Suite::new(Tier::Client, &at, &name, client.side.test_path(&path, path.stem()), &component.tests);
        let mut pages = feature.resources.iter().filter_map(|resource| resource.page.clone());
        suite.helpers = pages.find(|(page, _)| page == given_name).map(|(_, helpers)| helpers);
        let used = Syntax::parse(component.code.as_deref().unwrap_or_default(), false).used_names();
        let stands_alone = component.props.is_empty() && !used.iter().any(|name| client.is_hook_of_the_project(name));
        if stands_alone && component.form.as_ref().is_some_and(|form| !form.fields.is_empty()) {
            suite.add("shows its fields".into(), client.side.renderer.body("react/fields", &view)?);
        }
        match client.can_test {
            true => suites.push(suite),
            false if suite.cases.is_empty() => {}
            false => draft
                .leave(Some(&path), format!("tests of {name}, which need @testing-library/react with vitest or jest")),
        }
        drafts.push(draft, &[Category::Infrastructure]);
    }
    Ok(())
}

fn view(name: &str, component: &Component) -> Value {
    let form = component.form.as_ref().map(|form| json!({ "fields": views(&form.fields), "submit": form.submit.as_deref().unwrap_or("Save"), "initial": form.initial }));
    json!({ "name": name, "description": component.description, "props": views(&component.props), "form": form, "code": component.code })
}
