//! The channel from a running task to the screen.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};

use testcraft_domain::Event;

/// Sends a task's output and questions to the screen while that has the terminal.
#[derive(Clone)]
pub struct Reporter(Sender<Message>);

/// The screen's end of a [`Reporter`].
pub struct Inbox(Mutex<Option<Receiver<Message>>>);

pub(crate) enum Message {
    Text(String),
    Progress(Event),
    Question(String, Sender<bool>),
}

impl Reporter {
    pub fn with_inbox() -> (Self, Inbox) {
        let (sender, receiver) = mpsc::channel();
        (Self(sender), Inbox(Mutex::new(Some(receiver))))
    }

    pub fn say(&self, text: &str) {
        self.send(Message::Text(text.to_owned()));
    }

    pub fn follow(&self, event: Event) {
        self.send(Message::Progress(event));
    }

    /// Waits for the answer. A screen that has ended says no.
    pub fn ask(&self, question: &str) -> bool {
        let (sender, answer) = mpsc::channel();
        self.send(Message::Question(question.to_owned(), sender));
        answer.recv().unwrap_or(false)
    }

    fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }
}

impl Inbox {
    pub(crate) fn messages(&self) -> impl Iterator<Item = Message> {
        let receiver = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Vec::from_iter(receiver.iter().flat_map(Receiver::try_iter)).into_iter()
    }

    pub(crate) fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
