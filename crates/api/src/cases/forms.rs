//! Learns from an application's own pages what its forms take, where no specification says so.

use std::collections::BTreeSet;

use super::values::Setup;
use super::{Plan, variable_for};
use crate::form::{Form, forms};
use crate::operation::{Operation, Origin};
use crate::request::Step;

/// Where to find the token that a form must be sent with.
#[derive(Clone)]
pub(super) struct CsrfToken {
    /// The operation that shows the form.
    page: usize,
    field: String,
    text_before: String,
}

impl Plan {
    /// Reads the forms on the pages that the plain requests returned, and makes each form's fields the body of the
    /// operation that it posts to. `reads_tokens` says whether a test can take a value off a page. Returns whether any
    /// operation changed, so that the plain requests must be sent again.
    pub fn read_forms(&mut self, reads_tokens: bool) -> bool {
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
                let text_before = form.text_before_token(&answer.text).filter(|_| reads_tokens).map(str::to_owned);
                let token =
                    form.token.zip(text_before).map(|(field, text_before)| CsrfToken { page, field, text_before });
                self.csrf_tokens.extend(token.map(|token| (post, token)));
                changed.insert(post);
            }
        }
        !changed.is_empty()
    }

    /// Adds the visit to the form's page that the operation needs, if it needs one.
    pub(super) fn fetch_token(&self, operation: usize, setup: &mut Setup) {
        let Some(CsrfToken { page, field, text_before }) = self.csrf_tokens.get(&operation).cloned() else { return };
        let Ok(visit) = self.plain(page, &Setup { headers: setup.headers.clone(), ..Setup::default() }) else {
            return;
        };
        let variable = variable_for(&field, &setup.given);
        let saves = Some((variable.clone(), Vec::new()));
        setup.given.push(Step { request: visit.request, saves, text_before: Some(text_before) });
        setup.token = Some((field, variable));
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
