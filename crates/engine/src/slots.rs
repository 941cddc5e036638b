//! The places in a case that hold a value, each with the type that belongs there.

use std::mem::discriminant;
use std::rc::Rc;

use crate::case::{Action, Call, Case, Value};
use crate::catalog::{Catalog, OpId, Param, Type};
use crate::inputs::words;
use crate::language::{Language, Standard};

/// One place in a case that holds a value.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// The step's index, then the child to take at each level.
    pub(crate) path: Vec<usize>,
    pub(crate) kind: Type,
    /// The parameter that it is, or is part of.
    pub(crate) param: Option<(OpId, usize)>,
    pub(crate) role: Role,
    /// The field of a record that it is, or is part of.
    field: Option<Rc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Receiver,
    Argument,
    Key,
    Element,
    /// An argument of a standard value, such as the month of a date.
    Component,
}

impl Slot {
    pub(crate) fn get<'a>(&self, case: &'a Case) -> &'a Value {
        let first = case.steps[self.path[0]].action.children()[self.path[1]];
        self.path[2..].iter().fold(first, |value, child| value.children()[*child])
    }

    pub(crate) fn get_mut<'a>(&self, case: &'a mut Case) -> &'a mut Value {
        let first = case.steps[self.path[0]].action.children_mut().swap_remove(self.path[1]);
        self.path[2..].iter().fold(first, |value, child| value.children_mut().swap_remove(*child))
    }

    pub(crate) fn replaced(&self, case: &Case, value: Value) -> Case {
        let mut changed = case.clone();
        *self.get_mut(&mut changed) = value;
        changed
    }

    pub(crate) fn param<'a>(&self, catalog: &'a Catalog) -> Option<&'a Param> {
        self.param.map(|(op, index)| &catalog.operations[op].params[index])
    }

    /// Whether it is part of a step that stores a row.
    pub(crate) fn is_in_row(&self, catalog: &Catalog) -> bool {
        self.param.is_some_and(|(op, _)| catalog.operations[op].stores_row)
    }

    pub(crate) fn name<'a>(&'a self, catalog: &'a Catalog) -> &'a str {
        let of_param = self.param(catalog).map_or("", |param| &param.name);
        match &self.field {
            _ if self.role == Role::Key => words::name_of_keys(of_param),
            Some(field) => field,
            None => of_param,
        }
    }
}

pub(crate) fn slots(catalog: &Catalog, case: &Case) -> Vec<Slot> {
    let mut found = Vec::new();
    for (index, step) in case.steps.iter().enumerate() {
        let plain = |kind: Type| (kind, None, Role::Argument);
        let (kinds, name) = match &step.action {
            Action::Call(call) => (of_call(catalog, call), None),
            Action::Apply { args, decorates: true, .. } => (vec![plain(Type::function()); args.len()], None),
            Action::Apply { args, .. } => (vec![plain(Type::Any); args.len()], None),
            Action::SetArguments(_) => (vec![plain(Type::List(Box::new(Type::Str)))], None),
            Action::Leave { .. } => continue,
            Action::Advance(_) => (vec![plain(Type::Int)], None),
            Action::Type(_) => (vec![plain(Type::Str)], Some("typed".into())),
            Action::SetVariable(name, _) => (vec![plain(Type::Str)], Some(name.as_str().into())),
        };
        visit(catalog, &[index], step.action.children(), kinds, name, &mut found);
    }
    found
}

type Expected = (Type, Option<(OpId, usize)>, Role);

fn visit(
    catalog: &Catalog,
    above: &[usize],
    values: Vec<&Value>,
    expected: Vec<Expected>,
    mut field: Option<Rc<str>>,
    found: &mut Vec<Slot>,
) {
    for (index, (value, (kind, param, role))) in values.into_iter().zip(expected).enumerate() {
        if let Some(key) = (role == Role::Key).then(|| value.as_text()).flatten() {
            field = Some(key.into());
        }
        let path = [above, &[index]].concat();
        let inner = of_children(catalog, value, &kind, param);
        found.push(Slot { path: path.clone(), kind, param, role, field: field.clone() });
        // What a file holds is not named after the file.
        let holds_text = matches!(value, Value::Temp { .. }) || catalog.language.is_stream(value);
        let inherited = field.clone().filter(|_| !matches!(value, Value::Call(_)));
        let inherited = if holds_text { Some("text".into()) } else { inherited };
        visit(catalog, &path, value.children(), inner, inherited, found);
    }
}

fn of_call(catalog: &Catalog, call: &Call) -> Vec<Expected> {
    let operation = &catalog.operations[call.op];
    let receiver = |_| (operation.receiver.map_or(Type::Any, Type::Instance), None, Role::Receiver);
    let argument = |index: usize| (operation.params[index].whole_type(), Some((call.op, index)), Role::Argument);
    call.receiver.iter().map(receiver).chain(call.args.iter().map(|(index, _)| argument(*index))).collect()
}

fn of_children(catalog: &Catalog, value: &Value, kind: &Type, param: Option<(OpId, usize)>) -> Vec<Expected> {
    let children = value.children();
    if children.is_empty() || matches!(value, Value::Derived(..)) {
        return Vec::new();
    }
    // A listed sample says nothing of what its parts may become.
    let fitting = kind.options().iter().filter(|option| has_shape(catalog, value, option));
    let chosen = fitting.min_by_key(|option| matches!(option, Type::OneOf(_))).unwrap_or(&Type::Any);
    let element = |kind: &Type| (kind.clone(), param, Role::Element);
    match (value, chosen) {
        (Value::Call(call), _) => of_call(catalog, call),
        (_, Type::OneOf(_)) => children.iter().map(|child| element(&Type::OneOf(vec![(*child).clone()]))).collect(),
        (Value::Dict(pairs), Type::Suggested) => {
            let entry = |(key, item): &(Value, Value)| {
                let like_it = Type::Union(vec![type_of(&catalog.language, item), Type::Suggested]);
                let is_text_or_number = matches!(item, Value::Str(_) | Value::Int(_) | Value::Bool(_));
                let kind = if is_text_or_number { like_it } else { Type::Suggested };
                [(Type::OneOf(vec![key.clone()]), param, Role::Key), element(&kind)]
            };
            pairs.iter().flat_map(entry).collect()
        }
        (_, Type::Suggested) => vec![element(&Type::Suggested); children.len()],
        (Value::Make(_), Type::Iterator(item)) => vec![element(&Type::List(item.clone()))],
        (Value::Make(_) | Value::Temp { .. }, _) => {
            children.iter().map(|child| (type_of(&catalog.language, child), param, Role::Component)).collect()
        }
        (Value::Dict(pairs), _) => (pairs.iter())
            .flat_map(|(key, _)| {
                let (key_type, item_type) = entry_types(chosen, key);
                [(key_type, param, Role::Key), element(&item_type)]
            })
            .collect(),
        (_, Type::Tuple(parts))
            if param.is_some_and(|(op, at)| is_pair(&catalog.operations[op].params[at].name, parts)) =>
        {
            vec![(parts[0].clone(), param, Role::Key), element(&parts[1])]
        }
        (_, Type::Tuple(parts)) => parts.iter().map(element).collect(),
        _ => vec![element(&element_type(chosen)); children.len()],
    }
}

/// Whether a tuple under this name is one entry of a table.
pub(crate) fn is_pair(name: &str, parts: &[Type]) -> bool {
    parts.len() == 2 && ["headers", "items", "pairs", "params", "fields"].iter().any(|table| name.ends_with(table))
}

pub(crate) fn element_type(container: &Type) -> Type {
    let of = |option: &Type| match option {
        Type::List(item) | Type::Set(item) | Type::Many(item) | Type::Iterator(item) => Some((**item).clone()),
        Type::Callable { returns, .. } => Some((**returns).clone()),
        _ => None,
    };
    container.options().iter().find_map(of).unwrap_or(Type::Any)
}

pub(crate) fn entry_types(container: &Type, key: &Value) -> (Type, Type) {
    let of = |option: &Type| match option {
        Type::Dict(key, item) => Some(((**key).clone(), (**item).clone())),
        Type::Record(fields) => {
            let field = fields.iter().find(|field| matches!(key, Value::Str(text) if *text == field.name))?;
            Some((Type::OneOf(vec![key.clone()]), field.kind.clone()))
        }
        _ => None,
    };
    container.options().iter().find_map(of).unwrap_or((Type::Any, Type::Any))
}

pub(crate) fn type_of(language: &Language, value: &Value) -> Type {
    let type_of = |value: &Value| type_of(language, value);
    let first = |items: &[Value]| Box::new(items.first().map_or(Type::Any, type_of));
    match value {
        Value::None => Type::None,
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int,
        Value::Float(_) => Type::Float,
        Value::Str(_) => Type::Str,
        Value::Bytes(_) => Type::Bytes,
        Value::List(items) => Type::List(first(items)),
        Value::Tuple(items) => Type::Many(first(items)),
        Value::Set(items) => Type::Set(first(items)),
        Value::Dict(pairs) => {
            let (key, item) = pairs.first().map_or((Type::Any, Type::Any), |(key, item)| (type_of(key), type_of(item)));
            Type::Dict(Box::new(key), Box::new(item))
        }
        Value::Temp { .. } => Type::Path,
        Value::Timer => Type::Timer,
        _ => match (language.kind_of(value), value.children().first()) {
            (Some(Standard::Decimal), _) => Type::Decimal,
            (Some(Standard::Date), _) => Type::Date,
            (Some(Standard::DateTime), _) => Type::DateTime,
            (Some(Standard::Time), _) => Type::Time,
            (Some(Standard::Duration), _) => Type::Duration,
            (Some(Standard::Zone | Standard::Utc), _) => Type::Zone,
            (Some(Standard::Uuid), _) => Type::Uuid,
            (Some(Standard::Path), _) => Type::Path,
            (Some(Standard::ToText), Some(Value::Temp { .. })) => Type::PathText,
            (Some(Standard::Pattern), _) => Type::Pattern,
            (Some(Standard::TextStream), _) => Type::TextStream,
            (Some(Standard::ByteStream), _) => Type::ByteStream,
            (Some(Standard::Float | Standard::Nan), _) => Type::Float,
            (Some(Standard::Error), _) => Type::Error,
            (Some(Standard::Range), _) => Type::List(Box::new(Type::Int)),
            (Some(Standard::Iterator), Some(Value::List(items))) => Type::Iterator(first(items)),
            _ => Type::OneOf(vec![value.clone()]),
        },
    }
}

/// Whether the value belongs to the type, leaving its contents aside.
pub(crate) fn has_shape(catalog: &Catalog, value: &Value, kind: &Type) -> bool {
    match (value, kind) {
        (_, Type::Any | Type::Suggested) => true,
        (_, Type::Union(options)) => options.iter().any(|option| has_shape(catalog, value, option)),
        (_, Type::OneOf(values)) => values.contains(value),
        (Value::Call(call), _) => can_stand_for(catalog, &catalog.operations[call.op].returns, kind),
        (Value::Name(_), Type::Instance(class)) => catalog.classes[*class].members.contains(value),
        (Value::Code(_) | Value::Name(_), Type::Callable { returns, .. })
            if matches!(**returns, Type::Date | Type::DateTime) =>
        {
            false
        }
        (Value::Code(code), Type::Callable { .. }) => {
            !code.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        }
        (Value::Name(symbol), Type::Callable { .. }) => {
            symbol.module == catalog.language.builtin_module || !symbol.path.contains('.')
        }
        (Value::Returning(..) | Value::Timer, Type::Callable { .. })
        | (Value::Int(_), Type::Float)
        | (Value::Dict(_), Type::Record(_)) => true,
        (Value::Tuple(items), Type::Tuple(parts)) => items.len() == parts.len(),
        _ => discriminant(&type_of(&catalog.language, value)) == discriminant(kind),
    }
}

/// Whether a result of one type may be passed for another. An unknown result may: running it will tell.
pub(crate) fn can_stand_for(catalog: &Catalog, given: &Type, wanted: &Type) -> bool {
    let matches = |given: &Type, wanted: &Type| match (given, wanted) {
        (Type::Any, _) | (_, Type::Any | Type::Suggested) => true,
        (Type::Instance(class), Type::Instance(base)) => catalog.classes[*class].bases.contains(base),
        _ => discriminant(given) == discriminant(wanted),
    };
    let mut options = given.options().iter().filter(|given| **given != Type::None);
    options.any(|given| wanted.options().iter().any(|wanted| matches(given, wanted)))
}

/// What examples pass for an unannotated parameter says more than any guess from its use.
pub(crate) fn learn_from_examples(language: &Language, param: &mut Param) {
    let loosely = |hint: &Value| match type_of(language, hint) {
        Type::Dict(..) => Some(Type::Dict(Box::new(Type::Any), Box::new(Type::Any))),
        Type::OneOf(_) | Type::None => None,
        kind => Some(kind),
    };
    let shown: Vec<Type> = param.hints.iter().filter_map(loosely).collect();
    if param.is_declared || shown.is_empty() || param.element == Type::Timer {
        return;
    }
    let mut options: Vec<Type> = Vec::new();
    for kind in shown.iter().chain(param.element.options()) {
        let is_known = |known: &Type| {
            known == kind || (!matches!(kind, Type::Instance(_)) && discriminant(known) == discriminant(kind))
        };
        options.extend((!options.iter().any(is_known)).then(|| kind.clone()));
    }
    param.element = Type::Union(options);
}
