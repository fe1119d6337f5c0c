//! From pest's pairs to the arms of a `match`, and to paths.

use super::Rule;
use super::ast::{Arm, Case, CaseKind, Expr, ExprKind, Name, Path, Pattern};
use super::build::{Builder, Built, Pair, all, first, maybe, only_groups, the};
use crate::Prim;

impl Builder {
    /// The names and the type arguments among the children of a pair.
    pub(super) fn path(&mut self, pair: &Pair<'_>) -> Built<Path> {
        let mut names = Vec::from_iter(all(pair, Rule::name).map(|name| self.name(&name))).into_iter();
        let arguments = maybe(pair, Rule::type_arguments).map_or(Ok(Vec::new()), |list| self.types(&list))?;
        Ok(Path { name: names.next().expect("the grammar requires a name"), arguments, member: names.next() })
    }

    pub(super) fn match_expr(&mut self, pair: &Pair<'_>) -> Built<ExprKind> {
        let subject = self.required(pair, Rule::head)?;
        let arms = all(pair, Rule::arm).map(|arm| {
            let guard = maybe(&arm, Rule::guard).map(|guard| self.expr(the(&guard, Rule::expr))).transpose()?;
            let body = first(the(&arm, Rule::arm_body));
            let body = if body.as_rule() == Rule::expr { self.expr(body)? } else { self.atom(body)? };
            Ok(Arm { case: self.case(the(&arm, Rule::case))?, guard, body })
        });
        Ok(ExprKind::Match { subject, arms: arms.collect::<Built<_>>()? })
    }

    /// `if let p = e { a } else { b }` is `match e { p => a, _ => b }`.
    pub(super) fn if_let(
        &mut self,
        case: Pair<'_>,
        subject: Box<Expr>,
        then: Expr,
        otherwise: Option<Box<Expr>>,
    ) -> Built<ExprKind> {
        let case = self.case(case)?;
        let span = case.span;
        let otherwise =
            otherwise.map_or(Expr { span: then.span.last_byte(), kind: ExprKind::Tuple(Vec::new()) }, |own| *own);
        let arms = [(case, then), (Case { span, kind: CaseKind::Wildcard }, otherwise)];
        Ok(ExprKind::Match { subject, arms: arms.map(|(case, body)| Arm { case, guard: None, body }).into() })
    }

    /// `while let p = e { a }` is `while true { if let p = e { a } else { break } }`.
    pub(super) fn while_let(&mut self, case: Pair<'_>, pair: &Pair<'_>) -> Built<ExprKind> {
        let span = self.span(&case);
        let subject = self.required(pair, Rule::head)?;
        let body = self.required(pair, Rule::block)?;
        let at = |kind| Box::new(Expr { span, kind });
        let round = Expr { span: self.span(pair), kind: self.if_let(case, subject, *body, Some(at(ExprKind::Break)))? };
        Ok(ExprKind::While { condition: at(ExprKind::Bool(true)), body: Box::new(round) })
    }

    /// `let p = e else { b };` is `let (x, y) = match e { p => (x, y), _ => b };`, where `p` binds `x` and `y`.
    pub(super) fn let_case(&mut self, case: Pair<'_>, pair: &Pair<'_>) -> Built<ExprKind> {
        let case = self.case(case)?;
        let span = case.span;
        let names = bound_names(&case);
        let variables = names.iter().map(|name| Expr { span: name.span, kind: ExprKind::Name(name.clone()) });
        let subject = self.required(pair, Rule::expr)?;
        let mut arms = vec![Arm { case, guard: None, body: Expr { span, kind: ExprKind::Tuple(variables.collect()) } }];
        if let Some(block) = maybe(pair, Rule::block) {
            let body = self.atom(block)?;
            if !always_leaves(&body) {
                let error =
                    crate::Diagnostic::new(crate::Code::Grammar, "the `else` of a `let` must not come to its end");
                return Err(error
                    .at(body.span)
                    .advise("end it with `return`, `break` or `continue`, or use a `match`"));
            }
            arms.push(Arm { case: Case { span, kind: CaseKind::Wildcard }, guard: None, body });
        }
        let parts = Vec::from_iter(names.into_iter().map(Pattern::Name));
        Ok(ExprKind::Let {
            mutable: maybe(pair, Rule::VAR).is_some(),
            pattern: if parts.is_empty() { Pattern::Wildcard } else { Pattern::Tuple(parts) },
            ty: None,
            value: Box::new(Expr { span: self.span(pair), kind: ExprKind::Match { subject, arms } }),
        })
    }

    fn cases(&mut self, pair: &Pair<'_>) -> Built<Vec<Case>> {
        all(pair, Rule::case).map(|case| self.case(case)).collect()
    }

    fn case(&mut self, pair: Pair<'_>) -> Built<Case> {
        self.nested(1, &pair, |this| {
            let alternatives = pair.clone().into_inner().filter(|part| part.as_rule() != Rule::BAR);
            let mut alternatives = alternatives.map(|part| this.alternative(&part)).collect::<Built<Vec<_>>>()?;
            Ok(match alternatives.len() {
                1 => alternatives.remove(0),
                _ => Case { span: this.span(&pair), kind: CaseKind::Or(alternatives) },
            })
        })
    }

    fn alternative(&mut self, pair: &Pair<'_>) -> Built<Case> {
        let kind = match pair.as_rule() {
            Rule::wildcard => CaseKind::Wildcard,
            Rule::case_tuple if only_groups(pair, Rule::case) => self.case(the(pair, Rule::case))?.kind,
            Rule::case_tuple => CaseKind::Tuple(self.cases(pair)?),
            _ if let Some(dots) = maybe(pair, Rule::dots) => {
                let mut ends = [None, None];
                for end in all(pair, Rule::case_value) {
                    ends[usize::from(end.as_span().start() > dots.as_span().start())] = Some(self.case_value(&end)?);
                }
                match ends {
                    [None, None] => CaseKind::Rest,
                    [from, to] => CaseKind::Range { from, to, includes_end: dots.as_str() == "..=" },
                }
            }
            _ => {
                let value = self.case_value(&the(pair, Rule::case_value))?;
                match (maybe(pair, Rule::case_tuple), maybe(pair, Rule::case_record)) {
                    (Some(parts), _) => CaseKind::Positional(as_path(value)?, self.cases(&parts)?),
                    (_, Some(record)) => self.case_record(as_path(value)?, &record)?,
                    _ => CaseKind::Value(value),
                }
            }
        };
        Ok(Case { span: self.span(pair), kind })
    }

    fn case_record(&mut self, path: Path, pair: &Pair<'_>) -> Built<CaseKind> {
        let mut fields = Vec::new();
        for field in all(pair, Rule::case_field) {
            let name = self.name(&the(&field, Rule::name));
            let itself = Case {
                span: name.span,
                kind: CaseKind::Value(Expr { span: name.span, kind: ExprKind::Name(name.clone()) }),
            };
            fields.push((name, maybe(&field, Rule::case).map_or(Ok(itself), |case| self.case(case))?));
        }
        Ok(CaseKind::Named { path, fields, has_rest: maybe(pair, Rule::dots).is_some() })
    }

    fn case_value(&mut self, pair: &Pair<'_>) -> Built<Expr> {
        let value = self.atom(pair.clone().into_inner().next_back().expect("the grammar requires a child"))?;
        let is_negative = maybe(pair, Rule::minus).is_some();
        Ok(if is_negative {
            Expr { span: self.span(pair), kind: ExprKind::Prim(Prim::Neg, vec![value]) }
        } else {
            value
        })
    }
}

/// Whether every way through a statement plainly meets a `return`, a `break` or a `continue`.
fn always_leaves(statement: &Expr) -> bool {
    crate::deeper(|| match &statement.kind {
        ExprKind::Return(_) | ExprKind::Break | ExprKind::Continue => true,
        ExprKind::Block { statements, .. } => statements.iter().any(always_leaves),
        ExprKind::Bare(inner) => always_leaves(inner),
        ExprKind::If { then, otherwise: Some(otherwise), .. } => always_leaves(then) && always_leaves(otherwise),
        ExprKind::Match { arms, .. } => arms.iter().all(|arm| always_leaves(&arm.body)),
        _ => false,
    })
}

/// The variables of a pattern. A name with a capital is a constant.
fn bound_names(case: &Case) -> Vec<Name> {
    crate::deeper(|| match &case.kind {
        CaseKind::Value(Expr { kind: ExprKind::Name(name), .. }) if !name.text.starts_with(char::is_uppercase) => {
            vec![name.clone()]
        }
        CaseKind::Tuple(parts) | CaseKind::Positional(_, parts) => parts.iter().flat_map(bound_names).collect(),
        CaseKind::Named { fields, .. } => fields.iter().flat_map(|(_, part)| bound_names(part)).collect(),
        CaseKind::Or(alternatives) => bound_names(&alternatives[0]),
        _ => Vec::new(),
    })
}

fn as_path(value: Expr) -> Built<Path> {
    match value.kind {
        ExprKind::Path(path) => Ok(*path),
        ExprKind::Name(name) => Ok(Path::of(name)),
        _ => Err(crate::Diagnostic::new(crate::Code::Grammar, "only a struct or a variant has fields").at(value.span)),
    }
}
