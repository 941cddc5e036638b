//! The review screen. `state` turns keys into tasks, `task` does them off the drawing thread, and `view` draws.

mod keys;
mod reporter;
mod screen;
mod state;
mod task;
#[cfg(test)]
mod tests;
mod view;
mod wording;

use std::io::{self, IsTerminal};
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use crossterm::event::{self, Event, KeyEventKind};
use testcraft::internal::{Error, Project};
use testcraft_domain::Cancel;

pub use self::reporter::{Inbox, Reporter};
use self::screen::Screen;
use self::state::{Effect, State};
use self::task::{Finished, Task};
pub use self::wording::{Description, describe};

const TICK: Duration = Duration::from_millis(80);

/// What the screen works with.
pub struct Review<'a> {
    /// It reports to the inbox's reporter, and obeys `stop`.
    pub project: &'a Project<'a>,
    /// Runs the arguments of a `testcraft` command in the same way, and says whether it met its goal.
    pub launch: &'a (dyn Fn(&[String]) -> bool + Sync),
    pub inbox: Inbox,
    /// Ends the task at hand.
    pub stop: Cancel,
    /// Ends the screen, as a signal does.
    pub quit: Cancel,
}

/// Takes the terminal over until the user leaves, and returns a line for each thing that was done.
pub fn run(review: &Review) -> Result<Vec<String>, Error> {
    let (project, launch) = (review.project, review.launch);
    let changes = project.pending()?;
    std::thread::scope(|scope| {
        // All three are dropped before the scope waits for a task, which then hears no to any question, and stops.
        let (_stop, mut state, mut screen) = (StopOnDrop(review), State::new(changes), Screen::enter()?);
        drive(review, &mut state, &mut screen, &|task: Task| scope.spawn(move || task.perform(project, launch)))?;
        Ok(state.summary)
    })
}

struct StopOnDrop<'a>(&'a Review<'a>);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop.request();
        self.0.inbox.close();
    }
}

fn drive<'scope>(
    review: &Review,
    state: &mut State,
    screen: &mut Screen,
    start: &dyn Fn(Task) -> ScopedJoinHandle<'scope, Finished>,
) -> io::Result<()> {
    let mut worker: Option<ScopedJoinHandle<Finished>> = None;
    let mut is_drawn = false;
    while !review.quit.is_requested() && io::stdin().is_terminal() {
        let finished = worker.take_if(|worker| worker.is_finished());
        review.inbox.messages().for_each(|message| state.receive(message));
        if let Some(worker) = finished {
            state.finish(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            is_drawn = false;
        }
        if !is_drawn || worker.is_some() {
            screen.draw(|frame| view::draw(frame, state))?;
        }
        // What is typed during a quick task waits for it, and is not lost.
        if state.is_waiting_briefly() {
            std::thread::sleep(TICK / 8);
            continue;
        }
        let event = event::poll(TICK)?.then(event::read).transpose()?;
        is_drawn = event.is_none();
        let mut effect = match event {
            Some(Event::Key(key)) if key.kind != KeyEventKind::Release => keys::press(state, key),
            _ => None,
        };
        while let Some(next) = effect.take() {
            match next {
                Effect::Quit => return Ok(()),
                Effect::Stop => review.stop.request(),
                Effect::Start(task) => {
                    review.stop.withdraw();
                    state.begin(&task);
                    worker = Some(start(*task));
                }
                Effect::Edit(change, mut edit) => {
                    let ended = screen.lend(|| review.project.edit(&mut edit))?;
                    effect = state.edited(*change, ended.map(|()| edit));
                }
            }
        }
    }
    Ok(())
}
