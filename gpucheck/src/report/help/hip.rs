//! Advice for what HIP alone has.

use crate::report::Report;
use crate::status::{ErrorKind, code};

pub(super) fn advise(report: &Report) -> Option<String> {
    let advice = match report.common_code()? {
        code::NO_DEVICE | code::INVALID_DEVICE if report.environment.device_count == 0 => {
            "HIP needs the amdgpu driver, and the right to open /dev/kfd and /dev/dri; in a container, pass both through"
        }
        code::NO_BINARY_FOR_GPU | code::INVALID_DEVICE_FUNCTION => {
            "the kernel may have no code for this card: build with `--offload-arch=` and the gfx name that `rocminfo` shows"
        }
        code::LAUNCH_FAILED if report.kind == ErrorKind::Other => {
            "HIP refuses with this code a block that is larger than the kernel's `__launch_bounds__`"
        }
        _ => return None,
    };
    Some(advice.into())
}
