//! The error log: process-wide, 100 entries, each tagged with its thread.

use crate::{NOT_SUPPORTED, Outcome, has_option};
use std::collections::VecDeque;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

type Callback = unsafe extern "C" fn(usize, i32, *const u8, usize);

pub struct Log {
    lines: VecDeque<String>,
    written: u32,
    callbacks: Vec<(Callback, usize)>,
}

pub static LOG: Mutex<Log> = Mutex::new(Log { lines: VecDeque::new(), written: 0, callbacks: Vec::new() });

unsafe extern "C" {
    safe fn pthread_self() -> usize;
}

pub fn write(text: &str) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let (seconds, milliseconds) = (now.as_secs(), now.subsec_millis());
    let time = format!("{:02}:{:02}:{:02}.{milliseconds:03}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    let mut log = LOG.lock().unwrap();
    if log.lines.len() == 100 {
        log.lines.pop_front();
    }
    log.lines.push_back(format!("[{time}][{}][CUDA][E] {text}\n", pthread_self()));
    log.written += 1;
    let callbacks = log.callbacks.clone();
    drop(log);
    for (callback, data) in callbacks {
        unsafe { callback(data, 0, text.as_ptr(), text.len()) };
    }
}

/// For the stand-in runtime, since the real one logs too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stand_in_log(text: *const c_char) -> i32 {
    write(&CStr::from_ptr(text).to_string_lossy());
    0
}

pub fn status_name(code: i32) -> &'static CStr {
    match code {
        1 => c"CUDA_ERROR_INVALID_VALUE",
        2 => c"CUDA_ERROR_OUT_OF_MEMORY",
        700 => c"CUDA_ERROR_ILLEGAL_ADDRESS",
        _ => c"CUDA_ERROR",
    }
}

fn require_log() -> Outcome {
    if has_option("no-log") { Err(NOT_SUPPORTED.into()) } else { Ok(()) }
}

entry_points! {
    fn cuGetErrorString(_, code: i32, text: *mut *const c_char) { *text = status_name(code).as_ptr() }
    fn cuLogsCurrent(_, cursor: *mut u32, _flags: u32) { require_log()?; *cursor = LOG.lock().unwrap().written }
    fn cuLogsRegisterCallback(_, callback: Callback, data: usize, _handle: usize) {
        require_log()?;
        LOG.lock().unwrap().callbacks.push((callback, data));
    }
    fn cuLogsDumpToMemory(_, cursor: *mut u32, buffer: *mut u8, size: *mut usize, _flags: u32) {
        require_log()?;
        let log = LOG.lock().unwrap();
        let old = log.lines.len().saturating_sub((log.written - *cursor) as usize);
        let text: String = log.lines.iter().skip(old).map(String::as_str).collect();
        (*cursor, *size) = (log.written, text.len().min(*size));
        buffer.copy_from(text.as_ptr(), *size);
    }
}
