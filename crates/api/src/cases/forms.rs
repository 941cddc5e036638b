//! Learns from an application's own pages what its forms take, where no specification says so.

use std::collections::BTreeSet;

use super::Plan;
use super::values::Setup;
use crate::form::{Form, forms};
use crate::operation::{Operation, Origin};

impl Plan {
    /// Reads the forms on the pages that the plain requests returned, and makes each form's fields the body of the
    /// operation that it posts to. Returns whether any operation changed, so that the plain requests must be sent again.
    pub fn read_forms(&mut self) -> bool {
        let mut changed = BTreeSet::new();
        for (page, answer) in self.first_answers.clone() {
            let is_a_page = self.api.operations[page].method == "GET" && answer.is_success() && answer.is_a_page();
            if !is_a_page || self.api.origin != Origin::Routes {
                continue;
            }
            for form in forms(&answer.text) {
                let Some(post) = self.receiver_of(&form, page).filter(|post| !changed.contains(post)) else { continue };
                let known = self.api.operations[post].body_schema();
                // A handler may read a field that only a script of the page adds.
                if !self.api.documents.flat(known).properties().all(|(name, _)| form.fields.contains_key(name)) {
                    continue;
                }
                self.api.operations[post].body = Some(form.payload(&self.api.documents));
                changed.insert(post);
            }
        }
        !changed.is_empty()
    }

    /// The operation that a form posts to. A route that takes any method has only a GET so far, so its POST is added
    /// here.
    fn receiver_of(&mut self, form: &Form, page: usize) -> Option<usize> {
        let target = |index: usize| Some(self.plain(index, &Setup::default()).ok()?.request.target);
        let (address, count) = (target(page)?, self.api.operations.len());
        let receives = |index: &usize| {
            self.api.operations[*index].method == "POST"
                && target(*index).is_some_and(|target| form.posts_to(&target, &address))
        };
        let (known, shown) = ((0..count).find(receives), &self.api.operations[page]);
        if known.is_some() || !form.posts_to(&address, &address) {
            return known;
        }
        self.operation_at("POST", &shown.path).or_else(|| {
            self.api.add(Operation { method: "POST".into(), ..self.api.operations[page].clone() });
            Some(count)
        })
    }
}
