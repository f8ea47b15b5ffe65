use super::tests::glasshouse;
use super::{Figure, Inquiry};
use crate::base::mutator;
use crate::language::{Lexicon, Sentence, Understanding, Vocabulary};
use crate::messages::Words;

#[test]
fn an_inquiry_asks_only_what_its_devices_can_answer() {
    let devices = glasshouse();
    let vocabulary = Vocabulary::new(Lexicon::english(), &devices);
    let samples = [
        "what was the lowest temperature between 2 and 4 am on the 3rd of march?",
        "how long did the heater run in the last 6 hours?",
        "when was the door last opened? the cat is out",
        "how much water did we use since monday",
        "why won't the pump start?",
        "is everything ok in the greenhouse?",
        "forget the note about the basil",
        "add a relay called heater on pin 7",
        "rename the pump to \"Big pump\"",
    ];
    mutator::text(2000, &samples, |text| {
        let understanding = Sentence::new(text, &vocabulary, &devices).understand(&[]);
        let Understanding::Inquiry { inquiry, .. } = understanding else {
            return false;
        };
        match inquiry {
            Inquiry::Past { figures, .. } => {
                assert!(!figures.is_empty());
                for (device, figure) in figures {
                    assert!(match figure {
                        Figure::Lowest | Figure::Highest | Figure::Average =>
                            device.kind.is_numeric(),
                        Figure::Runs { .. } | Figure::LastRun { .. } => !device.kind.is_sampled(),
                        Figure::Quantity => device.kind.is_counted() || device.dosing.is_some(),
                        Figure::Values => true,
                    });
                }
            }
            Inquiry::Why(outputs) | Inquiry::WhyNot(outputs) => {
                assert!(!outputs.is_empty() && outputs.iter().all(|it| it.kind.is_settable()));
            }
            // The line is meant to be pasted into a shell.
            Inquiry::Setup(setup) => {
                let words = setup.words();
                let line = words.lines().nth(1).unwrap().trim_matches('`');
                assert!(
                    !line.contains(['$', '`', ';', '\\', '|', '&', '<', '>', '(', '!']),
                    "{line}"
                );
            }
            _ => {}
        }
        true
    });
}
