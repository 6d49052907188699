//! What driver and devices this process has.

use crate::adapter;
use crate::backend::device::{self, Device};
use crate::backend::{self, DriverResult};
use crate::policy;
use crate::report::{Incident, Result};
use crate::site::{Origin, helper_site};
use crate::status::{ErrorKind, Library, code};
use crate::track::{Call, Target};
use std::fmt;

/// The driver and its devices, from [`probe`].
#[derive(Clone, Debug)]
pub struct System {
    cuda_version: (u32, u32),
    devices: Vec<Device>,
}

/// Describes the driver and the devices, without creating a context.
///
/// ```
/// match gpucheck::probe() {
///     Ok(system) => println!("{system}"),
///     Err(error) => println!("running on the CPU: {error}"),
/// }
/// ```
///
/// # Errors
///
/// [`ErrorKind::NoDriver`], [`ErrorKind::NoDevice`], or the driver's own refusal to start. It never
/// panics, where `CudaContext::new` does when there is no driver.
#[track_caller]
pub fn probe() -> Result<System> {
    let origin = Origin::caller_of(helper_site!("gpucheck::probe"));
    if !backend::is_present() {
        return Err(policy::refusal(
            origin,
            &Target::UNKNOWN,
            ErrorKind::NoDriver,
            "the CUDA driver library could not be loaded".into(),
        ));
    }
    System::query().map_err(|code| {
        let failure = adapter::failure(Library::Driver, code);
        policy::gather(&Call::of_failure(origin, &failure), Incident::new(failure))
    })
}

impl System {
    fn query() -> DriverResult<Self> {
        backend::initialize()?;
        let devices = (0..device::count()?).map(Device::query).collect::<DriverResult<Vec<_>>>()?;
        if devices.is_empty() {
            return Err(code::NO_DEVICE);
        }
        Ok(Self { cuda_version: backend::cuda_version()?, devices })
    }

    /// The newest CUDA that the driver supports, as major and minor.
    #[must_use]
    pub fn cuda_version(&self) -> (u32, u32) {
        self.cuda_version
    }

    /// The visible devices, by ordinal. There is at least one.
    #[must_use]
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.cuda_version;
        write!(f, "driver for CUDA {major}.{minor}")?;
        self.devices.iter().try_for_each(|device| write!(f, ", {device}"))
    }
}
