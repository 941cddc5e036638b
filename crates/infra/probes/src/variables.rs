//! Reads the environment and `.env`, to fill in each `${NAME}` in a plan's addresses.

use std::collections::BTreeMap;
use std::path::PathBuf;

use testcraft_domain::Secrets;
use testcraft_domain::text::decode;

/// The variables of the environment and of `.env` files.
#[derive(Default)]
pub(crate) struct Variables(pub(crate) BTreeMap<String, String>);

impl Variables {
    /// Earlier folders win over later ones, and the environment over all.
    pub(crate) fn read(folders: &[PathBuf]) -> Self {
        let mut all = BTreeMap::new();
        for bytes in folders.iter().rev().filter_map(|folder| std::fs::read(folder.join(".env")).ok()) {
            let text = decode(&bytes);
            all.extend(dotenvy::from_read_iter(text.as_bytes()).flatten());
        }
        all.extend(
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
        );
        Self(all)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Fills in each `${NAME}` and `${NAME:-fallback}`.
    pub(crate) fn expand(&self, text: &str) -> Result<String, String> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            let (inner, after) = after.split_once('}').ok_or("a ${ has no }")?;
            let (name, fallback) = inner.split_once(":-").map_or((inner, None), |(name, other)| (name, Some(other)));
            let value =
                self.get(name).or(fallback).ok_or(format!("{name} is not set, in the environment or in .env"))?;
            done.extend([before, value]);
            rest = after;
        }
        Ok(done + rest)
    }

    /// The secret values, including the passwords inside URLs.
    pub(crate) fn secrets(self) -> Secrets {
        let urls: Vec<String> = self.0.values().filter(|value| value.contains("://")).cloned().collect();
        let mut secrets = Secrets::of_variables(self.0);
        secrets.learn(&urls.join("\n"));
        secrets
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_in_another_encoding_hides_no_secret() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(".env"), b"# cl\xe9\r\nSHOP_API_TOKEN=s3cr3t-of-the-shop\r\n").unwrap();
        let variables = Variables::read(&[folder.path().to_owned()]);
        assert_eq!(variables.get("SHOP_API_TOKEN"), Some("s3cr3t-of-the-shop"));
        assert!(!variables.secrets().redact("with s3cr3t-of-the-shop").contains("s3cr3t"));
    }

    #[test]
    fn a_value_is_filled_in_once_and_an_empty_one_is_unset() {
        let variables = Variables([("A", "${B}"), ("B", "")].map(|(name, value)| (name.into(), value.into())).into());
        assert_eq!(variables.expand("$1 ${A}/${B:-x:y}").unwrap(), "$1 ${B}/x:y");
        assert_eq!(variables.expand("${B}").unwrap_err(), "B is not set, in the environment or in .env");
        assert_eq!(variables.expand("${A").unwrap_err(), "a ${ has no }");
    }
}
