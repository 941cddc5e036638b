//! Runs tests as a colleague would: on another machine, in another folder, and with other local settings.

use testcraft_domain::{LocalSettings, Machine};

use crate::Error;

/// The result with the first of the machine's settings under which the project starts at all, or else with the last.
pub(crate) fn on<T>(
    machine: &Machine,
    mut run: impl FnMut(LocalSettings) -> Result<T, Error>,
    has_started: impl Fn(&T) -> bool,
) -> Result<T, Error> {
    let (last, earlier) = machine.settings.split_last().unwrap_or((&LocalSettings::StandIns, &[]));
    for settings in earlier {
        let result = run(*settings)?;
        if has_started(&result) {
            return Ok(result);
        }
        tracing::debug!("the project does not start with {settings:?}");
    }
    run(*last)
}
