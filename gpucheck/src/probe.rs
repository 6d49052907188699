//! What driver and devices this process has.

use crate::check::site::{Origin, Site};
use crate::library::code;
use crate::report::{self, Incident};
use crate::status::Failure;
use crate::{ErrorKind, Library, Result, driver};
use std::fmt;

/// The driver and its devices, from [`probe`].
#[derive(Clone, Debug)]
pub struct System {
    cuda_version: (u32, u32),
    devices: Vec<Device>,
}

/// One GPU.
#[derive(Clone, Debug)]
pub struct Device {
    ordinal: usize,
    name: String,
    pci_address: String,
    compute_capability: (u32, u32),
    total_memory: usize,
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
    const SITE: &Site = &Site::helper("gpucheck::probe", "driver");
    let origin = Origin::caller_of(SITE);
    if !driver::is_present() {
        return Err(report::refusal(
            origin,
            &crate::blame::Target::UNKNOWN,
            ErrorKind::NoDriver,
            "the CUDA driver library could not be loaded".into(),
        ));
    }
    System::query().map_err(|code| report::gather(Incident::new(origin, Failure::new(Library::Driver, code))))
}

impl System {
    fn query() -> driver::Answer<Self> {
        driver::initialize()?;
        let devices = (0..driver::device_count()?).map(Device::query).collect::<driver::Answer<Vec<_>>>()?;
        if devices.is_empty() {
            return Err(code::NO_DEVICE);
        }
        Ok(Self { cuda_version: driver::cuda_version()?, devices })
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

impl Device {
    pub(crate) fn query(ordinal: usize) -> driver::Answer<Self> {
        use cudarc::driver::sys::CUdevice_attribute::{
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
        };
        Ok(Self {
            ordinal,
            name: driver::device_name(ordinal)?,
            pci_address: driver::pci_address(ordinal)?,
            compute_capability: (driver::attribute(ordinal, MAJOR)?, driver::attribute(ordinal, MINOR)?),
            total_memory: driver::total_memory(ordinal)?,
        })
    }

    /// Its number in this process. `CUDA_VISIBLE_DEVICES` changes it.
    #[must_use]
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Its product name.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its PCI address, which is the same in every process.
    #[must_use]
    pub fn pci_address(&self) -> &str {
        &self.pci_address
    }

    /// Its compute capability, as major and minor.
    #[must_use]
    pub fn compute_capability(&self) -> (u32, u32) {
        self.compute_capability
    }

    /// Its memory in bytes.
    #[must_use]
    pub fn total_memory(&self) -> usize {
        self.total_memory
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "device {} ({}, PCI {})", self.ordinal, self.name, self.pci_address)
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.cuda_version;
        write!(f, "driver for CUDA {major}.{minor}")?;
        self.devices.iter().try_for_each(|device| write!(f, ", {device}"))
    }
}
