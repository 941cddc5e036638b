//! Evaluates expressions, as far as that can be done without running them.

mod classes;
mod exports;
mod flow;
mod shapes;
mod text;

pub(crate) use self::exports::Lookup;
pub(crate) use self::flow::{accesses, flows, reads};
pub(crate) use self::shapes::{kind_named, lacks_default, merged, named_fields};
pub(crate) use self::text::{has_word, is_known};
use crate::codebase::File;
use crate::program::Program;
use crate::syntax::{Kind, Node};

/// What an expression stands for.
#[derive(Clone, Default)]
pub(crate) enum Value<'a> {
    /// The definition or expression that makes it; for a parameter, its binding.
    Node(Node<'a>),
    Module(&'a File),
    Folder(String),
    /// Such as `fastapi.APIRouter`; or a global, such as `fetch`.
    External(String),
    #[default]
    Unknown,
}

impl<'a> Value<'a> {
    pub(crate) fn node(&self) -> Option<Node<'a>> {
        if let Self::Node(node) = self { Some(*node) } else { None }
    }

    pub(crate) fn external(self) -> Option<String> {
        if let Self::External(name) = self { Some(name) } else { None }
    }
}

impl<'a> Program<'a> {
    pub(crate) fn value(&self, node: Node<'a>) -> Value<'a> {
        self.step_or_default(|| self.evaluate(node))
    }

    pub(crate) fn made(&self, node: Node<'a>, kind: Kind) -> Option<Node<'a>> {
        self.value(node).node()?.of(kind)
    }

    /// The name of what a call calls, if that is not the project's own.
    pub(crate) fn callee(&self, call: Node<'a>) -> Option<String> {
        self.value(call.of(Kind::Call)?.first()?).external()
    }

    /// An entry of an object, wherever that is written.
    pub(crate) fn option(&self, object: Node<'a>, key: &str) -> Option<Node<'a>> {
        self.step(|| {
            let object = self.made(object, Kind::Object)?;
            object.entry(key).or_else(|| object.each(Kind::Spread).find_map(|spread| self.option(spread.first()?, key)))
        })
    }

    /// A keyword of a call, or an entry of any object among its arguments.
    pub(crate) fn setting(&self, call: Node<'a>, key: &str) -> Option<Node<'a>> {
        call.entry(key).or_else(|| {
            call.arguments().filter(|_| !call.file.is_python()).find_map(|argument| self.option(argument, key))
        })
    }

    /// The setting under the first of these keys that the call has.
    pub(crate) fn any_setting(&self, call: Node<'a>, keys: &[&str]) -> Option<Node<'a>> {
        keys.iter().find_map(|key| self.setting(call, key))
    }

    /// The items of a list, or else the expression itself.
    pub(crate) fn items(&self, node: Node<'a>) -> Vec<Node<'a>> {
        self.made(node, Kind::List).map_or(vec![node], |list| list.children().collect())
    }

    /// The function that it is, or that it wraps, as in `memo(f)` and `f.bind(this)`.
    pub(crate) fn function(&self, node: Node<'a>) -> Option<Node<'a>> {
        self.step(|| {
            let wrapped = |call: Node<'a>| match call.word() {
                "bind" => self.function(call.receiver()?),
                _ => call.arguments().find_map(|argument| self.function(argument)),
            };
            node.of(Kind::Call).and_then(wrapped).or_else(|| {
                let made = self.value(node).node()?;
                made.of(Kind::Function).or_else(|| wrapped(made.of(Kind::Call).filter(|call| *call != node)?))
            })
        })
    }

    /// The type that a parameter, a field or a variable is declared with.
    pub(crate) fn type_of(&self, node: Node<'a>) -> Option<Node<'a>> {
        self.value(node).node()?.of(Kind::Binding)?.parent()?.annotation()
    }

    fn evaluate(&self, node: Node<'a>) -> Option<Value<'a>> {
        Some(match node.kind() {
            Kind::Name => self.of_name(node)?,
            Kind::Binding => self.of_binding(node),
            Kind::Member => self.member(&self.value(node.first()?), node.text()),
            Kind::Import => self.of_module(node, self.target(node)),
            Kind::Index => match node.children().nth(1).filter(|key| key.is(Kind::Text)) {
                Some(key) if self.made(node.first()?, Kind::Object).is_some() => {
                    self.member(&self.value(node.first()?), key.text())
                }
                _ => Value::Node(node),
            },
            Kind::Call => self.result(node).unwrap_or(Value::Node(node)),
            Kind::Binary if node.text() == "||" => {
                let is_seen = |value: &Value| {
                    value.node().is_some_and(|node| !matches!(node.kind(), Kind::Call | Kind::Index | Kind::Binding))
                };
                Some(self.value(node.first()?))
                    .filter(is_seen)
                    .unwrap_or_else(|| node.children().last().map(|last| self.value(last)).unwrap_or_default())
            }
            Kind::Assign => self.value(node.assigned()?),
            Kind::Export => self.value(node.first()?),
            _ => Value::Node(node),
        })
    }

    fn of_name(&self, name: Node<'a>) -> Option<Value<'a>> {
        if name.text() == "this" && name.file.is_script() {
            let is_holder =
                |outer: &Node| outer.is(Kind::Class) || (outer.is(Kind::Object) && outer.inside(Kind::Class).is_none());
            return name
                .around()
                .skip_while(|outer| !outer.is(Kind::Function) && !outer.is(Kind::Class))
                .find(is_holder)
                .map(Value::Node);
        }
        if let Some(binding) = name.binding() {
            return Some(self.of_binding(binding));
        }
        let elsewhere = match name.file.is_go() {
            true => Some(self.member(&Value::Folder(name.file.folder().to_owned()), name.text()))
                .filter(|value| value.node().is_some()),
            false if name.file.is_python() => self.through_stars(name.file, name.text()).found(),
            false => None,
        };
        elsewhere.or_else(|| Some(Value::External(name.text().to_owned())))
    }

    pub(crate) fn of_binding(&self, binding: Node<'a>) -> Value<'a> {
        self.step_or_default(|| {
            let holder = binding.parent()?;
            Some(match holder.kind() {
                Kind::Function | Kind::Class => Value::Node(holder),
                Kind::Alias => self.of_alias(holder),
                _ => self.of_target(binding).or_else(|| self.of_self(holder)).unwrap_or(Value::Node(binding)),
            })
        })
    }

    /// What is given to a binding or a pattern.
    fn of_target(&self, target: Node<'a>) -> Option<Value<'a>> {
        let holder = target.parent().filter(|holder| holder.first() == Some(target))?;
        match holder.kind() {
            Kind::Assign => {
                let value = self.value(holder.assigned()?);
                let is_opaque = value.node().is_none_or(|node| node.is(Kind::Null)) && holder.annotation().is_some();
                (!is_opaque || matches!(value, Value::Module(_) | Value::External(_))).then_some(value)
            }
            Kind::Parameter => {
                let given = self.arguments.borrow().iter().rfind(|(parameter, _)| *parameter == holder).copied();
                given.map(|(_, argument)| self.value(argument))
            }
            Kind::Pair => match self.member(&self.of_target(holder.parent()?)?, holder.text()) {
                Value::Unknown => holder.children().nth(1).map(|default| self.value(default)),
                found => Some(found),
            },
            _ => None,
        }
    }

    fn of_self(&self, parameter: Node<'a>) -> Option<Value<'a>> {
        let class = parameter.of(Kind::Parameter)?.parent()?.under(Kind::Class)?;
        (parameter.file.is_python() && matches!(parameter.first()?.text(), "self" | "cls"))
            .then_some(Value::Node(class))
    }

    pub(crate) fn member(&self, object: &Value<'a>, name: &str) -> Value<'a> {
        self.step_or_default(|| match object {
            Value::External(path) if name == "default" => Some(Value::External(path.clone())),
            Value::External(path) => Some(Value::External(format!("{path}.{name}"))),
            Value::Module(file) => self.export(file, name).found(),
            Value::Folder(folder) => self.in_folder(folder, name),
            Value::Node(holder) if holder.is(Kind::Object) => Some(self.value(self.option(*holder, name)?)),
            // The value of an enum's member is the member's text.
            Value::Node(holder) if holder.is(Kind::Text) && name == "value" => Some(object.clone()),
            Value::Node(holder) => {
                self.lineage(self.class_of(*holder)?).into_iter().find_map(|class| self.in_class(class, name))
            }
            Value::Unknown => None,
        })
    }

    /// What a function of the project returns, if it returns only one thing.
    fn result(&self, call: Node<'a>) -> Option<Value<'a>> {
        let callee = call.first()?;
        if matches!(call.word(), "freeze" | "cast" | "useMemo" | "useCallback") && self.callee(call).is_some() {
            return match call.word() {
                "freeze" | "useCallback" => Some(self.value(call.argument(0)?)),
                "cast" => Some(self.value(call.argument(1)?)),
                _ => Some(self.value(self.function(call.argument(0)?)?.returns().next()?)),
            };
        }
        let mut returned = self.made(callee, Kind::Function)?.returns().map(|result| self.value(result));
        let first = returned.next()?;
        // A result that depends on the parameters differs from call to call.
        let is_fixed = first.node().is_some_and(|node| {
            matches!(node.kind(), Kind::Call | Kind::Object | Kind::Function | Kind::Class | Kind::Text)
        });
        (is_fixed && returned.all(|other| other.node() == first.node())).then_some(first)
    }
}
