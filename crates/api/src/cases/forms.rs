//! Learns from an application's own pages what its forms take, where no specification says so.

use std::collections::BTreeSet;

use serde_json::Value;

use super::values::Footing;
use super::{Plan, variable_for};
use crate::form::{Form, forms};
use crate::operation::{Operation, Origin};
use crate::request::Step;

/// How to get the token that a form is sent with.
#[derive(Clone)]
pub(super) struct Token {
    /// The operation that shows the form.
    page: usize,
    field: String,
    text_before: String,
}

impl Plan {
    /// Gives each operation that a scouted page posts a form to the fields of that form. `reads_tokens` says whether
    /// a test can take a value off a page. Returns whether any operation has changed, and must be scouted again.
    pub fn read_forms(&mut self, reads_tokens: bool) -> bool {
        let mut changed = BTreeSet::new();
        for (page, answer) in self.scouted.clone() {
            let is_a_page = self.api.operations[page].method == "GET" && answer.is_success() && answer.is_a_page();
            if !is_a_page || self.api.origin != Origin::Routes {
                continue;
            }
            for form in forms(&answer.text) {
                let Some(post) = self.receiver_of(&form, page).filter(|post| !changed.contains(post)) else { continue };
                let known = self.api.operations[post].body.as_ref().map_or(&Value::Null, |body| &body.schema);
                // A handler may read a field that only a script of the page adds.
                if !self.api.documents.flat(known).properties().all(|(name, _)| form.fields.contains_key(name)) {
                    continue;
                }
                self.api.operations[post].body = Some(form.payload(&self.api.documents));
                let text_before = form.text_before_token(&answer.text).filter(|_| reads_tokens).map(str::to_owned);
                let token = form.token.zip(text_before).map(|(field, text_before)| Token { page, field, text_before });
                self.tokens.extend(token.map(|token| (post, token)));
                changed.insert(post);
            }
        }
        !changed.is_empty()
    }

    /// Adds the visit to the form's page that the operation needs, if it needs one.
    pub(super) fn fetch_token(&self, operation: usize, footing: &mut Footing) {
        let Some(Token { page, field, text_before }) = self.tokens.get(&operation).cloned() else { return };
        let Ok(visit) = self.plain(page, &Footing { headers: footing.headers.clone(), ..Footing::default() }) else {
            return;
        };
        let variable = variable_for(&field, &footing.given);
        let saves = Some((variable.clone(), Vec::new()));
        footing.given.push(Step { request: visit.request, saves, text_before: Some(text_before) });
        footing.token = Some((field, variable));
    }

    /// A route that takes any method has so far been taken for a GET, and gets its POST here.
    fn receiver_of(&mut self, form: &Form, page: usize) -> Option<usize> {
        let target = |index: usize| Some(self.plain(index, &Footing::default()).ok()?.request.target);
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
