//! Measurements against the simulator's truth.

use itertools::Itertools;
use ssafl::data::simulator::{Defect, Scene};

use super::*;

/// The mean phase, in degrees, of a source's pulses in a window that may run through 0°.
fn centre(alone: &Sequence, from: f32, to: f32) -> f32 {
    let phases = alone.levels.iter().positions(|&level| level > 0);
    let past =
        phases.map(|cell| (((cell % 128) as f32 + 0.5) * 360.0 / 128.0 - from).rem_euclid(360.0));
    let within = past.filter(|&past| past < (to - from).rem_euclid(360.0)).collect_vec();
    from + within.iter().sum::<f32>() / within.len() as f32
}

/// With `--nocapture`, it prints how many of each figure are right. `SCENES` sets their number.
#[test]
fn defects_that_stand_clear_of_the_noise_are_measured() {
    let mut diagnoser =
        Model::open("builtin").unwrap().load(&Device::cpu(), Watcher::NONE).unwrap();
    let scenes = std::env::var("SCENES").map_or(500, |count| count.parse().unwrap());
    let (mut clear, mut right) = (0, [0; 3]);
    for (seed, &defect) in (10_000..10_000 + scenes).zip(Defect::ALL.iter().cycle()) {
        let at_site = |defects| Scene::at_site(seed % 4, defects, &mut Random::new(seed as u64));
        let scene = at_site(std::slice::from_ref(&defect));
        let (truth, noise) = (scene.truth(), at_site(&[]).sequence());
        let source = &truth.sources[0];
        let above = |levels: &[u8], least| levels.iter().filter(|&&level| level > least).count();
        // Nearly all its pulses are twice the floor, and the largest is above all the noise.
        if 20 * above(&source.alone.levels, 2 * truth.floor) < 19 * source.pulses
            || above(&noise.levels, source.peak) > 0
        {
            continue;
        }
        let found = diagnoser.diagnose(&scene.sequence().levels, 128).unwrap().measurements;
        let near = |found: Option<f32>, truth: f32| (found.unwrap() / truth - 1.0).abs() <= 0.05;
        let centred = found.clusters.first().map_or(defect == Defect::Particle, |it| {
            let off = it.centre_deg - centre(&source.alone, it.from_deg, it.to_deg);
            ((off + 180.0).rem_euclid(360.0) - 180.0).abs() <= 5.0
        });
        let peak = near(found.peak, f32::from(source.peak));
        let rate = near(found.pulses_per_s, source.pulses as f32 / 60.0);
        right.iter_mut().zip([peak, rate, centred]).for_each(|(sum, is)| *sum += usize::from(is));
        clear += 1;
    }
    println!("of {clear} defects, peak, pulse rate and centre are right for {right:?}");

    assert!(clear > 100 && right.iter().all(|&right| 100 * right >= 95 * clear));
}

#[test]
fn amplitudes_are_in_the_instruments_unit_and_a_rate_needs_the_mains_frequency() {
    let place = Place::with_sites(&[]);
    let level = |cell: usize| match cell % 64 {
        0 | 63 => -29.0,
        _ => -80.0 + (1 + cell * 7 % 5) as f64,
    };
    let row = |cycle: usize| (0..64).map(|bin| level(64 * cycle + bin)).join(",");
    place.write("a.csv", (0..600).map(row).join("\n"));
    let measured = |flags: &str| {
        let line = format!(
            "diagnose builtin a.csv --json --kind sequence --unit dBm --range -80,5{flags}"
        );
        json(place.ssafl(&line).assert().success())[0]["measurements"].take()
    };
    let expected = serde_json::json!({
        "peak": -29.0, "unit": "dBm", "noise_floor": -75.0, "pulses_per_s": 100.0, "pulses_per_cycle": 2.0,
        "clusters": [{ "from_deg": 348.75, "to_deg": 11.25, "centre_deg": 0.0, "peak": -29.0 }],
    });
    assert_eq!(measured(" --mains-hz 50"), expected);
    assert!(measured("")["pulses_per_s"].is_null());
}
