//! Reads a specification's file and runs `feature plan` on it.

use std::path::Path;

use testcraft_application::Error;
use testcraft_application::feature::{self, FeatureInput, FeaturePlanRequest, PlannedFeature};
use testcraft_feature::specification::Specification;

use crate::flows::DEFAULT_BUDGET;
use crate::project::Project;

const LARGEST_SPECIFICATION: u64 = 1 << 20;

impl Project<'_> {
    /// The file holds JSON, YAML or prose; `-` is the standard input.
    pub fn plan_feature(&self, file: &Path, is_dry_run: bool) -> Result<PlannedFeature, Error> {
        let (text, author) = (self.text_of(file, LARGEST_SPECIFICATION)?, self.author()?);
        let is_structured =
            match file.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
                _ if text.trim().is_empty() => true,
                Some("json" | "yaml" | "yml") => true,
                Some("md" | "txt" | "rst") => false,
                _ => text.trim_start().starts_with('{') || text.lines().any(|line| line.starts_with("name:")),
            };
        let read =
            |text: &str| Specification::read(text).map_err(|problems| Error::BadSpecification(problems.to_string()));
        let request = FeaturePlanRequest {
            input: if is_structured {
                FeatureInput::Specification(read(&text)?.into())
            } else {
                FeatureInput::Prose(text)
            },
            interpreter: self.settings.python.as_deref().map(|named| self.interpreter(named)),
            guidance: self.guidance(),
            budget: self.budget(DEFAULT_BUDGET * 3, author.as_ref()),
            is_dry_run,
        };
        feature::plan(&self.ports(author.as_ref()), request)
    }

    /// The interpreter's path in a form that works from any folder.
    fn interpreter(&self, named: &Path) -> String {
        let found = Some(self.start.join(named)).filter(|path| path.exists());
        let found = found.map(|path| if path.is_dir() { path.join("bin/python") } else { path });
        found.as_deref().unwrap_or(named).display().to_string()
    }
}
