//! Modules, and what their PTX says about each kernel.

use crate::{Handle, INVALID_HANDLE, INVALID_VALUE, NOT_SUPPORTED, Outcome, has_option, refuse};
use std::ffi::{CStr, CString, c_char};

pub struct Kernel {
    pub name: &'static CStr,
    module: Handle,
    parameter_sizes: Vec<usize>,
}

impl Kernel {
    /// `entry` is the PTX behind an `.entry`.
    fn parse(entry: &str, module: Handle) -> Option<Self> {
        let (name, rest) = entry.split_once('(')?;
        let parameters = rest.split_once(')')?.0.split(',').filter(|parameter| !parameter.trim().is_empty());
        let parameter_sizes = parameters.map(size_of_parameter).collect::<Option<_>>()?;
        Some(Self { name: Box::leak(CString::new(name).ok()?.into_boxed_c_str()), module, parameter_sizes })
    }
}

/// `.param .u32 len`, or `.param .align 4 .b8 point[12]`
fn size_of_parameter(declaration: &str) -> Option<usize> {
    let bits = declaration.split_whitespace().find_map(|word| word.strip_prefix('.')?[1..].parse::<usize>().ok())?;
    let count = declaration.split_once('[').map_or(Some(1), |(_, rest)| rest.split_once(']')?.0.parse().ok())?;
    Some(bits / 8 * count)
}

#[derive(Default)]
pub struct Modules {
    loaded: Handle,
    /// A function's handle is its place here, plus one. A real handle comes back after a while. Here it
    /// does so at once, so that a test can count on it.
    kernels: Vec<Option<Kernel>>,
}

impl Modules {
    pub fn kernel(&self, function: Handle) -> Outcome<&Kernel> {
        Ok(self.kernels.get(function.wrapping_sub(1)).and_then(Option::as_ref).ok_or(INVALID_HANDLE)?)
    }

    fn kernels_in(&self, module: Handle) -> impl Iterator<Item = (Handle, &Kernel)> {
        let all = (1..).zip(&self.kernels).filter_map(|(function, kernel)| Some((function, kernel.as_ref()?)));
        all.filter(move |(_, kernel)| kernel.module == module)
    }

    fn load(&mut self, source: &str) -> Outcome<Handle> {
        match source.split_once(".version ") {
            None => return refuse_image(200, "Error handling fatbinary"),
            Some((_, version)) if version.starts_with("99.") => return refuse_image(222, "JIT compilation failed"),
            Some(_) => self.loaded += 1,
        }
        for kernel in source.split(".entry ").skip(1).map(|entry| Kernel::parse(entry, self.loaded)) {
            match self.kernels.iter_mut().find(|place| place.is_none()) {
                Some(place) => *place = kernel,
                None => self.kernels.push(kernel),
            }
        }
        Ok(self.loaded)
    }
}

fn refuse_image<T>(code: i32, what: &str) -> Outcome<T> {
    const ADVICE: &str = "to get more information when using CUDA Driver APIs use the CU_JIT_ERROR_LOG_BUFFER and \
                          CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES parameters";
    refuse(code, format!("{what}, {ADVICE}\nNo device code available for GPU ISA 90"))
}

entry_points! {
    fn cuModuleLoadData(gpu, module: *mut Handle, image: *const c_char) {
        gpu.healthy_context()?;
        *module = gpu.modules.load(&CStr::from_ptr(image).to_string_lossy())?;
    }
    fn cuModuleUnload(gpu, module: Handle) {
        gpu.healthy_context()?;
        gpu.modules.kernels.iter_mut().for_each(|place| drop(place.take_if(|kernel| kernel.module == module)));
    }
    fn cuModuleGetFunction(gpu, function: *mut Handle, module: Handle, name: *const c_char) {
        *function = gpu.modules.kernels_in(module).find(|(_, kernel)| kernel.name == CStr::from_ptr(name)).ok_or(500)?.0;
    }
    fn cuFuncGetName(gpu, name: *mut *const c_char, function: Handle) {
        if let Ok(context) = gpu.contexts.current() { gpu.healthy(context.device)?; }
        *name = gpu.modules.kernel(function)?.name.as_ptr();
    }
    fn cuFuncGetParamInfo(gpu, function: Handle, index: usize, _offset: usize, size: *mut usize) {
        let sizes = &gpu.modules.kernel(function)?.parameter_sizes;
        match sizes.get(index) {
            Some(known) => *size = *known,
            None => return refuse(INVALID_VALUE, format!("paramIndex {index} outside of kernel parameter count {}", sizes.len())),
        }
    }
}

/// The measured driver lacks it, and a missing symbol logs nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuFuncGetParamCount(function: Handle, count: *mut usize) -> i32 {
    if !has_option("counts-parameters") {
        return NOT_SUPPORTED;
    }
    crate::enter("cuFuncGetParamCount", &mut |gpu| {
        gpu.modules.kernel(function).map(|kernel| *count = kernel.parameter_sizes.len())
    })
}
