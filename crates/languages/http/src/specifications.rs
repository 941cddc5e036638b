//! Finds and reads the OpenAPI files of a repository.

use testcraft_api::{Api, Origin, is_specification};
use testcraft_application::{Error, Ports};
use testcraft_domain::RepoPath;

const ENDINGS: [&str; 3] = [".json", ".yaml", ".yml"];
const SAMPLE_FOLDERS: [&str; 5] = ["fixtures", "__fixtures__", "testdata", "vendor", "third_party"];
/// A file is read to see whether it is a specification only if its path has one of these.
const TELLING_WORDS: [&str; 5] = ["api", "swagger", "spec", "docs/", "contract"];

pub(super) fn may_be_one(path: &RepoPath) -> bool {
    ENDINGS.iter().any(|ending| path.name().to_lowercase().ends_with(ending))
}

/// Reads the specifications among `files`. A file called `openapi` or `swagger` must be one. Any other counts only if
/// its text says so.
pub(super) fn among<'a>(
    ports: &Ports,
    files: impl Iterator<Item = &'a RepoPath>,
) -> Result<Vec<(RepoPath, Api)>, Error> {
    let mut found = Vec::new();
    for file in files.filter(|file| may_be_one(file) && !file.parts().any(|part| SAMPLE_FOLDERS.contains(&part))) {
        let path = file.as_str().to_lowercase();
        if ["openapi", "swagger"].contains(&file.stem().to_lowercase().as_str()) {
            found.push((file.clone(), read(ports, file)?));
        } else if TELLING_WORDS.iter().any(|word| path.contains(word)) && is_specification(&ports.text(file)?) {
            // A file with no operations is skipped, since it may only hold another specification's components.
            match read(ports, file) {
                Ok(api) => found.push((file.clone(), api)),
                Err(Error::BadFile { reason, .. }) if reason.ends_with(testcraft_api::NO_OPERATIONS) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(found)
}

pub(super) fn read(ports: &Ports, file: &RepoPath) -> Result<Api, Error> {
    let bytes = ports.workspace.read(file)?.ok_or_else(|| Error::NoSuchPath(file.to_string()))?;
    Api::read(file, bytes, Origin::Written, &|other| ports.workspace.read(other).ok().flatten())
        .map_err(|bad| Error::BadFile { path: bad.file.to_string(), reason: bad.reason })
}
