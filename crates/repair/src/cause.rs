//! Groups failures by cause, and recognises those that the environment causes.

use testcraft_domain::{ErrorDetails, TestError};

use crate::codebase::{File, Project};
use crate::deprecations::{Failures, has_successor};
use crate::python::first_part;
use crate::symptom::{Missing, chain, missing};
use crate::{Codebase, known_repairs, pattern, stale_references};

/// A key that failures with one cause share.
pub fn cause_of(error: &TestError) -> String {
    let details = &error.details;
    let frame = details.frames.last();
    let place = frame.map_or_else(
        || error.id.0.split('[').next().unwrap_or_default().to_owned(),
        |frame| format!("{}:{}", frame.path, frame.line),
    );
    let subject = match missing(details) {
        Some(Missing::Module(module)) => format!("no module {module}"),
        Some(Missing::Name { module, name }) => return format!("no {name} in {module}"),
        // `None` lacks everything, so there the place tells more than the name.
        Some(Missing::Member { owner, name }) if owner == "NoneType" => format!("no {name} in None at {place}"),
        Some(Missing::Member { name, .. }) => format!("no attribute {name}"),
        Some(Missing::Keyword { function, name }) => format!("no parameter {name} in {function}"),
        Some(Missing::Variable(name)) => {
            format!("no variable {name} in {}", frame.map_or("", |frame| frame.path.as_str()))
        }
        Some(Missing::Fixture(name)) => format!("no fixture {name}"),
        // The rest of a failed assertion's message is values.
        None if matches!(details.name.as_str(), "AssertionError" | "DocTestFailure") => place,
        None => {
            let values = pattern!(r#"0x[0-9a-fA-F]+|'[^']*'|"[^"]*"|(?:/[\w.@-]+){2,}|-?\b\d[\d.e+-]*"#);
            format!("{} at {place}", values.replace_all(details.message.lines().next().unwrap_or_default(), "_"))
        }
    };
    format!("{}: {subject}", details.name)
}

/// A sentence that names the package, service or program that the environment lacks, if that caused the error.
pub fn environment_problem(error: &TestError, code: &Codebase) -> Option<String> {
    // An assertion's message may quote any error, and so may an error that a test provoked and then mishandled.
    if matches!(error.details.name.as_str(), "AssertionError" | "Failed")
        && !error.details.message.contains("not natively supported")
    {
        return None;
    }
    chain(&error.details).find_map(|details| missing_package(details, error, code).or_else(|| missing_service(details)))
}

/// The environment variable that the project reads, and that the error says is not there.
pub fn unset_variable(error: &TestError, code: &Codebase) -> Option<String> {
    let is_about_one = |details: &&ErrorDetails| {
        details.name == "KeyError" && details.raised_in.as_deref() == Some("os")
            || details.name != "AssertionError"
                && pattern!(r"(?i)not set|unset|must be set|missing|required|environment").is_match(&details.message)
    };
    let project = Project::new(code);
    let is_read = |name: &&str| {
        let nodes = project.sources_mentioning(name).flat_map(File::nodes);
        let mentions =
            nodes.filter(|node| node.is_any(&["string_content", "identifier"]) && node.text().contains(*name));
        let mut beside = mentions.flat_map(|mention| mention.statement().header());
        beside.any(|node| node.is("identifier") && ["environ", "getenv"].iter().any(|word| node.text().contains(word)))
    };
    let messages = chain(&error.details).filter(is_about_one).map(|details| &details.message);
    let mut names =
        messages.flat_map(|message| pattern!(r"\b[A-Z][A-Z0-9_]{2,}\b").find_iter(message)).map(|name| name.as_str());
    names.find(is_read).map(str::to_owned)
}

fn missing_package(details: &ErrorDetails, error: &TestError, code: &Codebase) -> Option<String> {
    let not_installed = |package: &str| Some(format!("the package {package} is not installed"));
    let text = format!("{}: {}", details.name, details.message);
    let undistributed = pattern!(r"No package metadata was found for (\S+)|The '([^']+)' distribution was not found");
    if let Some(found) = undistributed.captures(&text) {
        return not_installed(found.get(1).or(found.get(2))?.as_str());
    }
    let lacks_plugin = pattern!(r"fixture '(\w+)' not found|async def functions are not natively supported");
    if let Some(found) = lacks_plugin.captures(&text) {
        let Some(fixture) = found.get(1) else {
            return not_installed("pytest-asyncio").filter(|_| !code.has_release("pytest-asyncio"));
        };
        return not_installed(match fixture.as_str() {
            "mocker" => "pytest-mock",
            "benchmark" => "pytest-benchmark",
            "httpbin" => "pytest-httpbin",
            "requests_mock" => "requests-mock",
            "freezer" => "pytest-freezer",
            "django_user_model" | "admin_client" | "transactional_db" => "pytest-django",
            _ => return None,
        });
    }
    let unknown_option = pattern!(r"unrecognized arguments:.* (?:--(cov|asyncio|timeout|benchmark|flake8|mypy)|-n)\b");
    if let Some(found) = unknown_option.captures(&text) {
        return not_installed(&format!("pytest-{}", found.get(1).map_or("xdist", |plugin| plugin.as_str())));
    }
    let Some(Missing::Module(module)) = missing(details).filter(|_| details.name.ends_with("Error")) else {
        return None;
    };
    let project = Project::new(code);
    let errors = [error];
    let is_stale = |other: Missing| {
        matches!(other, Missing::Name { .. })
            || matches!(other, Missing::Module(name) if name != module && has_successor(&name))
    };
    // If an import failed and so did its fallback, and a rule can repair one of them, no package is missing.
    let falls_back =
        chain(&error.details).filter_map(missing).any(is_stale) && !known_repairs(&errors, code).is_empty();
    let is_ours =
        project.owns(first_part(&module)) || !stale_references::repairs(&Failures::new(&errors, &project)).is_empty();
    // A missing submodule means that an installed package has changed. A module that a library fails to import is that
    // library's own dependency.
    let is_deprecation =
        module.contains('.') || has_successor(&module) && details.raised_in.as_deref().is_none_or(is_import_machinery);
    if is_ours || is_deprecation || falls_back {
        return None;
    }
    if REMOVED_MODULES.split(' ').any(|dropped| dropped == module) {
        return Some(format!("{module} has left the standard library, and no package that provides it is installed"));
    }
    not_installed(&module)
}

/// Modules that left the standard library with no successor in it.
const REMOVED_MODULES: &str = "aifc asynchat asyncore audioop binhex cgitb chunk crypt formatter lib2to3 mailcap nis nntplib \
                       ossaudiodev parser smtpd sndhdr spwd sunau symbol telnetlib uu xdrlib";

fn is_import_machinery(module: &str) -> bool {
    ["importlib", "_frozen_importlib", "_pytest", "pkgutil", "unittest"].contains(&first_part(module))
}

fn missing_service(details: &ErrorDetails) -> Option<String> {
    let text = format!("{}: {}", details.name, details.message);
    let line = |pattern: &regex::Regex| {
        text.lines().find(|line| pattern.is_match(line)).map(|line| line.trim().chars().take(200).collect::<String>())
    };
    let unreachable = pattern!(
        r"(?i)connection ?refused|could not connect to|can't connect to|connect call failed|ServerSelectionTimeoutError|network is unreachable|no route to host|connection to server .* failed|error \d+ connecting to|Cannot connect to the Docker daemon"
    );
    let unresolved = pattern!(
        r"(?i)gaierror|name or service not known|failure in name resolution|nodename nor servname|getaddrinfo failed|could not translate host name"
    );
    let library = pattern!(r"(\S+): cannot open shared object file");
    let program = match details.name.as_str() {
        "FileNotFoundError" if details.raised_in.as_deref().is_some_and(|module| module.ends_with("subprocess")) => {
            pattern!(r"No such file or directory: '([^'/]+)'").captures(&text)
        }
        _ => pattern!(r"([\w.-]+): command not found").captures(&text),
    };
    (line(unresolved).map(|line| format!("a host name cannot be resolved ({line})")))
        .or_else(|| line(unreachable).map(|line| format!("a service cannot be reached ({line})")))
        .or_else(|| program.map(|found| format!("the program {} is not installed", &found[1])))
        .or_else(|| library.captures(&text).map(|found| format!("the library {} is not installed", &found[1])))
}
