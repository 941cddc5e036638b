//! The text of `sessions`, `undo`, `resume` and `init`.

use testcraft::internal::unified_diff;
use testcraft_domain::{Delivery, Session, SessionState, Standing};

use crate::summary::{files, table};

pub(crate) fn standing(standing: Standing) -> &'static str {
    match standing {
        Standing::Verified => "verified",
        Standing::Reproduces => "reproduces",
        Standing::Unverified => "unverified",
    }
}

pub(crate) fn created(session: &Session) -> String {
    humantime::format_rfc3339_seconds(session.created).to_string()
}

pub(crate) fn sessions(sessions: &[Session]) -> String {
    if sessions.is_empty() {
        return "No sessions yet.\n".to_owned();
    }
    let rows = sessions.iter().map(|session| {
        let described = format!("{}, {}", session.state, standing(session.standing));
        [session.id.to_string(), created(session), session.command.clone(), described, files(&session.patch)]
    });
    table("", [["id", "when", "command", "state", "change"].map(str::to_owned)].into_iter().chain(rows))
}

pub(crate) fn undone(session: &Session, is_dry_run: bool) -> String {
    let what = format!("session {} ({}): {}", session.id, session.command, files(&session.patch));
    if is_dry_run {
        format!("{}\nWould undo {what}.\n", unified_diff(&session.patch.inverse()))
    } else {
        format!("Undid {what}.\n")
    }
}

pub(crate) fn resumed(session: &Session, is_dry_run: bool) -> String {
    match session.state {
        SessionState::Applied => format!("Wrote {}.\n", files(&session.patch)),
        _ if is_dry_run => format!("{}\nWould write {}.\n", unified_diff(&session.patch), files(&session.patch)),
        _ => format!("Session {0} is still pending.\nhint: apply it with `testcraft resume {0} --yes`\n", session.id),
    }
}

pub(crate) fn init(delivery: &Delivery) -> String {
    match (&delivery.applied, &delivery.previewed) {
        (Some((_, patch)), _) => format!("Wrote {}. Next, run `testcraft generate`.\n", files(patch)),
        (_, Some(patch)) if !patch.is_empty() => unified_diff(patch),
        _ => "That exists already, and was left as it is.\n".to_owned(),
    }
}
