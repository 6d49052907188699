//! Holds the runtime crate's table of statuses against cudarc's enums.
//!
//! That crate turns a number into one of those enums only in the CUDA versions that the table gives
//! for it. A wrong version there would be undefined behaviour.

use crate::source::{self, LIBRARIES};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use syn::punctuated::Punctuated;
use syn::{Attribute, Item, Meta, Token};

/// For each status as `number NAME`, the CUDA versions that have it.
pub type Versions = BTreeMap<String, BTreeSet<u32>>;

fn cuda_versions() -> Vec<u32> {
    source::features().keys().filter_map(|feature| feature.strip_prefix("cuda-")?.parse().ok()).collect()
}

/// Reads the rows `47 NAME since 13040,` and `10 NAME before 13000,` of one table.
pub fn in_gpucheck(table: &str) -> Versions {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gpucheck/src/status/names.rs");
    let source = std::fs::read_to_string(path).unwrap();
    let rows = source.lines().skip_while(|line| line.trim() != format!("{table} {{")).skip(1);
    let read = |row: &str| {
        let columns: Vec<_> = row.trim_end_matches(',').split_whitespace().collect();
        let bound = |word: &str| Some(columns[columns.iter().position(|column| *column == word)? + 1].parse().unwrap());
        let range = bound("since").unwrap_or(0)..bound("before").unwrap_or(u32::MAX);
        (columns[..2].join(" "), cuda_versions().into_iter().filter(|version| range.contains(version)).collect())
    };
    rows.take_while(|line| line.trim() != "}").map(read).collect()
}

fn holds(condition: &Meta, features: &[String]) -> bool {
    let Meta::List(list) = condition else {
        return features.iter().any(|feature| source::text(condition) == format!("feature = {feature:?}"));
    };
    let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap();
    match &*source::text(&list.path) {
        "any" => parts.iter().any(|part| holds(part, features)),
        "cfg" | "all" => parts.iter().all(|part| holds(part, features)),
        other => panic!("cudarc now uses `{other}` in a condition"),
    }
}

fn is_built(attributes: &[Attribute], features: &[String]) -> bool {
    attributes.iter().filter(|one| one.path().is_ident("cfg")).all(|one| holds(&one.meta, features))
}

fn in_cudarc(module: &str) -> Versions {
    let name = match module {
        "driver" => "cudaError_enum",
        "runtime" => "cudaError",
        "nvrtc" => "nvrtcResult",
        "curand" => "curandStatus",
        "cufft" => "cufftResult_t",
        "nccl" => "ncclResult_t",
        _ => &format!("{}Status_t", module.trim_end_matches("lt")),
    };
    // cudarc's `cudnn` and `nccl` features each pick one version of their library.
    let picked = source::features()[module].clone();
    let mut versions = Versions::new();
    for item in source::sys_items(module, &[&format!("pub enum {name} ")]) {
        let Item::Enum(status) = item else { continue };
        assert!(status.attrs.iter().any(|attribute| source::text(&attribute.meta) == "repr (u32)"), "{name}");
        for version in cuda_versions() {
            let features = [picked.clone(), vec![format!("cuda-{version}")]].concat();
            let failures = status.variants.iter().skip(1).filter(|variant| variant.ident != "ncclNumResults");
            for variant in failures.filter(|one| is_built(&status.attrs, &features) && is_built(&one.attrs, &features))
            {
                let number = source::text(&variant.discriminant.as_ref().unwrap().1);
                versions.entry(format!("{number} {}", variant.ident)).or_default().insert(version);
            }
        }
    }
    versions
}

#[test]
fn each_status_is_listed_for_exactly_the_cuda_versions_that_have_it() {
    for module in LIBRARIES.map(str::to_lowercase) {
        let (theirs, mut ours) = (in_cudarc(&module), in_gpucheck(&module.trim_end_matches("lt").to_uppercase()));
        // cuFFT has no bindings at all for CUDA 11.
        let bound: BTreeSet<u32> = theirs.values().flatten().copied().collect();
        ours.values_mut().for_each(|versions| versions.retain(|version| bound.contains(version)));
        assert!(theirs.len() > 5 && bound.len() > 10, "cudarc's layout has changed in {module}");
        for status in theirs.keys().chain(ours.keys()) {
            assert_eq!(ours.get(status), theirs.get(status), "the versions of {module}'s `{status}`");
        }
    }
}
