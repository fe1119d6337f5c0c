//! From pest's pairs to the surface tree.

use std::iter::Peekable;

use pest::iterators::Pairs;

use super::ast::{Expr, ExprKind, Item, ItemKind, Name, Path, Pattern, TypeExpr, TypeKind, Variant};
use super::{Rule, number};
use crate::layout::Layout;
use crate::nominal::Payload;
use crate::term::Scope;
use crate::{Code, Diagnostic, FileId, Permission, Precedence, Prim, Space, Span, deeper, limits};

pub(super) type Pair<'i> = pest::iterators::Pair<'i, Rule>;
pub(super) type Built<T> = Result<T, Diagnostic>;

pub(super) fn all<'i>(pair: &Pair<'i>, rule: Rule) -> impl Iterator<Item = Pair<'i>> + use<'i> {
    pair.clone().into_inner().filter(move |child| child.as_rule() == rule)
}

pub(super) fn maybe<'i>(pair: &Pair<'i>, rule: Rule) -> Option<Pair<'i>> {
    all(pair, rule).next()
}

pub(super) fn the<'i>(pair: &Pair<'i>, rule: Rule) -> Pair<'i> {
    maybe(pair, rule).expect("the grammar requires this child")
}

pub(super) fn first(pair: Pair<'_>) -> Pair<'_> {
    pair.into_inner().next().expect("the grammar requires a child")
}

/// Whether parentheses only group: one term, and no comma.
pub(super) fn only_groups(pair: &Pair<'_>, rule: Rule) -> bool {
    maybe(pair, rule).is_some() && maybe(pair, Rule::COMMA).is_none()
}

pub struct Builder {
    file: FileId,
    depth: usize,
}

impl Builder {
    pub fn new(file: FileId) -> Self {
        Self { file, depth: 0 }
    }

    /// A pair's span runs on over the space after it, so the end is taken from its last token.
    pub(super) fn span(&self, pair: &Pair<'_>) -> Span {
        let whole = pair.as_span();
        // A comment ends in `/`, before a line break, or with the text.
        let ends_in_code = whole.as_str().ends_with(|c: char| c.is_ascii_graphic() && c != '/');
        if ends_in_code && whole.end() < whole.get_input().len() {
            return Span::new(self.file, whole.start(), whole.end());
        }
        let mut last = pair.clone();
        while let Some(child) = last.clone().into_inner().next_back() {
            last = child;
        }
        Span::new(self.file, whole.start(), last.as_span().end())
    }

    pub(super) fn name(&self, pair: &Pair<'_>) -> Name {
        Name { text: pair.as_str().to_owned(), span: self.span(pair) }
    }

    pub(super) fn nested<T>(
        &mut self,
        levels: usize,
        pair: &Pair<'_>,
        build: impl FnOnce(&mut Self) -> Built<T>,
    ) -> Built<T> {
        if self.depth + levels > limits::NESTING {
            let start = pair.as_span().start();
            return Err(
                Diagnostic::new(Code::Nesting, "this is nested too deeply").at(Span::new(self.file, start, start))
            );
        }
        self.depth += levels;
        let built = deeper(|| build(self));
        self.depth -= levels;
        built
    }

    pub fn item(&mut self, pair: Pair<'_>) -> Built<Item> {
        let (span, pair) = (self.span(&pair), first(pair));
        let kind = match pair.as_rule() {
            Rule::const_item => {
                ItemKind::Const { ty: self.annotation(&pair)?, value: self.expr(the(&pair, Rule::expr))? }
            }
            Rule::type_item => ItemKind::Alias(self.ty(the(&pair, Rule::ty))?),
            Rule::struct_item => ItemKind::Struct(self.typed_names(&pair)?),
            Rule::enum_item => {
                ItemKind::Enum(all(&pair, Rule::variant).map(|it| self.variant(&it)).collect::<Built<_>>()?)
            }
            Rule::fn_item => ItemKind::Function {
                params: self.typed_names(&pair)?,
                result: self.annotation(&pair)?,
                body: self.atom(the(&pair, Rule::block))?,
            },
            Rule::kernel_item => ItemKind::Kernel {
                params: self.typed_names(&pair)?,
                threads: self.exprs(&the(&pair, Rule::arguments))?,
                body: self.atom(the(&pair, Rule::block))?,
            },
            _ => {
                let path = the(&pair, Rule::string);
                let name = Name { text: path.as_str().trim_matches('"').to_owned(), span: self.span(&path) };
                return Ok(Item {
                    span,
                    name,
                    parameters: Vec::new(),
                    alignment: None,
                    kind: ItemKind::Use,
                    is_library: false,
                });
            }
        };
        let parameters =
            all(&pair, Rule::parameters).flat_map(|list| all(&list, Rule::name)).map(|name| self.name(&name));
        let alignment = self.alignment(&pair)?;
        let name = self.name(&the(&pair, Rule::name));
        Ok(Item { span, name, parameters: parameters.collect(), alignment, kind, is_library: false })
    }

    /// The greatest that an item asks for. `C` asks for nothing, since that is the only layout.
    fn alignment(&self, item: &Pair<'_>) -> Built<Option<usize>> {
        let hints = all(item, Rule::repr).flat_map(|repr| all(&repr, Rule::repr_hint));
        hints.filter_map(|hint| maybe(&hint, Rule::number)).try_fold(None, |greatest, number| {
            match number.as_str().parse::<usize>() {
                Ok(bytes @ ..=Layout::MOST_ALIGNMENT) if bytes.is_power_of_two() => Ok(greatest.max(Some(bytes))),
                _ => {
                    let message = format!("an alignment is a power of two from 1 to {}", Layout::MOST_ALIGNMENT);
                    let error = Diagnostic::new(Code::Grammar, message).at(self.span(&number));
                    Err(error.advise("write it in bytes, as in `align(16)`"))
                }
            }
        })
    }

    fn variant(&mut self, pair: &Pair<'_>) -> Built<Variant> {
        let numbered = |(position, ty): (usize, TypeExpr)| (Name { text: position.to_string(), span: ty.span }, ty);
        let (payload, fields) = match (maybe(pair, Rule::tuple_type), maybe(pair, Rule::record_type)) {
            (Some(tuple), _) => (Payload::Tuple, self.types(&tuple)?.into_iter().enumerate().map(numbered).collect()),
            (_, Some(record)) => (Payload::Record, self.typed_names(&record)?),
            _ => (Payload::None, Vec::new()),
        };
        Ok(Variant { name: self.name(&the(pair, Rule::name)), payload, fields })
    }

    fn typed_names(&mut self, pair: &Pair<'_>) -> Built<Vec<(Name, TypeExpr)>> {
        all(pair, Rule::typed_name)
            .map(|p| Ok((self.name(&the(&p, Rule::name)), self.ty(the(&p, Rule::ty))?)))
            .collect()
    }

    fn annotation(&mut self, pair: &Pair<'_>) -> Built<Option<TypeExpr>> {
        maybe(pair, Rule::ty).map(|ty| self.ty(ty)).transpose()
    }

    pub(super) fn types(&mut self, pair: &Pair<'_>) -> Built<Vec<TypeExpr>> {
        all(pair, Rule::ty).map(|ty| self.ty(ty)).collect()
    }

    pub fn ty(&mut self, pair: Pair<'_>) -> Built<TypeExpr> {
        let pair = first(pair);
        self.nested(1, &pair, |this| {
            let kind = match pair.as_rule() {
                Rule::named_type => this.path(&pair).map(|path| TypeKind::Named(path.name, path.arguments))?,
                Rule::tuple_type if only_groups(&pair, Rule::ty) => return this.ty(the(&pair, Rule::ty)),
                Rule::tuple_type => TypeKind::Tuple(this.types(&pair)?),
                Rule::fn_type => TypeKind::Function(
                    this.types(&the(&pair, Rule::tuple_type))?,
                    this.annotation(&pair)?.map(Box::new),
                ),
                rule => {
                    let element = Box::new(this.ty(the(&pair, Rule::ty))?);
                    let extents = all(&pair, Rule::extent).map(|extent| maybe(&extent, Rule::expr));
                    let extents = extents.map(|e| e.map(|e| this.expr(e)).transpose()).collect::<Built<_>>()?;
                    match rule {
                        Rule::array_type => TypeKind::Array(element, extents),
                        _ => TypeKind::Buffer(permission(&pair, Permission::Read), space(&pair), element, extents),
                    }
                }
            };
            Ok(TypeExpr { span: this.span(&pair), kind })
        })
    }

    /// The pattern among the children of `parent`.
    fn pattern_of(&mut self, parent: &Pair<'_>) -> Built<Pattern> {
        self.pattern(the(parent, Rule::pattern))
    }

    fn pattern(&mut self, pair: Pair<'_>) -> Built<Pattern> {
        let pair = first(pair);
        self.nested(1, &pair, |this| match pair.as_rule() {
            Rule::name => Ok(Pattern::Name(this.name(&pair))),
            Rule::wildcard => Ok(Pattern::Wildcard),
            _ if only_groups(&pair, Rule::pattern) => this.pattern_of(&pair),
            _ => all(&pair, Rule::pattern).map(|part| this.pattern(part)).collect::<Built<_>>().map(Pattern::Tuple),
        })
    }

    fn exprs(&mut self, pair: &Pair<'_>) -> Built<Vec<Expr>> {
        all(pair, Rule::expr).map(|expr| self.expr(expr)).collect()
    }

    /// The `n`th child of `pair` that is a `rule`, as a term.
    fn part(&mut self, pair: &Pair<'_>, rule: Rule, n: usize) -> Built<Option<Box<Expr>>> {
        let build = |child| if matches!(rule, Rule::expr | Rule::head) { self.expr(child) } else { self.atom(child) };
        Ok(all(pair, rule).nth(n).map(build).transpose()?.map(Box::new))
    }

    pub(super) fn required(&mut self, pair: &Pair<'_>, rule: Rule) -> Built<Box<Expr>> {
        Ok(self.part(pair, rule, 0)?.expect("the grammar requires this child"))
    }

    pub fn expr(&mut self, pair: Pair<'_>) -> Built<Expr> {
        let tokens = pair.clone().into_inner();
        let infixes = tokens.clone().filter(|it| it.as_rule() == Rule::infix).count();
        let levels = infixes.max(tokens.len() - 1 - infixes);
        self.nested(levels, &pair, |this| this.climb(&mut tokens.peekable(), Precedence::Assign))
    }

    /// Precedence climbing over the operators that bind at least as tightly as `least`.
    fn climb(&mut self, tokens: &mut Peekable<Pairs<'_, Rule>>, least: Precedence) -> Built<Expr> {
        let token = tokens.next().expect("the grammar requires an operand");
        let mut left = if token.as_rule() == Rule::prefix {
            let operand = deeper(|| self.climb(tokens, Precedence::Prefix))?;
            let op = if token.as_str() == "-" { Prim::Neg } else { Prim::Not };
            Expr { span: self.span(&token).to(operand.span), kind: ExprKind::Prim(op, vec![operand]) }
        } else {
            self.atom(token)?
        };
        let (start, mut has_compared) = (left.span, false);
        while let Some(token) = tokens.next_if(|token| precedence(token) >= least) {
            let compares = precedence(&token) == Precedence::Compare;
            if std::mem::replace(&mut has_compared, compares) && compares {
                let error = Diagnostic::new(Code::Grammar, "comparisons do not chain").at(self.span(&token));
                return Err(error.advise("write `a < b && b < c`, or put one comparison in parentheses"));
            }
            let (end, kind) = if token.as_rule() == Rule::infix {
                let right = deeper(|| self.climb(tokens, precedence(&token).of_right_operand()))?;
                (right.span, infix(token.as_str(), left, right))
            } else {
                (self.span(&token), self.postfix(&token, Box::new(left))?)
            };
            left = Expr { span: start.to(end), kind };
        }
        Ok(left)
    }

    fn postfix(&mut self, token: &Pair<'_>, left: Box<Expr>) -> Built<ExprKind> {
        if let (Rule::arguments, ExprKind::Sync(scope)) = (token.as_rule(), &left.kind) {
            let error = Diagnostic::new(Code::Grammar, format!("`{}` is not a function", scope.keyword()));
            return Err(error.at(self.span(token)).advise("write `sync;` for the block, or `sync warp;` for the warp"));
        }
        Ok(match token.as_rule() {
            Rule::arguments => ExprKind::Call(left, self.exprs(token)?),
            Rule::indices => ExprKind::Index(left, self.exprs(token)?),
            Rule::cast => ExprKind::Cast(left, self.name(&the(token, Rule::name))),
            _ => ExprKind::Field(
                left,
                self.name(&maybe(token, Rule::name).unwrap_or_else(|| the(token, Rule::position))),
            ),
        })
    }

    pub(super) fn atom(&mut self, pair: Pair<'_>) -> Built<Expr> {
        let kind = self.nested(1, &pair, |this| this.atom_kind(&pair))?;
        Ok(Expr { span: self.span(&pair), kind })
    }

    fn atom_kind(&mut self, pair: &Pair<'_>) -> Built<ExprKind> {
        Ok(match pair.as_rule() {
            Rule::number => ExprKind::Number(number::parse(pair.as_str()).ok_or_else(|| {
                let error = Diagnostic::new(Code::Grammar, "this is not a number").at(self.span(pair));
                error.advise(number::advice(pair.as_str()))
            })?),
            Rule::format => {
                let quoted = pair.as_str();
                ExprKind::Format(Name { text: quoted[1..quoted.len() - 1].to_owned(), span: self.span(pair) })
            }
            Rule::boolean => ExprKind::Bool(pair.as_str() == "true"),
            Rule::name => ExprKind::Name(self.name(pair)),
            Rule::path => ExprKind::Path(Box::new(self.path(pair)?)),
            Rule::path_literal => match self.path(&the(pair, Rule::path))? {
                path if maybe(pair, Rule::LBRACE).is_some() => self.struct_literal(path, pair)?,
                path => ExprKind::Path(Box::new(path)),
            },
            Rule::parenthesised if only_groups(pair, Rule::expr) => self.required(pair, Rule::expr)?.kind,
            Rule::parenthesised => ExprKind::Tuple(self.exprs(pair)?),
            Rule::bracketed => match maybe(pair, Rule::generator) {
                None => ExprKind::Array(self.exprs(pair)?),
                Some(generator) => ExprKind::Comprehension {
                    element: self.required(pair, Rule::expr)?,
                    pattern: self.pattern_of(&generator)?,
                    source: self.required(&generator, Rule::expr)?,
                    filter: self.part(&generator, Rule::expr, 1)?,
                },
            },
            Rule::struct_literal => self.struct_literal(Path::of(self.name(&the(pair, Rule::name))), pair)?,
            Rule::closure => self.closure(pair)?,
            Rule::alloc => ExprKind::Alloc {
                permission: permission(pair, Permission::Mut),
                space: space(pair),
                element: Box::new(self.ty(the(pair, Rule::ty))?),
                extents: self.exprs(pair)?,
            },
            Rule::launch => {
                let lists: Vec<_> = all(pair, Rule::arguments).collect();
                let kernel = Box::new(self.path(pair)?);
                ExprKind::Launch { kernel, arguments: self.exprs(&lists[0])?, blocks: self.exprs(&lists[1])? }
            }
            Rule::sync => ExprKind::Sync(if maybe(pair, Rule::WARP).is_some() { Scope::Warp } else { Scope::Block }),
            _ => self.control(pair)?,
        })
    }

    fn control(&mut self, pair: &Pair<'_>) -> Built<ExprKind> {
        Ok(match pair.as_rule() {
            Rule::BREAK => ExprKind::Break,
            Rule::CONTINUE => ExprKind::Continue,
            Rule::return_expr => ExprKind::Return(self.part(pair, Rule::expr, 0)?),
            Rule::binding if let Some(case) = maybe(pair, Rule::case) => self.let_case(case, pair)?,
            Rule::binding => ExprKind::Let {
                mutable: maybe(pair, Rule::VAR).is_some(),
                pattern: self.pattern_of(pair)?,
                ty: self.annotation(pair)?.map(Box::new),
                value: self.required(pair, Rule::expr)?,
            },
            Rule::if_expr => {
                let condition = self.required(pair, Rule::head)?;
                let then = self.required(pair, Rule::block)?;
                let otherwise = self.part(pair, Rule::block, 1)?.or(self.part(pair, Rule::if_expr, 0)?);
                match maybe(pair, Rule::case) {
                    Some(case) => self.if_let(case, condition, *then, otherwise)?,
                    None => ExprKind::If { condition, then, otherwise },
                }
            }
            Rule::match_expr => self.match_expr(pair)?,
            Rule::while_expr if let Some(case) = maybe(pair, Rule::case) => self.while_let(case, pair)?,
            Rule::while_expr => {
                ExprKind::While { condition: self.required(pair, Rule::head)?, body: self.required(pair, Rule::block)? }
            }
            Rule::for_expr => ExprKind::For {
                pattern: self.pattern_of(pair)?,
                source: self.required(pair, Rule::head)?,
                step: self.part(pair, Rule::head, 1)?,
                unroll: pair.clone().into_inner().any(|it| it.as_rule() == Rule::UNROLL),
                body: self.required(pair, Rule::block)?,
            },
            Rule::on_stream => {
                ExprKind::On { stream: self.required(pair, Rule::head)?, body: self.required(pair, Rule::block)? }
            }
            Rule::on_device => ExprKind::OnDevice(self.required(pair, Rule::block)?),
            _ => self.block(pair)?,
        })
    }

    /// The statements typed at a prompt, as one block, if there are any.
    pub fn phrases(&mut self, phrases: Vec<Pair<'_>>) -> Built<Option<Expr>> {
        let Some(span) = phrases.iter().map(|it| self.span(it)).reduce(Span::to) else { return Ok(None) };
        Ok(Some(Expr { span, kind: self.statements(phrases.into_iter())? }))
    }

    fn block(&mut self, pair: &Pair<'_>) -> Built<ExprKind> {
        self.statements(all(pair, Rule::statement))
    }

    fn statements<'i>(&mut self, pairs: impl Iterator<Item = Pair<'i>>) -> Built<ExprKind> {
        let (mut statements, mut has_value) = (Vec::new(), false);
        for statement in pairs {
            if let Some(bare) = statements.pop_if(|_: &mut Expr| has_value) {
                statements.push(Expr { span: bare.span, kind: ExprKind::Bare(Box::new(bare)) });
            }
            has_value = maybe(&statement, Rule::SEMI).is_none() && maybe(&statement, Rule::binding).is_none();
            let inner = first(statement);
            statements.push(if inner.as_rule() == Rule::expr { self.expr(inner)? } else { self.atom(inner)? });
        }
        Ok(ExprKind::Block { statements, has_value })
    }

    fn struct_literal(&mut self, path: Path, pair: &Pair<'_>) -> Built<ExprKind> {
        let mut fields = Vec::new();
        for field in all(pair, Rule::field_value) {
            let name = self.name(&the(&field, Rule::name));
            let shorthand = Expr { span: name.span, kind: ExprKind::Name(name.clone()) };
            fields.push((name, self.part(&field, Rule::expr, 0)?.map_or(shorthand, |value| *value)));
        }
        Ok(ExprKind::Struct(Box::new(path), fields))
    }

    fn closure(&mut self, pair: &Pair<'_>) -> Built<ExprKind> {
        let params =
            all(pair, Rule::closure_param).map(|param| Ok((self.pattern_of(&param)?, self.annotation(&param)?)));
        let params = params.collect::<Built<_>>()?;
        let result = self.annotation(pair)?.map(Box::new);
        let body = self.required(pair, if result.is_some() { Rule::block } else { Rule::expr })?;
        Ok(ExprKind::Closure { params, result, body })
    }
}

fn permission(pair: &Pair<'_>, default: Permission) -> Permission {
    match maybe(pair, Rule::permission) {
        Some(word) if word.as_str() == "checked" => Permission::Checked,
        Some(_) => Permission::Mut,
        None => default,
    }
}

fn space(pair: &Pair<'_>) -> Space {
    let word = the(pair, Rule::space);
    Space::ALL.into_iter().find(|space| space.name() == word.as_str()).expect("the grammar lists the spaces")
}

fn precedence(token: &Pair<'_>) -> Precedence {
    match (token.as_rule(), token.as_str()) {
        (Rule::infix, "||") => Precedence::Or,
        (Rule::infix, "&&") => Precedence::And,
        (Rule::infix, "..") => Precedence::Range,
        (Rule::infix, symbol) => Prim::from_symbol(symbol).map_or(Precedence::Assign, Prim::precedence),
        (Rule::cast, _) => Precedence::Cast,
        _ => Precedence::Postfix,
    }
}

fn infix(symbol: &str, left: Expr, right: Expr) -> ExprKind {
    match (symbol, Prim::from_symbol(symbol)) {
        (_, Some(op)) => ExprKind::Prim(op, vec![left, right]),
        ("&&", _) => ExprKind::And(Box::new([left, right])),
        ("||", _) => ExprKind::Or(Box::new([left, right])),
        ("..", _) => ExprKind::Range(Box::new([left, right])),
        _ => {
            let op = Prim::from_symbol(&symbol[..symbol.len() - 1]);
            ExprKind::Assign { op, target: Box::new(left), value: Box::new(right) }
        }
    }
}
