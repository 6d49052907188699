//! Each file in `snapshots/` beside what it expands to.

use gpucheck_syntax::walk::EXPLICIT_CHECKS;
use quote::{quote, ToTokens};
use std::path::Path;
use syn::visit_mut::{self, VisitMut};

struct ExpandExplicit;

impl VisitMut for ExpandExplicit {
    fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
        if let syn::Expr::Macro(syn::ExprMacro { mac, .. }) = expr {
            if let Some(name) = mac.path.get_ident().filter(|name| EXPLICIT_CHECKS.iter().any(|known| *name == known)) {
                let input = &mac.tokens;
                *expr = syn::parse2(crate::explicit::expand(quote!(gpucheck, #name, #input))).unwrap();
            }
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}

fn check(name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots");
    let source = syn::parse_file(&std::fs::read_to_string(folder.join(format!("{name}.rs"))).unwrap()).unwrap();
    let expanded = source.items.into_iter().map(|item| {
        let syn::Item::Fn(mut function) = item else { panic!("a snapshot holds functions") };
        match function.attrs.pop().map(|attribute| attribute.meta) {
            Some(syn::Meta::List(options)) => crate::attribute::expand(options.tokens, function.into_token_stream()),
            Some(_) => crate::attribute::expand(quote!(), function.into_token_stream()),
            None => function.into_token_stream(),
        }
    });
    let mut file = syn::parse2(expanded.collect()).unwrap();
    ExpandExplicit.visit_file_mut(&mut file);
    let snapshot = folder.join(format!("{name}.expanded.rs"));
    let expanded = prettyplease::unparse(&file);
    if std::env::var_os("GPUCHECK_BLESS").is_some() {
        std::fs::write(&snapshot, &expanded).unwrap();
    }
    let is_current = std::fs::read_to_string(&snapshot).unwrap() == expanded;
    assert!(is_current, "{} is out of date (GPUCHECK_BLESS=1 rewrites it):\n{expanded}", snapshot.display());
}

#[test]
fn attribute() {
    check("attribute");
}

#[test]
fn explicit() {
    check("explicit");
}

#[test]
fn code_without_gpu_calls_keeps_every_token() {
    let function = quote! {
        fn plain(p: *mut u8) -> std::io::Result<u8> {
            let n: u32 = "1".parse().unwrap();
            let v = vec![n];
            drop(v);
            unsafe { p.read(); std::ptr::write(p, 1); std::ptr::read(p); std::process::exit(0); }
            const K: u8 = cuConstant();
            [0; cuLength()];
            my_macro!(cuInit(0));
            nvtxRangePop();
            cudaGetErrorString(e);
            gpucheck::unchecked!(cuInit(0));
            gpu_try!(cuInit(0));
        }
    };
    assert_eq!(crate::attribute::expand(quote!(), function.clone()).to_string(), function.to_string());
}
