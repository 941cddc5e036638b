//! The text of `sessions`, `undo`, `resume` and `init`.

use testcraft::internal::documents::created;
use testcraft::internal::{Session, SessionState, unified_diff};
use testcraft_domain::Delivery;

use crate::layout::table;

pub(crate) fn sessions(sessions: &[Session]) -> String {
    if sessions.is_empty() {
        return "No sessions yet.\n".to_owned();
    }
    let rows = sessions.iter().map(|session| {
        let described = format!("{}, {}", session.state, session.standing);
        [session.id.to_string(), created(session), session.command.clone(), described, session.patch.in_words()]
    });
    table("", [["id", "when", "command", "state", "change"].map(str::to_owned)].into_iter().chain(rows))
}

pub(crate) fn undone(session: &Session, is_dry_run: bool) -> String {
    let what = format!("session {} ({}): {}", session.id, session.command, session.patch.in_words());
    if is_dry_run {
        format!("{}\nWould undo {what}.\n", unified_diff(&session.patch.inverse()))
    } else {
        format!("Undid {what}.\n")
    }
}

pub(crate) fn resumed(session: &Session, is_dry_run: bool) -> String {
    match session.state {
        SessionState::Applied => format!("Wrote {}.\n", session.patch.in_words()),
        _ if is_dry_run => format!("{}\nWould write {}.\n", unified_diff(&session.patch), session.patch.in_words()),
        _ => format!("Session {0} is still pending.\nhint: apply it with `testcraft resume {0} --yes`\n", session.id),
    }
}

pub(crate) fn init(delivery: &Delivery, is_of_prompts: bool) -> String {
    match (&delivery.applied, &delivery.previewed) {
        (Some((_, patch)), _) => format!("Wrote {}. Next, run `testcraft generate`.\n", patch.in_words()),
        (_, Some(patch)) if !patch.is_empty() => unified_diff(patch),
        _ if is_of_prompts => "The prompt templates exist already, and were left as they are.\n".to_owned(),
        _ => "testcraft.toml exists already, and was left as it is.\n".to_owned(),
    }
}
