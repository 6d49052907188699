//! Whether a call with a GPU library's name is that library's.
//!
//! The attribute asks the types. Here the commoner the name is, the more of its surroundings must agree.

use super::package_names::PackageNames;
use crate::scan::calls::{Candidate, Form};
use crate::scan::names::{Names, UNTYPED};
use gpucheck_syntax::tables::c::{self, Listing};
use gpucheck_syntax::tables::cudarc::{self, Rarity, Row};
use gpucheck_syntax::{Callee, Safety, words};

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
    file: &'a Names,
    is_gpu_file: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(package: &'a PackageNames, file: &'a Names) -> Self {
        let is_telling = |name: &str| package.gpu_crates.contains(name) || is_gpu_word(name);
        let is_gpu_file = package.uses_gpu_crates() && package.spelt_out(&file.mentioned).any(is_telling);
        Self { package, file, is_gpu_file }
    }

    pub fn is_gpu_call(&self, call: &Candidate) -> bool {
        let name = &*call.info.name;
        match (call.info.callee, &call.form) {
            (Callee::CFunction | Callee::Launcher, _) => true,
            (Callee::CName, _) => call.safety != Safety::Safe || self.gives_status(name),
            (_, Form::Restated) => (self.is_gpu_file && call.safety == Safety::Unsafe) || self.gives_status(name),
            (Callee::Unlisted, _) => self.gives_status(name),
            _ if !self.package.uses_gpu_crates() => false,
            (_, Form::Function(path)) => self.is_cudarcs_function(call, path),
            (_, Form::Method(receiver)) => {
                let rows = cudarc::rows(name, true, call.arity);
                rows.iter().any(|row| self.is_cudarcs_method(call, receiver.as_deref().unwrap_or_default(), row))
            }
        }
    }

    /// For the package's own functions, externs and function pointers, and for renamed imports.
    fn gives_status(&self, name: &str) -> bool {
        let is_c_function = |name: &String| {
            matches!(c::library_of(name).and_then(|(library, _)| library.listing(name)), Some(Listing::Status(_)))
        };
        self.types_of(name).any(is_status)
            || self.package.aliases.get(name).is_some_and(|meant| meant.iter().any(is_c_function))
    }

    fn types_of(&self, name: &str) -> impl Iterator<Item = &str> {
        self.package
            .spelt_out([self.file.locals.get(name), self.package.members.get(name)].into_iter().flatten().flatten())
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

    fn is_cudarcs_method(&self, call: &Candidate, receiver: &str, row: &Row) -> bool {
        let name = &*call.info.name;
        let may_be = |wanted: &str| self.types_of(receiver).any(|ty| ty == wanted);
        if may_be(type_with(row)) || may_be(row.owner) {
            return true;
        }
        let has_usual_name = is_usual_name(receiver, type_with(row));
        let is_wrapper = self.package.methods.get(name).is_some_and(|types| types.iter().any(|ty| may_be(ty)));
        // Another function may have another `stream`.
        if is_wrapper && !(has_usual_name && may_be(UNTYPED)) {
            return false;
        }
        let is_plausible = match (row.rarity, name) {
            (Rarity::Distinctive, _) | (_, "synchronize" | "gemm" | "gemv") => true,
            (Rarity::Everywhere, _) => has_usual_name && call.is_used_as_result,
            // Paths, strings and condition variables have these too.
            (_, "join" | "wait") => has_usual_name || (call.is_used_as_result && call.starts_with_reference),
            (_, "launch" | "alloc") if call.arity > 0 => call.safety != Safety::Safe,
            _ => has_usual_name || call.is_used_as_result,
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
    NAMES.contains(&name)
        || (name.starts_with("Cud") && cudarc::is_type(name))
        || DIRECTIONS.iter().any(|direction| name.contains(direction))
}
