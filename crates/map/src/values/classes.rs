//! Evaluates classes, their bases and their members.

use super::Value;
use crate::codebase::File;
use crate::program::Program;
use crate::syntax::{Kind, Mark, Node};

impl<'a> Program<'a> {
    /// The project's class that it is, or is an instance of.
    pub(crate) fn class_of(&self, node: Node<'a>) -> Option<Node<'a>> {
        self.step(|| match node.kind() {
            Kind::Class => Some(node),
            Kind::Call => self.made(node.first()?, Kind::Class),
            Kind::Binding => self.class_of(self.value(node.parent()?.annotation()?).node()?),
            Kind::Binary | Kind::Index => {
                node.children().find_map(|child| self.made(child, Kind::Class)).filter(|_| is_nullable(node))
            }
            _ => None,
        })
    }

    /// A class, then its bases within the project.
    pub(crate) fn lineage(&self, class: Node<'a>) -> Vec<Node<'a>> {
        let (mut all, mut next) = (vec![class], 0);
        while let Some(ancestor) = all.get(next).copied() {
            for base in ancestor.bases().filter_map(|base| self.made(generic(base), Kind::Class)) {
                if !all.contains(&base) {
                    all.push(base);
                }
            }
            next += 1;
        }
        all
    }

    /// The names of those bases that are not the project's, however far up.
    pub(crate) fn foreign_bases(&self, class: Node<'a>) -> Vec<String> {
        let bases = self.lineage(class).into_iter().flat_map(Node::bases).filter(|base| !base.is(Kind::Pair));
        let name = |base: Node<'a>| match self.value(generic(base)) {
            Value::External(name) => Some(name),
            Value::Node(node) if node.is(Kind::Class) => None,
            _ => Some(base.dotted()),
        };
        bases.filter_map(name).collect()
    }

    pub(super) fn in_class(&self, class: Node<'a>, name: &str) -> Option<Value<'a>> {
        let declared = class.bindings(name).next_back().map(|binding| self.of_binding(binding));
        if declared
            .as_ref()
            .is_some_and(|value| value.node().is_none_or(|node| !matches!(node.kind(), Kind::Binding | Kind::Null)))
        {
            return declared;
        }
        if class.file.is_go() {
            let files = self.locator.paths.go_files(class.file.folder());
            let methods = files.filter_map(File::root).flat_map(|root| root.bindings(name)).filter_map(Node::parent);
            let receives = |parameter: Node| {
                parameter.has(Mark::Keyword) && parameter.annotation().map(Node::word) == class.name()
            };
            return declared
                .or_else(|| methods.into_iter().find(|method| method.children().any(receives)).map(Value::Node));
        }
        let constructors = ["__init__", "constructor", "setUp"]
            .into_iter()
            .flat_map(|constructor_name| class.bindings(constructor_name))
            .filter_map(Node::parent);
        let is_field = |target: Node| {
            target.is(Kind::Member) && target.text() == name && matches!(target.first_text(), "self" | "this")
        };
        let set_in = |constructor: Node<'a>| {
            let assignment = constructor.within(Kind::Assign).find(|assign| assign.first().is_some_and(is_field));
            let is_parameter = |binding: &Node| class.file.is_script() && binding.under(Kind::Parameter).is_some();
            let source = assignment.and_then(Node::assigned).or_else(|| constructor.bindings(name).find(is_parameter));
            source.map(|source| self.value(source))
        };
        let set = constructors.into_iter().find_map(set_in);
        set.filter(|value| !matches!(value, Value::Unknown)).or(declared)
    }
}

/// The class without its type arguments.
fn generic(node: Node) -> Node {
    node.of(Kind::Index).and_then(Node::first).unwrap_or(node)
}

fn is_nullable(annotation: Node) -> bool {
    matches!(annotation.word(), "Optional" | "Annotated") || annotation.child(Kind::Null).is_some()
}
