//! Whether a call with a GPU library's name is that library's.
//!
//! The attribute asks the types. Here the commoner the name is, the more of its surroundings must agree.

use super::package_names::{PackageNames, is_cudarcs_type};
use crate::bindings::{BindingOptions, Status};
use crate::scan::Scan;
use crate::scan::candidate::{Candidate, Form};
use crate::scan::names::Names;
use crate::scan::variables::{Origin, Scope, Variables};
use gpucheck_syntax::tables::c::{self, Listing};
use gpucheck_syntax::tables::cudarc::{self, Rarity, Row};
use gpucheck_syntax::{Callee, ResultUse, Safety, words};
use std::collections::HashSet;

/// What programs call their values of cudarc's types.
const USUAL_NAMES: [(&str, &[&str]); 10] = [
    ("Comm", &["comm"]),
    ("CudaBlas", &["blas", "cublas"]),
    ("CudaContext", &["context", "ctx"]),
    ("CudaEvent", &["event"]),
    ("CudaFunction", &["func", "function", "kernel"]),
    ("CudaGraph", &["graph"]),
    ("CudaModule", &["module"]),
    ("CudaRng", &["curand", "rng"]),
    ("CudaStream", &["stream"]),
    ("LaunchArgs", &["builder"]),
];

/// What is known in one file.
pub struct Evidence<'a> {
    package: &'a PackageNames,
    bindings: &'a BindingOptions,
    file: &'a Names,
    variables: &'a Variables,
    is_gpu_file: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(package: &'a PackageNames, bindings: &'a BindingOptions, scan: &'a Scan) -> Self {
        let (file, variables) = (&scan.names, &scan.variables);
        let is_telling = |name: &str| package.gpu_crates.contains(name) || is_gpu_word(name);
        let is_gpu_file = package.uses_gpu_crates() && package.spelt_out(&file.mentioned).any(is_telling);
        Self { package, bindings, file, variables, is_gpu_file }
    }

    pub fn is_gpu_call(&self, call: &Candidate) -> bool {
        let name = &*call.info.name;
        match (call.info.callee, &call.form) {
            (Callee::CFunction | Callee::Launcher, _) => true,
            (Callee::CName, _) => {
                (call.safety != Safety::Safe && !self.gives_no_status(name)) || self.gives_status(call)
            }
            (_, Form::Restated) => (self.is_gpu_file && call.safety == Safety::Unsafe) || self.gives_status(call),
            (Callee::Unlisted, _) => self.gives_status(call),
            _ if !self.package.uses_gpu_crates() => false,
            (_, Form::Function(path)) => self.is_cudarcs_function(call, path),
            (_, Form::Method(receiver)) => {
                let rows = cudarc::rows(name, true, call.arity);
                rows.iter().any(|row| self.is_cudarcs_method(call, receiver, row))
            }
        }
    }

    /// For the package's own functions, externs and function pointers, and for renamed imports.
    fn gives_status(&self, call: &Candidate) -> bool {
        let is_c_function = |name: &str| {
            matches!(c::library_of(name).and_then(|(library, _)| library.listing(name)), Some(Listing::Status(_)))
        };
        let (name, scope) = (&call.info.name, self.variables.at(call.extent.start));
        let mut held = scope.and_then(|scope| scope.get(name)).into_iter().flatten().map(Origin::name);
        self.types_of(&Origin::Name(name.clone()), scope).into_iter().any(is_status)
            || self.package.spelt_out([name]).any(is_c_function)
            || held.any(is_c_function)
            || self.bindings.statuses.iter().any(|status| self.is_declared_with(call, status.name()))
    }

    /// What the package has imported under that name.
    pub fn meanings_of(&self, name: &str) -> impl Iterator<Item = &str> {
        self.package.aliases.get(name).into_iter().flatten().map(String::as_str)
    }

    /// Whether the package declares the callee with that type.
    pub fn is_declared_with(&self, call: &Candidate, ty: &str) -> bool {
        self.types_of(&Origin::Name(call.name.clone()), self.variables.at(call.extent.start)).contains(&ty)
    }

    /// Whether the callee is declared with an integer, or surely comes from bindings with another status than that one.
    pub fn rules_out(&self, call: &Candidate, status: &Status) -> bool {
        const INTEGERS: [&str; 4] = ["c_int", "c_uint", "i32", "u32"];
        const INTO_OWN_MODULES: [&str; 3] = ["crate", "self", "super"];
        let readable = if status.is_hips() { &self.package.readable_for_hip } else { &self.package.readable_for_cuda };
        let path = if let Form::Function(path) = &call.form { &path[..] } else { &[] };
        let imported = self.file.imports.get(path.first().unwrap_or(&call.name));
        let is_in_path = |step: &str| path.iter().chain(imported.into_iter().flatten()).any(|own| own == step);
        let is_in_globs = |step: &str| self.file.imports.get("*").is_some_and(|steps| steps.contains(step));
        if is_in_path(status.root()) && status.root() != "crate" {
            return false;
        }
        // Any other glob could bring the name too.
        let may_be_others = imported.is_some()
            || INTO_OWN_MODULES.into_iter().chain([status.root()]).any(|step| is_in_globs(step) || is_in_path(step));
        is_in_path(readable)
            || (is_in_globs(readable) && !may_be_others)
            || INTEGERS.iter().any(|integer| self.is_declared_with(call, integer))
    }

    /// As for a `hipAngle` of the package's own.
    fn gives_no_status(&self, name: &str) -> bool {
        const NO_STATUS: [&str; 9] = ["String", "bool", "c_char", "c_void", "f32", "f64", "str", "u8", "usize"];
        self.package.members.get(name).is_some_and(|types| types.iter().all(|ty| NO_STATUS.contains(&&**ty)))
    }

    /// All the names in the types that the value may have.
    fn types_of<'b>(&'b self, value: &'b Origin, scope: Option<&'b Scope>) -> Vec<&'b str> {
        let of_member = |name: &str| self.package.spelt_out(self.package.members.get(name).into_iter().flatten());
        let (mut types, mut waiting, mut followed) = (Vec::new(), vec![value], HashSet::new());
        while let Some(origin) = waiting.pop() {
            match (origin, scope.and_then(|scope| scope.get(origin.name()))) {
                (Origin::Name(name), Some(origins)) => {
                    waiting.extend(followed.insert(name).then_some(origins).into_iter().flatten())
                }
                (Origin::Name(name) | Origin::Member(name), _) => types.extend(of_member(name)),
                (Origin::Type(names), _) => types.extend(self.package.spelt_out(names)),
                (Origin::Element(whole, position), _) => {
                    // One step, since `let x = x.0` has no end.
                    let declared = scope.and_then(|scope| scope.get(whole.name())).into_iter().flatten();
                    let owners = declared.chain([&**whole]).flat_map(|origin| self.types_of(origin, None));
                    types.extend(owners.flat_map(|owner| of_member(&format!("{owner}.{position}"))));
                }
                (Origin::Unknown, _) => {}
            }
        }
        types
    }

    fn mentions_library_of(&self, row: &Row) -> bool {
        let mentions = |name: &str| self.file.mentioned.contains(name);
        let has_type = mentions(row.owner) || mentions(type_with(row));
        self.is_gpu_file && (row.library == "Driver" || mentions(&row.library.to_lowercase()) || has_type)
    }

    fn is_imported_from_cudarc(&self, name: &str) -> bool {
        let is_cudarcs =
            |step: &String| self.package.gpu_crates.contains(step) || (self.is_gpu_file && step == "result");
        self.file.imports.get(name).is_some_and(|path| path.iter().any(is_cudarcs))
    }

    fn is_cudarcs_function(&self, call: &Candidate, path: &[String]) -> bool {
        let (name, is_distinctive) = (&*call.info.name, call.info.rarity == Some(Rarity::Distinctive));
        let Some(qualifier) = path.last() else {
            let is_in_reach = self.is_imported_from_cudarc("*") || (self.is_gpu_file && is_distinctive);
            let is_own = self.package.members.contains_key(name) || self.file.imports.contains_key(name);
            return self.is_imported_from_cudarc(name) || (is_in_reach && !is_own);
        };
        let is_owner = |row: &Row| {
            self.package.spelt_out([qualifier]).any(|meant| meant == row.owner) && self.mentions_library_of(row)
        };
        let as_method = call.arity.checked_sub(1).map(|arity| cudarc::rows(name, true, arity)).unwrap_or_default();
        let is_own = self.package.methods.get(name).is_some_and(|types| types.contains(qualifier));
        let is_under_cudarc = path.iter().any(|step| step == "cudarc") || self.is_imported_from_cudarc(&path[0]);
        // `nvrtc::compile_ptx` is one that its module's parent passes on.
        let is_passed_on = |row: &Row| row.owner == "safe" && is_under_cudarc;
        let rows = cudarc::rows(name, false, call.arity);
        (!is_own || is_under_cudarc) && rows.iter().chain(&as_method).any(|row| is_owner(row) || is_passed_on(row))
    }

    fn is_cudarcs_method(&self, call: &Candidate, receiver: &Origin, row: &Row) -> bool {
        let (name, scope) = (&*call.info.name, self.variables.at(call.extent.start));
        let types = self.types_of(receiver, scope);
        let may_be = |wanted: &str| types.contains(&wanted);
        if may_be(type_with(row)) || may_be(row.owner) {
            return true;
        }
        let has_usual_name = is_usual_name(receiver.name(), type_with(row));
        let is_wrapper = self.package.methods.get(name).is_some_and(|types| types.iter().any(|ty| may_be(ty)));
        // Another block may have another `stream`.
        let namesakes =
            scope.and_then(|scope| scope.get(receiver.name())).filter(|_| matches!(receiver, Origin::Name(_)));
        if is_wrapper && !namesakes.into_iter().flatten().any(|origin| self.types_of(origin, scope).is_empty()) {
            return false;
        }
        let is_result = call.is_used_as_result || call.result_use == ResultUse::Discarded;
        let is_plausible = match (row.rarity, name) {
            (Rarity::Distinctive, _) | (_, "synchronize" | "gemm" | "gemv") => true,
            (Rarity::Everywhere, _) => has_usual_name && is_result,
            // Paths, strings and condition variables have these too.
            (_, "join" | "wait") => has_usual_name || (is_result && call.starts_with_reference),
            (_, "launch" | "alloc") if call.arity > 0 => call.safety != Safety::Safe,
            _ => has_usual_name || is_result,
        };
        is_plausible && self.mentions_library_of(row)
    }
}

/// The type that has the method, also where a trait owns it.
fn type_with(row: &Row) -> &'static str {
    match row.library {
        "Cublas" => "CudaBlas",
        "CublasLt" => "CudaBlasLT",
        "Curand" => "CudaRng",
        _ => row.owner,
    }
}

fn is_usual_name(receiver: &str, ty: &str) -> bool {
    let usual = USUAL_NAMES.iter().find(|(known, _)| *known == ty).map_or(&[][..], |(_, names)| names);
    let is_usual = |word: &str| usual.contains(&word);
    words::words_of(receiver).iter().any(|word| is_usual(word) || word.strip_suffix('s').is_some_and(is_usual))
}

fn is_status(ty: &str) -> bool {
    matches!(ty, "cudaError" | "cudaError_enum" | "hipError_t")
        || cudarc::rows("result", true, 0).iter().any(|row| row.owner == ty)
}

/// Whether only code for a GPU has this name in it.
fn is_gpu_word(name: &str) -> bool {
    const NAMES: [&str; 8] = [
        "DeviceRepr",
        "DriverError",
        "LaunchArgs",
        "LaunchConfig",
        "PushKernelArg",
        "alloc_zeros",
        "launch_builder",
        "memset_zeros",
    ];
    const DIRECTIONS: [&str; 5] = ["_dtod", "_dtoh", "_dtov", "_htod", "_stod"];
    NAMES.contains(&name) || is_cudarcs_type(name) || DIRECTIONS.iter().any(|direction| name.contains(direction))
}
