//! Turns a GPU core dump into plain data.

mod fields;
mod tables;

use anyhow::{Context, ensure};
use fields::{block, call, device, grid, lane, metadata, module, multiprocessor, warp};
use std::collections::HashSet;
use tables::{Data, Row, Table, Tables};

pub struct Device<'a> {
    pub id: u32,
    pub name: Option<String>,
    pub pci_bus: u32,
    /// Those that were running.
    pub grids: Vec<Grid>,
    /// Each module's handle and its cubin, with the addresses that it had on the card.
    pub modules: Vec<(u64, &'a [u8])>,
    pub faults: Vec<Fault>,
}

pub struct Grid {
    pub id: u64,
    /// The kernel's first instruction.
    pub entry: u64,
    pub module: u64,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
}

pub struct Fault {
    /// A `CUDBGException_t`, or 0 for a warp that only stopped.
    pub exception: u32,
    /// The instruction that faulted, if the card has kept that.
    pub error_pc: Option<u64>,
    /// `None` if it had ended by the time that the fault was noticed.
    pub warp: Option<Warp>,
}

pub struct Warp {
    pub grid: u64,
    pub block: [u32; 3],
    /// Of its first and last thread that has the exception.
    pub threads: [[u32; 3]; 2],
    /// Where it stopped, which may be well behind the fault.
    pub pc: u64,
    /// The innermost first.
    pub return_addresses: Vec<u64>,
}

pub fn read(data: Data<'_>) -> anyhow::Result<Vec<Device<'_>>> {
    let tables = Tables::parse(data)?;
    let devices = || {
        let rows = tables.rows(Table::Devices, None)?;
        ensure!(!rows.is_empty(), "it has no table of devices");
        let devices = rows.iter().map(|&row| read_device(&tables, row)).collect::<anyhow::Result<Vec<_>>>()?;
        if devices.iter().all(|device| device.faults.is_empty()) {
            ensure_all_was_read(&tables, &rows)?;
        }
        Ok(devices)
    };
    devices().with_context(|| {
        let driver = driver_of(&tables).map(|version| format!(" ({version})")).unwrap_or_default();
        format!("it is damaged, or its driver{driver} is newer than this gpucheck; cuda-gdb may read it")
    })
}

/// A dump holds no fault only if none could be in a part that damage has cut off.
fn ensure_all_was_read(tables: &Tables<'_>, devices: &[Row<'_>]) -> anyhow::Result<()> {
    let rows_under = |table: Table, parents: &[Row<'_>]| -> anyhow::Result<Vec<Row<'_>>> {
        let all = parents.iter().map(|&parent| tables.rows(table, Some(parent))).collect::<anyhow::Result<Vec<_>>>()?;
        let rows = all.concat();
        ensure!(rows.len() as u64 == tables.rows_in_all(table), "some of its table of {table:?} belongs nowhere");
        Ok(rows)
    };
    let processors = rows_under(Table::Multiprocessors, devices)?;
    let expected =
        devices.iter().map(|row| row.u32(device::MULTIPROCESSORS).map(u64::from)).sum::<anyhow::Result<u64>>()?;
    ensure!(
        expected > 0 && processors.len() as u64 == expected,
        "it has {} multiprocessors of {expected}",
        processors.len()
    );
    for &device in devices {
        let rows = tables.rows(Table::Multiprocessors, Some(device))?;
        let ids = rows.iter().map(|row| row.u32(multiprocessor::ID)).collect::<anyhow::Result<HashSet<_>>>()?;
        ensure!(ids.len() == rows.len(), "several of its multiprocessors have one id");
    }
    let blocks = rows_under(Table::Blocks, &processors)?;
    let warps = rows_under(Table::Warps, &blocks)?;
    rows_under(Table::Lanes, &warps)?;
    for (table, parents) in [(Table::Warps, blocks), (Table::Lanes, warps)] {
        for parent in parents {
            ensure!(!tables.rows(table, Some(parent))?.is_empty(), "a table of {table:?} is missing");
        }
    }
    Ok(())
}

fn driver_of(tables: &Tables<'_>) -> Option<String> {
    let row = *tables.rows(Table::Metadata, None).ok()?.first()?;
    Some(format!("{}.{}", row.u32(metadata::DRIVER_MAJOR).ok()?, row.u32(metadata::DRIVER_MINOR).ok()?))
}

fn read_device<'a>(tables: &Tables<'a>, row: Row<'_>) -> anyhow::Result<Device<'a>> {
    let mut modules = Vec::new();
    for context in tables.rows(Table::Contexts, Some(row))? {
        for loaded in tables.rows(Table::Modules, Some(context))? {
            modules.extend(Some(loaded.u64(module::HANDLE)?).zip(tables.image_of(loaded)?));
        }
    }
    Ok(Device {
        id: row.u32(device::ID)?,
        name: tables.string(row.u64(device::NAME)?),
        pci_bus: row.u32(device::PCI_BUS)?,
        grids: tables.rows(Table::Grids, Some(row))?.into_iter().map(read_grid).collect::<anyhow::Result<_>>()?,
        modules,
        faults: read_faults(tables, row)?,
    })
}

fn read_grid(row: Row<'_>) -> anyhow::Result<Grid> {
    Ok(Grid {
        id: row.u64(grid::ID)?,
        entry: row.u64(grid::ENTRY)?,
        module: row.u64(grid::MODULE)?,
        blocks: row.dimensions(grid::BLOCKS)?,
        threads: row.dimensions(grid::THREADS)?,
    })
}

fn read_faults(tables: &Tables<'_>, device: Row<'_>) -> anyhow::Result<Vec<Fault>> {
    let mut faults = Vec::new();
    for processor in tables.rows(Table::Multiprocessors, Some(device))? {
        let before = faults.len();
        for block in tables.rows(Table::Blocks, Some(processor))? {
            for warp in tables.rows(Table::Warps, Some(block))? {
                faults.extend(fault_of_warp(tables, block, warp)?);
            }
        }
        let exception = processor.u32(multiprocessor::EXCEPTION).unwrap_or(0);
        if exception != 0 && faults[before..].iter().all(|fault| fault.exception == 0) {
            let error_pc = error_pc(processor, multiprocessor::HAS_ERROR_PC, multiprocessor::ERROR_PC)?;
            match faults[before..].iter_mut().find(|fault| fault.error_pc.is_some() && fault.error_pc == error_pc) {
                Some(fault) => fault.exception = exception,
                None => faults.push(Fault { exception, error_pc, warp: None }),
            }
        }
    }
    // The card stops other warps too when one faults.
    if faults.iter().any(|fault| fault.exception != 0) {
        faults.retain(|fault| fault.exception != 0);
    }
    Ok(faults)
}

fn error_pc(row: Row<'_>, is_valid: usize, value: usize) -> anyhow::Result<Option<u64>> {
    Ok((row.u32(is_valid)? != 0).then_some(row.u64(value)?))
}

fn fault_of_warp(tables: &Tables<'_>, block: Row<'_>, warp: Row<'_>) -> anyhow::Result<Option<Fault>> {
    let (mut running, mut faulted) = (Vec::new(), Vec::new());
    for lane in tables.rows(Table::Lanes, Some(warp))? {
        running.extend((lane.u64(lane::PC)? != 0).then_some(lane));
        faulted.extend((lane.u32(lane::EXCEPTION)? != 0).then_some(lane));
    }
    let error_pc = error_pc(warp, warp::HAS_ERROR_PC, warp::ERROR_PC)?;
    let has_stopped = error_pc.is_some() || warp.u32(warp::IS_TRAPPED)? != 0;
    let lanes = if faulted.is_empty() && has_stopped { running } else { faulted };
    let Some((&first, &last)) = lanes.first().zip(lanes.last()) else { return Ok(None) };

    let level_and_address = |row: Row<'_>| Ok((row.u32(call::LEVEL)?, row.u64(call::RETURN_ADDRESS)?));
    let mut calls: Vec<_> =
        tables.rows(Table::Calls, Some(first))?.into_iter().map(level_and_address).collect::<anyhow::Result<_>>()?;
    calls.sort_unstable();
    let warp = Warp {
        grid: block.u64(block::GRID)?,
        block: block.dimensions(block::INDEX)?,
        threads: [first.dimensions(lane::THREAD)?, last.dimensions(lane::THREAD)?],
        pc: first.u64(lane::PC)?,
        return_addresses: calls.into_iter().map(|(_, address)| address).collect(),
    };
    Ok(Some(Fault { exception: first.u32(lane::EXCEPTION)?, error_pc, warp: Some(warp) }))
}
