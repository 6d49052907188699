//! Each function's variables, and what its text tells of their types.

use super::names::in_type;
use crate::source::{Extent, extent_of};
use gpucheck_syntax::expr;
use proc_macro2::LineColumn;
use std::collections::HashMap;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Member, Pat, Signature, Type};

/// Where a value comes from.
#[derive(Clone)]
pub enum Origin {
    /// A variable, or else a static or a function.
    Name(String),
    /// A field, or what a method or a function returns.
    Member(String),
    /// A field of a tuple struct.
    Element(Box<Origin>, u32),
    /// It is written with a type that has these names in it.
    Type(Vec<String>),
    Unknown,
}

impl Origin {
    pub fn of(value: &Expr) -> Self {
        const PASSING_ON: [&str; 10] =
            ["arg", "as_mut", "as_ref", "borrow", "clone", "expect", "get", "iter", "lock", "unwrap"];
        let qualifier = expr::callee_path(value).and_then(|path| path.segments.iter().nth_back(1));
        let built = qualifier.map(|step| step.ident.to_string()).filter(|name| name.starts_with(char::is_uppercase));
        match value {
            Expr::Path(named) => {
                expr::last_name(&named.path).map_or(Self::Unknown, |name| Self::Name(name.to_string()))
            }
            Expr::Field(field) => match &field.member {
                Member::Named(name) => Self::Member(name.to_string()),
                Member::Unnamed(position) => Self::Element(Self::of(&field.base).into(), position.index),
            },
            Expr::MethodCall(call) if PASSING_ON.iter().any(|name| call.method == name) => Self::of(&call.receiver),
            Expr::Index(syn::ExprIndex { expr, .. })
            | Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Reference(syn::ExprReference { expr, .. })
            | Expr::Try(syn::ExprTry { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. }) => Self::of(expr),
            Expr::Struct(literal) => {
                Self::Type(expr::last_name(&literal.path).iter().map(ToString::to_string).collect())
            }
            _ => match (expr::callee_name(value), built) {
                (Some(name), Some(ty)) if name == "new" => Self::Type(vec![ty]),
                (name, _) => name.map_or(Self::Unknown, |name| Self::Member(name.to_string())),
            },
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Name(name) | Self::Member(name) => name,
            _ => "",
        }
    }
}

/// For each name, the origin of each variable that has it. The blocks of one function are not told apart.
pub type Scope = HashMap<String, Vec<Origin>>;

/// By the bodies of the outermost functions, in the order of the text.
#[derive(Default)]
pub struct Variables(Vec<(Extent, Scope)>);

impl Variables {
    pub fn of(file: &syn::File) -> Self {
        let mut finder = Finder::default();
        finder.visit_file(file);
        finder.variables
    }

    pub fn at(&self, place: LineColumn) -> Option<&Scope> {
        let (extent, scope) = self.0[..self.0.partition_point(|(extent, _)| extent.start <= place)].last()?;
        extent.contains(&place).then_some(scope)
    }
}

#[derive(Default)]
struct Finder {
    variables: Variables,
    scope: Option<Scope>,
    self_type: Vec<String>,
    /// That of the pattern that is being visited.
    origin: Option<Origin>,
}

impl Finder {
    fn function(&mut self, signature: &Signature, body: &Block) {
        let is_outermost = self.scope.is_none();
        let scope = self.scope.get_or_insert_default();
        scope.entry("self".into()).or_default().push(Origin::Type(self.self_type.clone()));
        self.visit_signature(signature);
        self.visit_block(body);
        let finished = self.scope.take_if(|_| is_outermost);
        self.variables.0.extend(finished.map(|scope| (extent_of(body.brace_token.span.join()), scope)));
    }

    fn bind(&mut self, pattern: &Pat, origin: Origin) {
        let outside = self.origin.replace(origin);
        self.visit_pat(pattern);
        self.origin = outside;
    }
}

impl Visit<'_> for Finder {
    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.function(&item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &syn::ImplItemFn) {
        self.function(&item.sig, &item.block);
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        item.default.iter().for_each(|body| self.function(&item.sig, body));
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        let outside = std::mem::replace(&mut self.self_type, in_type(&block.self_ty));
        visit::visit_item_impl(self, block);
        self.self_type = outside;
    }

    fn visit_local(&mut self, local: &syn::Local) {
        self.bind(&local.pat, local.init.as_ref().map_or(Origin::Unknown, |init| Origin::of(&init.expr)));
        local.init.iter().for_each(|init| self.visit_local_init(init));
    }

    fn visit_expr_let(&mut self, condition: &syn::ExprLet) {
        self.bind(&condition.pat, Origin::of(&condition.expr));
        self.visit_expr(&condition.expr);
    }

    fn visit_expr_for_loop(&mut self, each: &syn::ExprForLoop) {
        self.bind(&each.pat, Origin::of(&each.expr));
        self.visit_expr(&each.expr);
        self.visit_block(&each.body);
    }

    fn visit_pat_type(&mut self, typed: &syn::PatType) {
        let is_inferred = matches!(*typed.ty, Type::Infer(_));
        self.bind(&typed.pat, if is_inferred { Origin::Unknown } else { Origin::Type(in_type(&typed.ty)) });
    }

    fn visit_field_pat(&mut self, field: &syn::FieldPat) {
        let origin =
            if let Member::Named(name) = &field.member { Origin::Member(name.to_string()) } else { Origin::Unknown };
        self.bind(&field.pat, origin);
    }

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        if let Some(scope) = &mut self.scope {
            scope.entry(binding.ident.to_string()).or_default().push(self.origin.clone().unwrap_or(Origin::Unknown));
        }
    }
}
