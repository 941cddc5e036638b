//! What the screen has a project do. Each task may take long, and ends by listing what is pending.

use testcraft::internal::{Choice, Decision, Editable, Error, Judged, Pending, Project};

use crate::words;

pub(crate) enum Task {
    /// Judges what the choices would write, and carries them out unless something speaks against it.
    Decide(Pending, Vec<Choice>),
    CarryOut(Pending, Decision),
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
    /// As this line says.
    Done(String),
    Doubted(Pending, Decision),
    Refused(Pending, Editable, Judged),
    /// The edit could not be judged, which is no reason to lose it.
    Unjudged(Pending, Editable, Error),
    Ran,
}

impl Task {
    pub(crate) fn title(&self) -> String {
        match self {
            Self::Decide(change, _) | Self::CarryOut(change, _) | Self::Judge(change, _) => {
                format!("judging {}", words::describe(change).title)
            }
            Self::Launch(arguments, _) => words::command(arguments),
        }
    }

    pub(crate) fn perform(self, project: &Project, launch: &dyn Fn(&[String]) -> bool) -> Finished {
        Finished { outcome: self.outcome(project, launch), pending: project.pending() }
    }

    fn outcome(self, project: &Project, launch: &dyn Fn(&[String]) -> bool) -> Result<Outcome, Error> {
        match self {
            Self::Decide(change, choices) => match project.decide(&change, &choices)? {
                decision if decision.objections.is_empty() => Self::CarryOut(change, decision).outcome(project, launch),
                decision => Ok(Outcome::Doubted(change, decision)),
            },
            Self::CarryOut(change, decision) => {
                Ok(Outcome::Done(words::decided(&change, &decision, project.carry_out(&change, &decision)?)))
            }
            Self::Judge(change, edit) => Ok(match project.judge_edit(&change, &edit) {
                Ok(Judged { change: Some(edited), objections }) if objections.is_empty() => {
                    let line = words::judged(&edited);
                    match project.carry_out(&change, &Decision { later: Some(edited), ..Decision::default() }) {
                        Ok(_) => Outcome::Done(line),
                        Err(error) => Outcome::Unjudged(change, edit, error),
                    }
                }
                Ok(judged) => Outcome::Refused(change, edit, judged),
                Err(error) => Outcome::Unjudged(change, edit, error),
            }),
            Self::Launch(arguments, plan) => {
                let has_met_goal = launch(&arguments);
                plan.filter(|_| has_met_goal).map(|plan| project.carry_out(&plan, &Decision::default())).transpose()?;
                Ok(Outcome::Ran)
            }
        }
    }
}
