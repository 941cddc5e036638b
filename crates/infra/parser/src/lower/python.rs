//! Lowers Python with Ruff's parser, since a map reads every file and tree-sitter takes several times as long.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, FStringPart, InterpolatedStringElement, Pattern, PySourceType, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};
use testcraft_map::{Builder, DEEPEST, Kind, Mark, Tree};

struct Lowering<'a> {
    source: &'a str,
    out: Builder,
    line_starts: Vec<usize>,
    /// The line that was asked for last; the next is seldom far.
    line: usize,
    depth: usize,
    is_too_deep: bool,
}

pub(super) fn lower(source: &str) -> Option<Tree> {
    let parsed = ruff_python_parser::parse_unchecked_source(source, PySourceType::Python);
    let line_starts = std::iter::once(0).chain(source.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let mut lowering = Lowering { source, out: Builder::default(), line_starts, line: 0, depth: 0, is_too_deep: false };
    lowering.node(Kind::Module, "", parsed.syntax().range, |this| this.visit_body(parsed.suite()));
    if lowering.is_too_deep {
        // Dropping the tree would recurse just as deep, and overflow the stack.
        std::mem::forget(parsed);
        return None;
    }
    let error =
        parsed.errors().first().map(|error| (lowering.line_at(error.location.start()), error.error.to_string()));
    Some(lowering.out.finish(error))
}

impl<'a> Visitor<'a> for Lowering<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.deeper(|this| this.statement(statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.deeper(|this| this.expression(expression));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        if let Pattern::MatchAs(ast::PatternMatchAs { name: Some(name), .. }) = pattern {
            self.leaf(Kind::Binding, name, name.range);
        }
        self.deeper(|this| visitor::walk_pattern(this, pattern));
    }
}

impl<'a> Lowering<'a> {
    fn deeper(&mut self, inside: impl FnOnce(&mut Self)) {
        self.is_too_deep |= self.depth >= DEEPEST;
        if !self.is_too_deep {
            self.depth += 1;
            inside(self);
            self.depth -= 1;
        }
    }

    fn line_at(&mut self, offset: TextSize) -> u32 {
        let (offset, starts) = (offset.to_usize(), &self.line_starts);
        while starts.get(self.line + 1).is_some_and(|&next| next <= offset) {
            self.line += 1;
        }
        if starts[self.line] > offset {
            self.line = starts.partition_point(|&start| start <= offset) - 1;
        }
        self.line as u32 + 1
    }

    fn node(&mut self, kind: Kind, text: &str, range: TextRange, inside: impl FnOnce(&mut Self)) {
        let line = self.line_at(range.start());
        self.out.open(kind, text, line);
        inside(self);
        let last_line = self.line_at(range.end());
        self.out.close(last_line);
    }

    fn leaf(&mut self, kind: Kind, text: &str, range: TextRange) {
        let line = self.line_at(range.start());
        self.out.leaf(kind, text, line);
    }

    fn over(&mut self, kind: Kind, text: &str, range: TextRange, parts: impl IntoIterator<Item = &'a Expr>) {
        self.node(kind, text, range, |this| parts.into_iter().for_each(|part| this.visit_expr(part)));
    }

    fn wrap(&mut self, kind: Kind, inner: Option<&'a Expr>) {
        inner.into_iter().for_each(|inner| self.over(kind, "", inner.range(), [inner]));
    }

    fn statement(&mut self, statement: &'a Stmt) {
        let range = statement.range();
        match statement {
            Stmt::FunctionDef(function) => self.node(Kind::Function, "", range, |this| {
                this.heading(&function.name, &function.decorator_list);
                this.parameters(&function.parameters);
                this.wrap(Kind::Annotation, function.returns.as_deref());
                this.visit_body(&function.body);
            }),
            Stmt::ClassDef(class) => self.node(Kind::Class, "", range, |this| {
                this.heading(&class.name, &class.decorator_list);
                if let Some(bases) = &class.arguments {
                    this.node(Kind::Bases, "", bases.range, |this| this.arguments(bases));
                }
                this.visit_body(&class.body);
            }),
            Stmt::Return(returned) => self.over(Kind::Return, "", range, returned.value.as_deref()),
            Stmt::Assign(assign) => {
                self.over(Kind::Assign, "", range, assign.targets.last().into_iter().chain([&*assign.value]));
                assign.targets.iter().rev().skip(1).for_each(|other| self.over(Kind::Assign, "", range, [other]));
            }
            Stmt::TypeAlias(alias) => self.over(Kind::Assign, "", range, [&*alias.name, &alias.value]),
            Stmt::AnnAssign(assign) => self.node(Kind::Assign, "", range, |this| {
                this.visit_expr(&assign.target);
                this.wrap(Kind::Annotation, Some(&assign.annotation));
                assign.value.iter().for_each(|value| this.visit_expr(value));
            }),
            Stmt::AugAssign(assign) => self.node(Kind::Assign, "", range, |this| {
                this.visit_expr(&assign.target);
                this.node(Kind::Binary, assign.op.as_str(), range, |this| {
                    let name = assign.target.as_name_expr().map(|name| name.id.as_str());
                    this.leaf(name.map_or(Kind::Other, |_| Kind::Name), name.unwrap_or_default(), range);
                    this.visit_expr(&assign.value);
                });
            }),
            Stmt::With(with) => {
                for item in &with.items {
                    match item.optional_vars.as_deref() {
                        Some(target) => self.over(Kind::Assign, "", item.range, [target, &item.context_expr]),
                        None => self.visit_expr(&item.context_expr),
                    }
                }
                let is_suppress = |item: &ast::WithItem| self.source[item.range].contains("suppress(");
                match with.items.iter().any(is_suppress) {
                    true => self.node(Kind::Try, "", range, |this| this.visit_body(&with.body)),
                    false => self.visit_body(&with.body),
                }
            }
            Stmt::If(choice) => {
                self.node(Kind::Branch, "", range, |this| {
                    this.out.mark(Mark::Type, this.source[choice.test.range()].ends_with("TYPE_CHECKING"));
                    this.visit_expr(&choice.test);
                    this.visit_body(&choice.body);
                });
                for clause in &choice.elif_else_clauses {
                    self.node(Kind::Branch, "", clause.range, |this| this.visit_elif_else_clause(clause));
                }
            }
            Stmt::Try(attempt) => {
                let kind = if attempt.handlers.is_empty() { Kind::Other } else { Kind::Try };
                self.node(kind, "", range, |this| this.visit_body(&attempt.body));
                for ast::ExceptHandler::ExceptHandler(handler) in &attempt.handlers {
                    self.node(Kind::Branch, "", handler.range, |this| {
                        handler.type_.iter().for_each(|caught| this.visit_expr(caught));
                        handler.name.iter().for_each(|name| this.leaf(Kind::Binding, name, name.range));
                        this.visit_body(&handler.body);
                    });
                }
                self.node(Kind::Branch, "", range, |this| this.visit_body(&attempt.orelse));
                self.visit_body(&attempt.finalbody);
            }
            Stmt::For(_) | Stmt::While(_) | Stmt::Match(_) => {
                self.node(Kind::Branch, "", range, |this| visitor::walk_stmt(this, statement))
            }
            Stmt::Import(import) => {
                for alias in &import.names {
                    let top = alias.name.split('.').next().unwrap_or_default();
                    self.node(Kind::Import, &alias.name, range, |this| {
                        this.out.mark(Mark::Deferred, import.is_lazy);
                        this.node(Kind::Alias, "", range, |this| {
                            this.out.mark(Mark::Top, alias.asname.is_none());
                            this.leaf(Kind::Binding, alias.asname.as_deref().unwrap_or(top), range);
                        });
                    });
                }
            }
            Stmt::ImportFrom(import) => {
                let module = ".".repeat(import.level as usize) + import.module.as_deref().unwrap_or_default();
                self.node(Kind::Import, &module, range, |this| {
                    this.out.mark(Mark::Deferred, import.is_lazy);
                    for alias in &import.names {
                        let local = Some(alias.asname.as_deref().unwrap_or(&alias.name)).filter(|name| *name != "*");
                        this.node(Kind::Alias, &alias.name, alias.range, |this| {
                            local.into_iter().for_each(|local| this.leaf(Kind::Binding, local, alias.range));
                        });
                    }
                });
            }
            Stmt::Global(global) => global.names.iter().for_each(|name| self.leaf(Kind::Export, name, range)),
            Stmt::Expr(docstring) if docstring.value.is_string_literal_expr() => {}
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn heading(&mut self, name: &ast::Identifier, decorators: &'a [ast::Decorator]) {
        self.leaf(Kind::Binding, name, name.range);
        decorators.iter().for_each(|decorator| self.wrap(Kind::Decorator, Some(&decorator.expression)));
    }

    fn parameters(&mut self, all: &'a ast::Parameters) {
        let plain =
            |parameter: &'a ast::ParameterWithDefault| (&parameter.parameter, parameter.default.as_deref(), false);
        let rest = |parameter: &'a ast::Parameter| (parameter, None, true);
        let by_position = all.posonlyargs.iter().chain(&all.args).map(plain).chain(all.vararg.as_deref().map(rest));
        let by_name = all.kwonlyargs.iter().map(plain).chain(all.kwarg.as_deref().map(rest));
        for ((parameter, default, is_rest), is_keyword) in
            by_position.map(|parameter| (parameter, false)).chain(by_name.map(|parameter| (parameter, true)))
        {
            self.node(Kind::Parameter, "", parameter.range, |this| {
                this.out.mark(Mark::Rest, is_rest);
                this.out.mark(Mark::Keyword, is_keyword);
                this.leaf(Kind::Binding, &parameter.name, parameter.range);
                this.wrap(Kind::Annotation, parameter.annotation.as_deref());
                default.into_iter().for_each(|default| this.visit_expr(default));
            });
        }
    }

    fn arguments(&mut self, arguments: &'a ast::Arguments) {
        arguments.args.iter().for_each(|argument| self.visit_expr(argument));
        for keyword in &arguments.keywords {
            let kind = if keyword.arg.is_some() { Kind::Pair } else { Kind::Spread };
            self.over(kind, keyword.arg.as_deref().unwrap_or_default(), keyword.range, [&keyword.value]);
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let is_import =
            matches!(&self.source[call.func.range()], "import_module" | "importlib.import_module" | "__import__");
        let literal =
            call.arguments.args.first().and_then(Expr::as_string_literal_expr).map(|text| text.value.to_str());
        match literal.filter(|name| !name.starts_with('.')) {
            Some(name) if is_import => {
                self.node(Kind::Import, name, call.range(), |this| this.out.mark(Mark::Deferred, true))
            }
            None if is_import => self.node(Kind::Import, "", call.range(), |this| {
                this.out.mark(Mark::Computed, true);
                this.arguments(&call.arguments);
            }),
            _ => self.node(Kind::Call, "", call.range(), |this| {
                this.visit_expr(&call.func);
                this.arguments(&call.arguments);
            }),
        }
    }

    fn interpolated(&mut self, part: &'a FStringPart) {
        match part {
            FStringPart::Literal(text) => self.leaf(Kind::Text, &text.value, text.range),
            FStringPart::FString(text) => text.elements.iter().for_each(|element| match element {
                InterpolatedStringElement::Literal(text) => self.leaf(Kind::Text, &text.value, text.range),
                InterpolatedStringElement::Interpolation(hole) => self.visit_expr(&hole.expression),
            }),
        }
    }

    fn expression(&mut self, expression: &'a Expr) {
        let range = expression.range();
        match expression {
            Expr::Name(name) => {
                self.leaf(if name.ctx.is_store() { Kind::Binding } else { Kind::Name }, &name.id, range)
            }
            Expr::Attribute(member) => self.over(Kind::Member, &member.attr, range, [&*member.value]),
            Expr::Call(call) => self.call(call),
            Expr::StringLiteral(text) => self.leaf(Kind::Text, text.value.to_str(), range),
            Expr::NumberLiteral(_) => self.leaf(Kind::Number, &self.source[range], range),
            Expr::BooleanLiteral(boolean) => {
                self.leaf(Kind::Boolean, if boolean.value { "true" } else { "false" }, range)
            }
            Expr::NoneLiteral(_) => self.leaf(Kind::Null, "", range),
            Expr::EllipsisLiteral(_) => self.leaf(Kind::Other, "...", range),
            Expr::FString(text) => {
                self.node(Kind::Join, "", range, |this| text.value.iter().for_each(|part| this.interpolated(part)))
            }
            Expr::Await(awaited) => self.visit_expr(&awaited.value),
            Expr::Named(named) => self.over(Kind::Assign, "", range, [&*named.target, &named.value]),
            Expr::Yield(yielded) => self.over(Kind::Return, "", range, yielded.value.as_deref()),
            Expr::Starred(starred) => self.over(Kind::Spread, "", range, [&*starred.value]),
            Expr::BinOp(operation) => {
                self.over(Kind::Binary, operation.op.as_str(), range, [&*operation.left, &operation.right])
            }
            Expr::BoolOp(operation) => {
                self.over(Kind::Binary, if operation.op.is_or() { "||" } else { "&&" }, range, &operation.values)
            }
            Expr::List(list) => self.over(Kind::List, "", range, &list.elts),
            Expr::Tuple(tuple) => self.over(Kind::List, "", range, &tuple.elts),
            Expr::Set(set) => self.over(Kind::List, "", range, &set.elts),
            Expr::Subscript(subscript) => {
                let keys =
                    subscript.slice.as_tuple_expr().map_or(std::slice::from_ref(&*subscript.slice), |keys| &keys.elts);
                self.over(Kind::Index, "", range, std::iter::once(&*subscript.value).chain(keys));
            }
            Expr::Dict(dict) => self.node(Kind::Object, "", range, |this| {
                for item in &dict.items {
                    match &item.key {
                        Some(Expr::StringLiteral(key)) => {
                            this.over(Kind::Pair, key.value.to_str(), item.range(), [&item.value])
                        }
                        Some(Expr::NumberLiteral(key)) => {
                            this.over(Kind::Pair, &this.source[key.range], item.range(), [&item.value])
                        }
                        Some(key) => this.node(Kind::Spread, "", item.range(), |this| {
                            this.over(Kind::Other, "", item.range(), [key, &item.value])
                        }),
                        None => this.wrap(Kind::Spread, Some(&item.value)),
                    }
                }
            }),
            Expr::Lambda(function) => self.node(Kind::Function, "", range, |this| {
                function.parameters.iter().for_each(|parameters| this.parameters(parameters));
                this.wrap(Kind::Return, Some(&function.body));
            }),
            Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_) => {
                self.node(Kind::Block, "", range, |this| visitor::walk_expr(this, expression))
            }
            _ => self.node(Kind::Other, "", range, |this| visitor::walk_expr(this, expression)),
        }
    }
}
