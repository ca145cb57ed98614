//! A pause, which ends by the wall clock and outlasts a restart.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};

use crate::folder::{Folder, write_private};

const MORNING_HOUR: i8 = 8;
/// To somebody who is still up, "tomorrow" is the coming morning.
const NIGHT_ENDS_HOUR: i8 = 4;

pub(super) struct Pause {
    end: Timestamp,
    file: PathBuf,
}

impl Pause {
    pub(super) fn load(folder: &Folder) -> Self {
        let file = folder.path().join("paused-until");
        let end = std::fs::read_to_string(&file).ok().and_then(|text| text.trim().parse().ok());
        Self { end: end.unwrap_or_default(), file }
    }

    pub(super) fn set(&mut self, end: Timestamp) -> Result<()> {
        self.end = end;
        write_private(&self.file, end.to_string().as_bytes())
    }

    pub(super) fn until(&self) -> Option<Timestamp> {
        self.remaining().map(|_| self.end)
    }

    pub(super) fn remaining(&self) -> Option<Duration> {
        self.end.duration_since(Timestamp::now()).try_into().ok()
    }
}

pub(super) fn tomorrow(now: &ZonedDateTime) -> Result<Timestamp> {
    let day = if now.hour() < NIGHT_ENDS_HOUR { now.date() } else { now.date().tomorrow()? };
    Ok(day.at(MORNING_HOUR, 0, 0, 0).to_zoned_datetime(now.time_zone().clone())?.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tomorrow_is_the_next_morning_even_when_the_clocks_change() {
        for now in ["2027-03-27T09:00[Europe/Paris]", "2027-03-28T00:30[Europe/Paris]"] {
            assert_eq!(tomorrow(&now.parse().unwrap()).unwrap().to_string(), "2027-03-28T06:00:00Z");
        }
    }
}
