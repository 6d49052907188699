//! The words of the `GPUCHECK` variable.

use std::time::Duration;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Options {
    pub breadcrumbs: bool,
    pub watchdog: Option<Duration>,
    pub sync_timeout: Option<Duration>,
    /// The words that were not understood, each with why.
    ignored: Vec<String>,
}

impl Options {
    /// Commas or spaces part the words. One that is not understood leaves the others in force.
    pub(super) fn parse(text: &str) -> Self {
        let text = text.to_lowercase().split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let mut options = Self::default();
        for word in text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|word| !word.is_empty()) {
            if let Err(why) = options.set(word) {
                options.ignored.push(format!("`{}` ({why})", gpucheck_syntax::printable(word)));
            }
        }
        options
    }

    fn set(&mut self, word: &str) -> Result<(), &'static str> {
        match word.split_once('=').unwrap_or((word, "")) {
            ("breadcrumbs", "") => self.breadcrumbs = true,
            ("breadcrumbs", _) => return Err("it takes no value"),
            ("watchdog", value) => self.watchdog = Some(seconds(value)?),
            ("sync-timeout", value) => self.sync_timeout = Some(seconds(value)?),
            ("sync-check", _) => return Err("that is a cargo feature, since it adds syncs"),
            _ => return Err("unknown"),
        }
        Ok(())
    }

    pub(super) fn asks_for_marks(&self) -> bool {
        cfg!(feature = "breadcrumbs") || self.breadcrumbs || self.watchdog.is_some()
    }

    pub(super) fn complaint(&self) -> Option<String> {
        const KNOWN: &str = "`breadcrumbs`, `watchdog=SECONDS` and `sync-timeout=SECONDS`";
        let ignored = self.ignored.join(", ");
        (!ignored.is_empty()).then(|| format!("gpucheck: ignoring {ignored} in GPUCHECK, which takes {KNOWN}\n"))
    }
}

fn seconds(value: &str) -> Result<Duration, &'static str> {
    let number = value.strip_suffix('s').unwrap_or(value).parse().ok();
    let duration = number.and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it needs a number of seconds above 0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_order_do_not_matter() {
        let watchdog = Some(Duration::from_secs(30));
        let sync_timeout = Some(Duration::from_millis(500));
        for text in [
            "breadcrumbs,watchdog=30,sync-timeout=0.5",
            " Sync-Timeout = .5 ,, WATCHDOG= 30s,\tBreadcrumbs,\n",
            "watchdog=1 breadcrumbs sync-timeout=0.5 watchdog=30",
        ] {
            assert_eq!(Options::parse(text), Options { breadcrumbs: true, watchdog, sync_timeout, ignored: vec![] });
        }
        assert_eq!(Options::parse(" "), Options::default());
    }

    #[test]
    fn a_bad_word_is_named_with_its_cause_and_spoils_no_other() {
        for (word, why) in [
            ("sync-check", "cargo feature"),
            ("off", "unknown"),
            ("breadcrumbs=0", "no value"),
            ("watchdog", "seconds above 0"),
            ("watchdog=", "seconds above 0"),
            ("watchdog=5m", "seconds above 0"),
            ("watchdog=-1", "seconds above 0"),
            ("watchdog=nan", "seconds above 0"),
            ("watchdog=1e99", "seconds above 0"),
            ("sync-timeout=0", "seconds above 0"),
        ] {
            let options = Options::parse(&format!("{word},sync-timeout=2"));
            let complaint = options.complaint().unwrap();
            assert!(complaint.contains(&format!("`{word}` (")) && complaint.contains(why), "{complaint}");
            assert_eq!((options.breadcrumbs, options.watchdog), (false, None));
            assert_eq!(options.sync_timeout, Some(Duration::from_secs(2)));
        }
    }
}
