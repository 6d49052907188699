//! As much of a type as tells whether it can carry a failure.

use syn::{GenericArgument, PathArguments, Type};

/// The path that stands for `Box<dyn ..>`.
pub const BOXED: &str = "dyn";

#[derive(Clone, Default)]
pub struct Returned {
    /// That of the outermost type. A tuple or a reference has none.
    pub path: Vec<String>,
    /// Its second argument.
    pub error: Option<Box<Returned>>,
}

impl Returned {
    pub fn of(ty: &Type) -> Self {
        let Type::Path(syn::TypePath { path, .. }) = ty else { return Self::default() };
        let names: Vec<_> = path.segments.iter().map(|step| step.ident.to_string()).collect();
        let argument = |position: usize| match &path.segments.last()?.arguments {
            PathArguments::AngleBracketed(generics) => generics.args.iter().filter_map(as_type).nth(position),
            _ => None,
        };
        match (names.last(), argument(0)) {
            (Some(name), Some(Type::TraitObject(_))) if name == "Box" => Self { path: vec![BOXED.into()], error: None },
            _ => Self { path: names, error: argument(1).map(|error| Self::of(error).into()) },
        }
    }
}

fn as_type(argument: &GenericArgument) -> Option<&Type> {
    if let GenericArgument::Type(ty) = argument { Some(ty) } else { None }
}
