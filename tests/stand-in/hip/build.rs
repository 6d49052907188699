fn main() {
    // Once a library of this soname is open, it is what gpucheck finds under that name.
    println!("cargo::rustc-link-arg=-Wl,-soname,libamdhip64.so.7");
}
