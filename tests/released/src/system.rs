//! `probe`, `System` and `Device`.

use gpucheck::{Device, Result, System};

pub fn run() -> Result<()> {
    let system: System = gpucheck::probe()?;
    let (major, _minor): (u32, u32) = system.cuda_version();
    assert!(major >= 11);

    let devices: &[Device] = system.devices();
    assert!(!devices.is_empty());
    for (index, device) in devices.iter().enumerate() {
        let (ordinal, total_memory): (usize, usize) = (device.ordinal(), device.total_memory());
        let (name, pci_address): (&str, &str) = (device.name(), device.pci_address());
        let (major, _minor): (u32, u32) = device.compute_capability();
        assert_eq!(ordinal, index);
        assert!(total_memory > 0 && major > 0 && !name.is_empty() && !pci_address.is_empty());
        assert!(!device.to_string().is_empty());
    }
    assert!(!system.to_string().is_empty());
    Ok(())
}
