//! What a file declares and mentions. It stands in for the types, which only a build would know.

use super::returned::Returned;
use super::wrappers::{self, Rule};
use gpucheck_syntax::expr;
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::{BTreeSet, HashMap, HashSet};
use syn::visit::{self, Visit};
use syn::{Ident, ReturnType, Type, UseTree};

/// For each name, all the names in the types that it is declared with. Scopes are not told apart.
pub type Declarations = HashMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct Names {
    /// Every identifier.
    pub mentioned: HashSet<String>,
    /// Its structs and enums.
    pub types: HashSet<String>,
    /// Fields and statics, and functions by what they return. A tuple struct's field is under `Name.0`.
    pub members: Declarations,
    /// What `type` and `use .. as` stand for.
    pub aliases: Declarations,
    /// The path of each import. That of a glob is under `*`.
    pub imports: Declarations,
    /// The types that have a method of this name.
    pub methods: Declarations,
    /// What each `type` would be as a function's result.
    pub results: HashMap<String, Vec<Returned>>,
    /// The rules of each `macro_rules!`.
    pub macros: HashMap<String, Vec<Rule>>,
}

impl Names {
    pub fn of(file: &syn::File) -> Self {
        let mut names = Self::default();
        names.visit_file(file);
        names
    }

    pub fn renames_of(&self, original: &str) -> impl Iterator<Item = &str> {
        self.aliases.iter().filter(move |(_, meant)| meant.contains(original)).map(|(name, _)| name.as_str())
    }

    fn mention(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(name) => self.visit_ident(&name),
                TokenTree::Group(group) => self.mention(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }

    fn import(&mut self, tree: &UseTree, path: &[String]) {
        let (name, original) = match tree {
            UseTree::Path(step) => return self.import(&step.tree, &[path, &[step.ident.to_string()]].concat()),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.import(tree, path)),
            UseTree::Glob(_) => ("*".into(), None),
            UseTree::Name(leaf) if leaf.ident == "self" => (path.last().cloned().unwrap_or_default(), None),
            UseTree::Name(leaf) => (leaf.ident.to_string(), None),
            UseTree::Rename(leaf) if leaf.ident == "self" => (leaf.rename.to_string(), path.last().cloned()),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), Some(leaf.ident.to_string())),
        };
        self.imports.entry(name.clone()).or_default().extend(path.iter().chain(&original).cloned());
        if let Some(original) = original {
            self.aliases.entry(name).or_default().insert(original);
        }
    }
}

fn declare(declarations: &mut Declarations, name: &impl ToString, ty: Option<&Type>) {
    declarations.entry(name.to_string()).or_default().extend(ty.into_iter().flat_map(in_type));
}

pub fn in_type(ty: &Type) -> Vec<String> {
    struct Collector(Vec<String>);
    impl Visit<'_> for Collector {
        fn visit_ident(&mut self, name: &Ident) {
            self.0.push(name.to_string());
        }
    }
    let mut names = Collector(Vec::new());
    names.visit_type(ty);
    names.0
}

impl Visit<'_> for Names {
    fn visit_ident(&mut self, name: &Ident) {
        self.mentioned.insert(name.to_string());
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.mention(invocation.tokens.clone());
        visit::visit_macro(self, invocation);
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        if let Some(name) = &item.ident {
            self.macros.entry(name.to_string()).or_default().extend(wrappers::rules_of(item.mac.tokens.clone()));
        }
        visit::visit_item_macro(self, item);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&item.tree, &[]);
        visit::visit_item_use(self, item);
    }

    fn visit_item_type(&mut self, item: &syn::ItemType) {
        declare(&mut self.aliases, &item.ident, Some(&item.ty));
        self.results.entry(item.ident.to_string()).or_default().push(Returned::of(&item.ty));
        visit::visit_item_type(self, item);
    }

    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        self.types.insert(item.ident.to_string());
        for (position, field) in item.fields.iter().enumerate().filter(|(_, field)| field.ident.is_none()) {
            declare(&mut self.members, &format!("{}.{position}", item.ident), Some(&field.ty));
        }
        visit::visit_item_struct(self, item);
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        self.types.insert(item.ident.to_string());
        visit::visit_item_enum(self, item);
    }

    fn visit_item_static(&mut self, item: &syn::ItemStatic) {
        declare(&mut self.members, &item.ident, Some(&item.ty));
        visit::visit_item_static(self, item);
    }

    fn visit_field(&mut self, field: &syn::Field) {
        field.ident.iter().for_each(|name| declare(&mut self.members, name, Some(&field.ty)));
        visit::visit_field(self, field);
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        let returned = if let ReturnType::Type(_, ty) = &signature.output { Some(&**ty) } else { None };
        declare(&mut self.members, &signature.ident, returned);
        visit::visit_signature(self, signature);
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        for item in &block.items {
            if let syn::ImplItem::Fn(method) = item {
                self.methods.entry(method.sig.ident.to_string()).or_default().insert(type_name(&block.self_ty));
            }
        }
        visit::visit_item_impl(self, block);
    }
}

pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Path(named) => expr::last_name(&named.path).map(ToString::to_string).unwrap_or_default(),
        Type::Reference(reference) => type_name(&reference.elem),
        other => other.to_token_stream().to_string(),
    }
}
