//! Models of every released format still open, whole. `fixtures/generate.py` made them.

use std::io::Read;

use flate2::read::GzDecoder;

use super::*;

#[test]
fn a_model_of_format_1_gives_the_answers_that_it_gave() {
    let (place, mut model) = (Place::with_sites(&[]), Vec::new());
    let packed = include_bytes!("fixtures/model-1.safetensors.gz");
    GzDecoder::new(&packed[..]).read_to_end(&mut model).unwrap();
    place.write("run/model.safetensors", model);
    place.write("recordings.npz", include_bytes!("fixtures/recordings.npz"));
    let now = json(place.ssafl("diagnose run recordings.npz --json --device cpu").assert());
    let then: Vec<Value> = serde_json::from_str(include_str!("fixtures/answers-1.json")).unwrap();
    assert_eq!(now.as_array().unwrap().len(), then.len());
    for (now, then) in now.as_array().unwrap().iter().zip(&then) {
        for key in ["class", "verdict", "unfamiliar"] {
            assert_eq!(now[key], then[key]);
        }
        for key in ["confidence", "defect_probability", "novelty"] {
            let [now, then] = [now, then].map(|answer| answer[key].as_f64().unwrap());
            approx::assert_relative_eq!(now, then, epsilon = 1e-4, max_relative = 1e-3);
        }
    }
}
