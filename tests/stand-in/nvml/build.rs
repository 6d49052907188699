fn main() {
    // Once a library of this soname is open, it is what gpucheck gets when it asks for that name.
    println!("cargo::rustc-link-arg=-Wl,-soname,libnvidia-ml.so.1");
}
