//! Which names are taken for GPU calls.

use crate::project::{BOTH, Project, manifest};

const COMMON_NAMES: &str = "
fn f(clock: &Clock, stream: &TcpStream) -> Result<()> {
    clock.synchronize()?;
    rocket.launch(now)?;
    unsafe { arena.alloc(layout) };
    plugins.load_module(path)?;
    stream.try_clone()?;
    log.record_event(event)?;
    task.result()?;
    stream::create(kind)?;
    unsafe { libc::free(p); own_function(); cut(a); cuddle(); }
    timed!(clock.synchronize());
}";

#[test]
fn common_names_are_nothing_in_a_file_with_no_gpu_in_it() {
    let project = Project::of("mod other; use cudarc::driver::CudaStream; struct Gpu { stream: CudaStream }");
    project.write("src/other.rs", COMMON_NAMES);
    assert_eq!(project.found("call", ""), [""; 0]);
}

#[test]
fn only_c_names_count_in_a_package_with_no_cudarc() {
    let project = Project::new("");
    project.write(
        "src/lib.rs",
        format!("{COMMON_NAMES}\nstruct CudaStream; fn g(s: &CudaStream) {{ s.alloc_zeros(1)?; cuInit(0); }}"),
    );
    assert_eq!(project.found("call", ""), ["cuInit"]);
}

#[test]
fn cudarcs_types_count_where_another_crate_passes_them_on() {
    let project = Project::new("");
    project.write("src/lib.rs", "use backend::CudaStream; fn f(s: &CudaStream) { s.synchronize()?; }");
    assert_eq!(project.found("call", ""), ["synchronize"]);
}

#[test]
fn a_variable_has_the_type_that_its_own_function_gives_it() {
    let project = Project::of(
        "mod other; use cudarc::driver::*;
         struct Gpu { stream: CudaStream, event: CudaEvent, queues: Vec<CudaStream> } struct Queue(CudaStream);",
    );
    let other = "
struct Folder(PathBuf);
fn paths(stream: &Path, folder: Folder) { stream.join(&name)?; folder.0.join(&name)?; }
fn log() { let event = Span::new(); event.record(&field)?; }
fn alias(gpu: &Gpu) { let s = gpu.stream.clone(); let s = s; s.synchronize()?; } // !
fn each(gpu: &Gpu) { for one in gpu.queues.iter() { one.synchronize()?; } } // !
fn parts(Gpu { stream: s, .. }: Gpu) { s.synchronize()?; } // !
impl Queue { fn after(&self) { self.0.wait(done)?; } } // !
";
    project.write("src/other.rs", other).assert_finds_the_marked("src/other.rs");
}

#[test]
fn a_field_with_one_of_cudarcs_types_counts_in_any_file() {
    let project = Project::of(
        "mod other; type Queue = Arc<cudarc::driver::CudaStream>;
         struct Gpu { queue: Queue, blas: cudarc::cublas::CudaBlas } impl Gpu { fn main_queue(&self) -> &Queue {} }
         struct Model { gpu: Gpu, clock: Clock }",
    );
    let other = "
impl Model { fn step(&self) -> Result<()> {
    self.gpu.queue.synchronize()?; // !
    self.gpu.main_queue().wait(done)?; // !
    unsafe { self.gpu.blas.gemm(config, a, b, c) }?; // !
    self.clock.synchronize()?;
} }";
    project.write("src/other.rs", other).assert_finds_the_marked("src/other.rs");
}

#[test]
fn in_a_gpu_file_the_standard_librarys_names_are_still_not_cudarcs() {
    Project::of(
        "
use cudarc::driver::{result::{self as cu, malloc_sync, stream}, CudaContext, CudaStream};
use cudarc::nvrtc::compile_ptx;
fn f() -> Result<()> {
    let context = CudaContext::new(0)?; // !
    let s = context.new_stream()?; // !
    let (name, ptx) = (context.name()?, compile_ptx(source)?); // !!
    cudarc::nvrtc::compile_ptx(source)?; // !
    unsafe { s.launch_builder(f).arg(x).launch(config) }?; // !
    s.wait(&done)?; // !
    s.synchronize()?; // !
    CudaStream::synchronize(&s)?; // !
    <CudaStream>::synchronize(&s)?; // !
    let _ = s.join(&other); // !
    cu::init()?; // !
    stream::create(kind)?; // !
    unsafe { malloc_sync(4) }?; // !

    let text = fs::read(folder.join(&name))?;
    let guard = condition.wait(guard).unwrap();
    let (file, all) = (File::create(path)?, words.join(\", \"));
    let first = values.iter().reduce(max).unwrap();
    socket.send(a, b)?;
    rocket.launch(now)?;
    logger::init()?;
    Regex::new(text)?.as_slice()?;
    gpucheck::mem::alloc_zeros(&s, 4)?;
    unsafe { gpucheck::mem::raw::free(p) }?;
}
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

#[test]
fn a_wrapper_of_the_packages_own_is_found_inside_and_not_at_each_use() {
    Project::of(
        "
use cudarc::driver::CudaStream;
struct Device { stream: CudaStream }
impl Device {
    fn alloc_zeros(&self, len: usize) -> Result<Buffer> {
        self.stream.alloc_zeros(len).w() // !
    }
    fn new() -> Result<Self> {}
    fn ones(&self) { self.alloc_zeros(1)?; }
}
fn f(device: &Device) { device.alloc_zeros(1)?; }
fn made() { let device = Device::new()?; device.alloc_zeros(1)?; }
fn namesake(context: &Context) { let device = context.default_stream(); device.alloc_zeros(1)?; } // !
fn closure(device: &Device) { all.map(|device| device.alloc_zeros(1)); } // !
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

#[test]
fn other_names_count_where_the_package_declares_a_status() {
    Project::of(
        "
use cudarc::driver::sys::{cuMemFree_v2 as give_back, CUresult};
extern \"C\" { fn step(n: i32) -> cudaError_t; fn puts(text: *const u8) -> i32; }
fn hipAngle(leg: &Leg) -> f32 {}
struct Api { copy: unsafe extern \"C\" fn() -> CUresult }
unsafe fn f(api: &Api) {
    give_back(p); // !
    step(1); // !
    (api.copy)(); // !
    generated::stencil(p).result()?; // !
    hipMalloc(&mut p, 4); // !
    let start = cuInit;
    start(0); // !
    hipAngle(leg);
    puts(text);
    cudaGetErrorString(status);
    nvtxRangePop();
}
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

#[test]
fn only_declarations_make_a_call_checked() {
    let project = Project::new(&format!("{BOTH}\nframework = {{ path = \"stubs/framework\" }}"));
    project.stub("framework", &manifest("framework", "1.0.0", ""));
    let source = "
use cudarc::driver::{CudaContext, CudaStream};
use framework::CudaDevice;
#[gpu_checked]
fn f(stream: &CudaDevice, queue: &Mutex<Vec<Arc<CudaStream>>>) {
    stream.alloc_zeros(1)?;
    queue.lock().unwrap()[0].synchronize()?;
    let stream = framework::stream();
    stream.synchronize()?;
    { let stream = CudaContext::new(0).map_err(wrap)?.default_stream(); stream.synchronize()?; }
    stream.synchronize()?;
    gpu_try!(stream.synchronize());
    unsafe { framework::sys::cuInit(0) };
}";
    let (yes, doubt) = ("checked", "undecided");
    assert_eq!(project.write("src/lib.rs", source).verdicts(""), [doubt, yes, doubt, yes, yes, doubt, yes, doubt]);
    let output = project.run("audit");
    assert_eq!((output.status, &*output.stdout), (0, "4 of 8 GPU calls are checked, 0 unchecked, 4 undecided\n"));
}

#[test]
fn a_doubtful_call_needs_the_attribute_unless_its_type_is_another_crates() {
    let project = Project::new(&format!("{BOTH}\nframework = {{ path = \"stubs/framework\" }}"));
    project.stub("framework", &manifest("framework", "1.0.0", ""));
    let source = "
fn wrapper(device: &framework::Device) { device.alloc_zeros(1)?; }
fn unknown() { framework::device().alloc_zeros(1)?; } // !";
    project.write("src/lib.rs", source).assert_finds_the_marked("src/lib.rs");
    assert_eq!(project.audit("").1["undecided"], 2);
}

#[test]
fn a_layer_over_other_bindings_has_cudarcs_names_for_itself() {
    let project = Project::new("cuda-bindings = { path = \"stubs/bindings\" }");
    project.stub("bindings", &manifest("cuda-bindings", "0.5.0", ""));
    let source = "pub use cuda_bindings as sys; use simt::CudaStream;
        #[gpu_checked] unsafe fn f(stream: &CudaStream) { sys::cuInit(0); stream.synchronize()?; rng.set_stream(stream); }";
    assert_eq!(project.write("src/lib.rs", source).verdicts(""), ["checked"]);
}
