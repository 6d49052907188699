//! Finds a failure's own lines among those that the listener has heard on this thread.

use super::{Incident, Logged};
use crate::backend::log::recent::{self, Claim};
use crate::backend::log::{self, LoggedFailure};
use crate::site::{Callee, Role, Site};
use crate::status::Library;

/// `None` if the driver logged nothing for this failure.
pub(super) fn find(incident: &Incident) -> Option<Vec<String>> {
    let (site, code) = (incident.origin.site, incident.failure.cuda_code());
    let was_listening = log::has_started();
    let latest_unexplained = || {
        let fits = |latest: &LoggedFailure| code.is_some_and(|code| latest.fits(code));
        log::unexplained_failures()
            .pop()
            .filter(|latest| fits(latest) && could_be_from(latest, site, incident.failure.library))
    };
    let logged = match (&incident.logged, incident.log_start) {
        (Logged::Known(reasons), _) => Some(LoggedFailure { reasons: reasons.clone(), ..LoggedFailure::default() }),
        (Logged::Perhaps, Some(position)) if was_listening => {
            let own =
                log::failures_since(position).into_iter().rfind(|logged| code.is_some_and(|code| logged.fits(code)));
            // A macro may be given the stored result of an earlier call.
            own.or_else(|| (site.callee == Callee::Unlisted).then(latest_unexplained)?)
        }
        (Logged::Perhaps, _) => latest_unexplained(),
    };
    log::mark_explained();
    let claim = match logged.as_ref().and_then(|logged| logged.code) {
        Some(code) if incident.log_start.is_none() || !was_listening => Some(Claim::LatestWith(code)),
        _ => incident.log_start.map(Claim::Since),
    };
    claim.into_iter().for_each(|claim| recent::claim(claim, incident.origin, incident.is_ignored()));
    // Such a failure has been dealt with here, so it is none that a `Drop` has left behind.
    if let Some(LoggedFailure { code: Some(code), .. }) =
        logged.as_ref().filter(|one| one.role() == Some(Role::Release))
    {
        log::take_failed_release(*code);
    }
    Some(logged?.reasons)
}

/// Whether a call that left no record may have logged this. If not, it is an older, unchecked call's.
fn could_be_from(logged: &LoggedFailure, site: &Site, library: Library) -> bool {
    let has_same_role = || logged.role().is_none_or(|role| role == site.role);
    match site.callee {
        _ if matches!(site.role, Role::GetLastError | Role::PeekAtLastError) => true,
        _ if !site.driver_function.is_empty() => logged.is_from(site.driver_function),
        // Only the runtime logs a reason with no function.
        _ if library == Library::Driver && logged.function.is_empty() => false,
        // The runtime calls the driver under other names.
        Callee::CFunction | Callee::CName => has_same_role(),
        // A method may make several calls, but it launches or releases nothing unless that is its role.
        Callee::CudarcMethod => !matches!(logged.role(), Some(Role::Launch | Role::Release)),
        Callee::CudarcFunction | Callee::Launcher | Callee::Unlisted => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_failure_of_another_function_is_not_taken() {
        let from = |function: &str| LoggedFailure { code: Some(1), function: function.into(), reasons: Vec::new() };
        let c_function = Site { callee: Callee::CFunction, ..Site::BLANK };
        let free = Site { role: Role::Release, ..c_function };
        for (site, library, own, other) in [
            (Site { driver_function: "cuMemFree_v2", ..free }, Library::Driver, "cuMemFree_v2", "cuMemFreeHost"),
            (free, Library::Runtime, "cuMemFree_v2", "cuLaunchKernel"),
            (c_function, Library::Runtime, "", "cuMemAlloc_v2"),
            (
                Site { callee: Callee::CudarcMethod, ..Site::BLANK },
                Library::Driver,
                "cuModuleLoadData",
                "cuMemFreeAsync",
            ),
            (Site::BLANK, Library::Driver, "cuLaunchKernel", ""),
        ] {
            assert!(could_be_from(&from(own), &site, library), "{own}");
            assert!(!could_be_from(&from(other), &site, library), "{other}");
        }
    }
}
