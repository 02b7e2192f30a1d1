//! What each kind of defect is, and what utilities usually do about it.

/// A kind of defect in plain words.
pub struct Advice {
    pub name: &'static str,
    pub meaning: &'static str,
    pub next_step: &'static str,
}

/// With the classes that mean each.
const KNOWN: [(&[&str], Advice); 5] = [
    (
        &["corona", "protrusion"],
        Advice {
            name: "Corona",
            meaning: "A sharp metal point discharges into the gas, and lowers the voltage that the \
                      insulation withstands in a lightning or switching surge.",
            next_step: "Check that it does not come from the air outside the equipment, then locate \
                        it and remove the point at the next planned outage.",
        },
    ),
    (
        &["floating"],
        Advice {
            name: "Floating electrode",
            meaning: "A loose metal part, such as a shield or a contact, sparks across a small gap, \
                      which wears the metal and breaks down the gas.",
            next_step: "Locate it soon, test the gas for decomposition products, and plan an outage \
                        to fasten or replace the part.",
        },
    ),
    (
        &["particle"],
        Advice {
            name: "Free particle",
            meaning: "A loose metal particle bounces in the enclosure, and can cause a flashover if \
                      it reaches the conductor or an insulator.",
            next_step: "Confirm it soon with an acoustic measurement, and have the compartment \
                        opened and cleaned if it jumps high or often.",
        },
    ),
    (
        &["surface"],
        Advice {
            name: "Surface discharge",
            meaning: "Dirt, moisture or a particle on an insulator discharges along its surface, \
                      which can burn a track and end in a flashover.",
            next_step: "Locate it soon, test the gas for moisture and decomposition products, and \
                        plan an outage to clean or replace the insulator.",
        },
    ),
    (
        &["void", "internal", "insulation"],
        Advice {
            name: "Void",
            meaning: "A cavity or a crack inside solid insulation discharges, and wears the \
                      insulation away until it may break down.",
            next_step: "Locate the insulator and record it more often, and plan to replace it, \
                        sooner if the peak or the pulse rate rises.",
        },
    ),
];

/// Nothing for a class that only its users know.
pub fn advice(class: &str) -> Option<&'static Advice> {
    KNOWN.iter().find(|(classes, _)| classes.contains(&class)).map(|(_, advice)| advice)
}

pub fn name_of(class: &str) -> &str {
    advice(class).map_or(class, |known| known.name)
}
