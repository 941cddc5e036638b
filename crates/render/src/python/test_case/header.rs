//! Writes what stands above the class: the docstring, the imports without pytest's, and the helpers.

use std::collections::{BTreeMap, BTreeSet};

use testcraft_conventions::{import_from, is_standard_module};

use super::syntax::Syntax;

/// One paragraph of imports.
#[derive(Default)]
struct Section {
    /// Whole statements, with their comments.
    plain: BTreeSet<String>,
    names: BTreeMap<String, BTreeSet<String>>,
    is_standard: bool,
    has_libraries: bool,
}

/// `statements` are those of the file that stay outside the class, and `added` are import statements.
pub(super) fn write(statements: &[Syntax], added: &[&str]) -> String {
    let (mut docstring, mut sections, mut rest) = (None, Vec::<Section>::new(), String::new());
    for (index, statement) in statements.iter().enumerate() {
        let gap = if index == 0 { "\n\n" } else { statement.gap_after(statements[index - 1]) };
        let remark = statements.get(index + 1).filter(|next| !next.gap_after(*statement).contains('\n'));
        let whole =
            remark.map_or(statement.text().to_owned(), |remark| format!("{}  {}", statement.text(), remark.text()));
        match statement.kind() {
            _ if !gap.contains('\n') => {}
            "expression_statement" if index == 0 && whole.starts_with(['"', '\'']) => docstring = Some(whole),
            "import_statement" | "import_from_statement" | "future_import_statement" => {
                if sections.is_empty() || gap.matches('\n').count() > 1 {
                    sections.push(Section::default());
                }
                sections.last_mut().into_iter().for_each(|section| section.add(&whole));
            }
            _ => {
                let is_long = ["def ", "async ", "class ", "@"].iter().any(|start| whole.starts_with(start));
                let is_spacing = gap.trim().is_empty() && !rest.is_empty();
                rest.extend([
                    if is_spacing {
                        gap
                    } else if is_long || !rest.is_empty() {
                        "\n\n\n"
                    } else {
                        "\n\n"
                    },
                    &whole,
                ]);
            }
        }
    }
    for import in added {
        let is_standard = is_standard_module(package_of(import));
        let fits = |section: &Section| if is_standard { section.is_standard } else { section.has_libraries };
        let place = sections.iter().rposition(fits).unwrap_or_else(|| {
            let place = sections.iter().take_while(|section| section.is_standard).count();
            sections.insert(place, Section::default());
            place
        });
        sections[place].add(import);
    }
    let paragraphs = docstring.into_iter().chain(sections.iter().map(Section::text).filter(|text| !text.is_empty()));
    Vec::from_iter(paragraphs).join("\n\n") + &rest
}

impl Section {
    fn add(&mut self, statement: &str) {
        let package = package_of(statement);
        self.is_standard |= is_standard_module(package);
        self.has_libraries |= matches!(package, "pytest" | "django");
        match statement.strip_prefix("from ").and_then(|rest| rest.split_once(" import ")) {
            _ if package == "pytest" => {}
            Some((module, names)) if !names.contains(['#', '*']) => {
                let names = names.split([',', '(', ')']).map(str::trim).filter(|name| !name.is_empty());
                self.names.entry(module.to_owned()).or_default().extend(names.map(str::to_owned));
            }
            _ => _ = self.plain.insert(statement.to_owned()),
        }
    }

    fn text(&self) -> String {
        let from = self.names.iter().map(|(module, names)| import_from(module, names.iter().map(String::as_str)));
        Vec::from_iter(self.plain.iter().cloned().chain(from)).join("\n")
    }
}

fn package_of(statement: &str) -> &str {
    statement.split([' ', '.']).nth(1).unwrap_or_default()
}
