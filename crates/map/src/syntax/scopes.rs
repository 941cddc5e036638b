//! Resolves names to their bindings.

use super::{Kind, Mark, Node};

impl<'a> Node<'a> {
    /// What this scope binds to the name, in order.
    pub(crate) fn bindings(self, name: &str) -> impl DoubleEndedIterator<Item = Self> + use<'a> {
        self.file.tree.bound_in(self.index, name).iter().map(move |&(_, binding)| self.at(binding))
    }

    /// What this scope last assigns to the name.
    pub(crate) fn value_of(self, name: &str) -> Option<Self> {
        self.bindings(name).next_back()?.parent()?.assigned()
    }

    /// Whether this binding of Go's names a method, whose receiver is a parameter that no argument is given to.
    pub(crate) fn is_method(self) -> bool {
        self.parent()
            .is_some_and(|function| function.each(Kind::Parameter).any(|parameter| parameter.has(Mark::Keyword)))
    }

    pub(crate) fn all_bindings(self) -> impl Iterator<Item = Self> {
        let all = &self.file.tree.bindings;
        let from_here = all[all.partition_point(|&(scope, _)| scope < self.index)..].iter();
        from_here.take_while(move |&&(scope, _)| scope == self.index).map(move |&(_, binding)| self.at(binding))
    }

    /// The binding that a name stands for: the last one before it, or from within a function the last of all.
    pub(crate) fn binding(self) -> Option<Self> {
        let (mut inner, mut runs_later) = (self, false);
        for scope in self.around() {
            let is_heading = matches!(inner.kind(), Kind::Decorator | Kind::Bases)
                || (self.file.is_python() && matches!(inner.kind(), Kind::Parameter | Kind::Annotation));
            let is_visible = match scope.kind() {
                Kind::Module | Kind::Block => true,
                Kind::Function => !is_heading,
                Kind::Class => self.file.is_python() && !runs_later && !is_heading,
                _ => false,
            };
            if is_visible {
                let is_done = |binding: &Self| {
                    binding.index < self.index && !binding.statement().is_some_and(|statement| statement.holds(self))
                };
                let before = scope.bindings(self.text()).rfind(is_done).filter(|_| !runs_later);
                let any = || scope.bindings(self.text()).next_back().filter(|_| !scope.is(Kind::Class));
                if let Some(binding) = before.or_else(any) {
                    return Some(binding);
                }
            }
            runs_later |= scope.is(Kind::Function) && !is_heading;
            inner = scope;
        }
        None
    }

    /// The assignment or parameter that a binding is in, through any pattern.
    pub(crate) fn statement(self) -> Option<Self> {
        let is_pattern = |outer: &Self| matches!(outer.kind(), Kind::Pair | Kind::Object | Kind::List | Kind::Spread);
        self.around()
            .find(|outer| !is_pattern(outer))
            .filter(|outer| matches!(outer.kind(), Kind::Assign | Kind::Parameter))
    }

    /// The names in its own file that stand for a binding.
    pub(crate) fn uses(self) -> impl Iterator<Item = Self> {
        let scope = self.around().skip(1).find(|outer| outer.is(Kind::Function) && self.statement().is_some());
        let names = scope.or(self.file.root()).into_iter().flat_map(|scope| scope.within(Kind::Name));
        names.filter(move |name| name.text() == self.text() && name.binding() == Some(self))
    }
}
