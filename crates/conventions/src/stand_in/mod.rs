//! Stand-ins for git-ignored settings: files and variables of the same shape, with made-up values.
//!
//! Redaction cannot follow a secret through an encoding or a signature. Code that never saw it cannot leak it. So
//! whatever is not recognised as a file's structure counts as a value, and a made-up value is derived from the shape of
//! the real one and from its place, never from its characters.

mod file;

use testcraft_domain::{LocalSettings, Setting};

pub use self::file::{is_settings_file, is_test, rewritten, values_in, words_in};

/// The variables that tools need in order to run at all. `*` stands for the rest of a name.
const TOOLCHAIN_VARIABLES: &str = "PATH PWD HOME TMPDIR SHLVL LD_* DYLD_* NIX_* SSL_* XDG_* LANG LC_* TZ TZDIR PYTHON* \
    PYTEST_* PYENV* VIRTUAL_ENV* CONDA* UV_* COVERAGE_* DJANGO_SETTINGS_MODULE DJANGO_CONFIGURATION OPENBLAS_* OMP_* \
    MKL_* CUDA_* QT_* MPL* GOROOT GOPATH GOCACHE GOMOD* GOFLAGS GOENV GOWORK GOTOOLCHAIN GOPROXY GODEBUG CGO_* NODE_* \
    JAVA_*";

/// What a variable of the user's environment becomes: a value, or with `None` nothing.
pub fn variable(name: &str, value: &str, settings: LocalSettings) -> Option<String> {
    let is_named = |pattern: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    let (setting, is_needed) = (Setting { name, value }, TOOLCHAIN_VARIABLES.split(' ').any(is_named));
    // A folder's name may well hold a hash.
    let is_place = name == "PWD" || name == "OLDPWD" || is_needed && name.ends_with("PATH");
    let is_private = setting.looks_secret() && !is_place;
    match settings {
        LocalSettings::Real => Some(value.to_owned()),
        _ if is_needed && !is_private => Some(value.to_owned()),
        LocalSettings::Nothing => None,
        LocalSettings::AllChanged => Some(setting.made_up(settings, false)),
        _ if is_private => Some(setting.made_up(settings, false)),
        _ => Some(value.to_owned()),
    }
}

#[cfg(test)]
mod tests;
