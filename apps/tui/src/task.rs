//! The work that the screen starts. Each task may take long, and ends by listing what is pending.

use testcraft::internal::{Choice, Decision, Editable, Error, Judged, Pending, Project, editable};

use crate::wording;

#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub(crate) enum Task {
    /// Judges what the choices would write, and carries them out unless something speaks against it.
    Decide(Pending, Vec<Choice>),
    CarryOut(Pending, Decision),
    /// Judges the change as it is, and keeps the verdict whatever it is.
    Verify(Pending),
    /// Judges the edit, and keeps it unless something speaks against it.
    Judge(Pending, Editable),
    /// A command's arguments, and the test plan that it uses up if it meets its goal.
    Launch(Vec<String>, Option<Pending>),
}

pub(crate) struct Finished {
    pub(crate) outcome: Result<Outcome, Error>,
    pub(crate) pending: Result<Vec<Pending>, Error>,
}

pub(crate) enum Outcome {
    /// The task succeeded, as this line says.
    Done(String),
    /// It no longer passes, for these reasons.
    Failed(Vec<String>),
    NeedsConfirmation(Pending, Decision),
    Refused(Pending, Editable, Judged),
    /// The edit could not be judged, which is no reason to lose it.
    Unjudged(Pending, Editable, Error),
    Ran,
}

impl Task {
    pub(crate) fn title(&self) -> String {
        match self {
            Self::Decide(change, _) | Self::CarryOut(change, _) | Self::Judge(change, _) | Self::Verify(change) => {
                format!("judging {}", wording::describe(change).title)
            }
            Self::Launch(arguments, _) => wording::command(arguments),
        }
    }

    pub(crate) fn perform(self, project: &Project, launch: &dyn Fn(&[String]) -> bool) -> Finished {
        Finished { outcome: self.outcome(project, launch), pending: project.pending() }
    }

    fn outcome(self, project: &Project, launch: &dyn Fn(&[String]) -> bool) -> Result<Outcome, Error> {
        match self {
            Self::Decide(change, choices) => match project.decide(&change, &choices)? {
                decision if decision.objections.is_empty() => Self::CarryOut(change, decision).outcome(project, launch),
                decision => Ok(Outcome::NeedsConfirmation(change, decision)),
            },
            Self::CarryOut(change, decision) => {
                Ok(Outcome::Done(wording::decided(&change, &decision, project.carry_out(&change, &decision)?)))
            }
            Self::Verify(change) => {
                let Judged { change: judged, objections } = project.judge_edit(&change, &editable(&change, 0)?)?;
                let line = judged.as_ref().map(wording::judged).unwrap_or_default();
                judged.map(|judged| project.carry_out(&change, &Decision::keep(judged))).transpose()?;
                Ok(if objections.is_empty() { Outcome::Done(line) } else { Outcome::Failed(objections) })
            }
            Self::Judge(change, edit) => Ok(match project.judge_edit(&change, &edit) {
                Ok(Judged { change: Some(edited), objections }) if objections.is_empty() => {
                    let line = wording::judged(&edited);
                    match project.carry_out(&change, &Decision::keep(edited)) {
                        Ok(_) => Outcome::Done(line),
                        Err(error) => Outcome::Unjudged(change, edit, error),
                    }
                }
                Ok(judged) => Outcome::Refused(change, edit, judged),
                Err(error) => Outcome::Unjudged(change, edit, error),
            }),
            Self::Launch(arguments, plan) => {
                let has_met_goal = launch(&arguments)
                    && arguments.iter().all(|word| !["--dry-run", "--help", "-h"].contains(&word.as_str()));
                plan.filter(|_| has_met_goal).map(|plan| project.carry_out(&plan, &Decision::reject())).transpose()?;
                Ok(Outcome::Ran)
            }
        }
    }
}
