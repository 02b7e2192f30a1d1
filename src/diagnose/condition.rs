//! Whether a sensor has a defect now, and whether it grows. One rule serves a folder of recordings
//! and a watch that sees them one by one, in any order.

use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::diagnosis::{Diagnosis, Verdict};

/// The latest dates, which are all that is remembered of single recordings.
const REMEMBERED: usize = 16;
/// Discharges come and go, so a defect ends only after so many dates with `no_defect`.
const QUIET_DATES: usize = 5;
/// Or once the sensor has gone on recording for so long without one.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// A defect's activity is the median over so many dates, so that one odd recording raises no alarm.
const ACTIVITY_DATES: usize = 3;
/// The factor by which it must grow.
const RISE: f32 = 2.0;
/// The share of the way that the reference follows a lower activity at each date.
const SINKING: f32 = 0.05;

/// The peak on a linear scale, and the pulses above the floor.
type Activity = [f32; 2];

/// The worst that the recordings of one date show. A sensor may have several channels.
#[derive(Clone, Serialize, Deserialize)]
struct Moment {
    at: DateTime,
    verdict: Verdict,
    /// Absent unless a defect is likely: the activity of noise is no news.
    activity: Option<Activity>,
}

/// What a sensor's recordings have shown so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Condition {
    /// In the order of their dates.
    recent: Vec<Moment>,
    last_defect: Option<DateTime>,
    /// Whether later recordings have shown that it is over.
    has_ended: bool,
    /// When it was first seen, since it last ended.
    began: Option<DateTime>,
    /// The longest after which its defect has come back.
    pause: SignedDuration,
    /// The activity from which a rise is measured, and when it was taken.
    reference: Option<(Activity, DateTime)>,
}

/// A defect's activity has at least doubled.
pub struct Rise {
    pub peak_factor: f32,
    pub pulses_factor: f32,
    pub since: DateTime,
}

impl Diagnosis {
    /// Absent unless a defect is likely.
    pub(super) fn activity(&self) -> Option<Activity> {
        let is_likely = self.defect_probability >= 0.5 && !self.evidence.blank;
        is_likely.then(|| [self.measurements.linear_peak(), self.measurements.pulses])
    }
}

/// The lower one, of an even number.
pub fn median<T: PartialOrd + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
    let sorted = values.into_iter().sorted_by(order).collect_vec();
    sorted.get(sorted.len().checked_sub(1)? / 2).copied()
}

/// Of each figure.
pub(super) fn median_activity(all: impl Iterator<Item = Activity> + Clone) -> Option<Activity> {
    let [peak, pulses] = [0, 1].map(|figure| median(all.clone().map(|one| one[figure])));
    Some([peak?, pulses?])
}

impl Condition {
    /// Takes in a recording of this date.
    pub fn observe(&mut self, at: DateTime, diagnosis: &Diagnosis) -> Option<Rise> {
        self.add(Moment { at, verdict: diagnosis.verdict, activity: diagnosis.activity() })
    }

    fn add(&mut self, moment: Moment) -> Option<Rise> {
        let Moment { at, verdict, activity } = moment;
        if verdict == Verdict::Defect && self.last_defect < Some(at) {
            if std::mem::take(&mut self.has_ended) || self.began.is_none() {
                self.began = Some(at);
            }
            if let Some(last) = self.last_defect.replace(at) {
                let was_away = self.recent.iter().any(|one| last < one.at && one.at < at);
                self.pause = match at.duration_since(last) {
                    gap if gap > LONGEST_PAUSE => SignedDuration::ZERO,
                    gap if was_away => gap.max(self.pause),
                    _ => self.pause,
                };
            }
        }
        match self.recent.binary_search_by_key(&at, |one| one.at) {
            Ok(place) => {
                let known = &mut self.recent[place];
                let larger = |a: Activity, b: Activity| [0, 1].map(|at| a[at].max(b[at]));
                known.verdict = known.verdict.min(verdict);
                known.activity = known.activity.into_iter().chain(activity).reduce(larger);
            }
            Err(place) => self.recent.insert(place, moment),
        }
        if self.recent.len() > REMEMBERED {
            self.recent.remove(0);
        }
        self.has_ended |= self.shows_an_end();
        (activity.is_some() && self.latest() == Some(at)).then(|| self.rise(at))?
    }

    fn rise(&mut self, at: DateTime) -> Option<Rise> {
        let latest = self.recent.iter().rev().filter_map(|one| one.activity).take(ACTIVITY_DATES);
        let now = median_activity(latest.clone()).filter(|_| latest.count() == ACTIVITY_DATES)?;
        let (then, since) = self.reference.get_or_insert((now, at));
        let factor =
            |figure: usize| if then[figure] > 0.0 { now[figure] / then[figure] } else { 1.0 };
        let rise = Rise { peak_factor: factor(0), pulses_factor: factor(1), since: *since };
        if rise.peak_factor.max(rise.pulses_factor) >= RISE {
            self.reference = Some((now, at));
            return Some(rise);
        }
        for (then, now) in then.iter_mut().zip(now) {
            *then = if *then > 0.0 { then.min(*then + SINKING * (now - *then)) } else { now };
        }
        None
    }

    /// The date of its latest recording.
    pub fn latest(&self) -> Option<DateTime> {
        self.recent.last().map(|one| one.at)
    }

    /// The date of its latest defect, if that still counts.
    pub fn defect(&self) -> Option<DateTime> {
        self.last_defect.filter(|_| !self.has_ended)
    }

    /// When the defect that still counts was first seen.
    pub fn defect_since(&self) -> Option<DateTime> {
        self.defect().and(self.began)
    }

    fn shows_an_end(&self) -> bool {
        let Some((last, latest)) = self.last_defect.zip(self.latest()) else { return false };
        let is_quiet = |one: &&Moment| one.at > last && one.verdict == Verdict::NoDefect;
        let (quiet, away) =
            (self.recent.iter().filter(is_quiet).count(), latest.duration_since(last));
        away > LONGEST_PAUSE || quiet >= QUIET_DATES && away > 2 * self.pause
    }

    /// The usual time from one date to the next.
    pub fn interval(&self) -> Option<SignedDuration> {
        median(self.recent.iter().tuple_windows().map(|(a, b)| b.at.duration_since(a.at)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moment(day: usize, verdict: Verdict, activity: Option<Activity>) -> Moment {
        let at = jiff::civil::date(2024, 1, 1).at(0, 0, 0, 0);
        Moment { at: at + SignedDuration::from_hours(24 * day as i64), verdict, activity }
    }

    /// A letter for each day's verdict, and a `D` back for each day on which it has a defect.
    fn states(days: &str) -> String {
        let mut condition = Condition::default();
        let state = |(day, letter)| {
            condition.add(moment(day, Verdict::ALL["dr.".find(letter).unwrap()], None));
            if condition.defect().is_some() { 'D' } else { '.' }
        };
        days.chars().enumerate().map(state).collect()
    }

    #[test]
    fn a_defect_ends_after_five_quiet_dates_and_twice_its_longest_pause() {
        assert_eq!(states("..dd......"), "..DDDDDD..");
        assert_eq!(states("drrrrrr....."), "DDDDDDDDDDD.");
        assert_eq!(states("d.....d.............."), "DDDDD.DDDDDDDDDDDDD..");
        assert!(!states(&format!("d.....{}", "r".repeat(20)))[5..].contains('D'));
        assert!(states(&format!("d{}", "r".repeat(91))).ends_with("D."));
    }

    #[test]
    fn channels_count_as_one_date_and_the_order_of_arrival_does_not_matter() {
        let mut condition = Condition::default();
        for _ in 0..8 {
            condition.add(moment(21, Verdict::NoDefect, None));
        }
        condition.add(moment(20, Verdict::Defect, None));
        assert!(condition.defect().is_some());

        let mut condition = Condition::default();
        for day in 10..30 {
            condition.add(moment(day, Verdict::NoDefect, None));
        }
        condition.add(moment(2, Verdict::Defect, None));
        assert!(condition.defect().is_none());
    }

    #[test]
    fn each_doubling_is_one_rise_and_one_odd_recording_is_none() {
        let rises = |pulses: &[f32]| {
            let mut condition = Condition::default();
            let mut add =
                |day, pulses| condition.add(moment(day, Verdict::Defect, Some([1.0, pulses])));
            pulses.iter().enumerate().positions(|(day, &now)| add(day, now).is_some()).collect_vec()
        };
        assert!(rises(&[10.0, 12.0, 9.0, 50.0, 11.0, 8.0, 13.0]).is_empty());
        assert_eq!(rises(&[10.0, 10.0, 10.0, 25.0, 25.0, 25.0, 25.0]), [4]);
        let creeping = (0..160).map(|day| 1.01f32.powi(day)).collect_vec();
        assert_eq!(rises(&creeping), [72, 142]);
    }
}
