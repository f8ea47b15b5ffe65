use super::Board;
use crate::base::mutator;
use crate::config::Document;

#[test]
fn a_board_file_gives_pins_that_are_found_by_their_names() {
    let samples = [
        include_str!("../../../boards/raspberry-pi-4.toml"),
        include_str!("../../../boards/orange-pi-zero-3.toml"),
        include_str!("../../../boards/beaglebone-black.toml"),
        include_str!("../../../boards/milk-v-duo.toml"),
        include_str!("../../../boards/arduino-uno.toml"),
        include_str!("../../../boards/esp32.toml"),
    ];
    mutator::text(200, &samples, |text| {
        match Document::parse("own.toml", text)
            .and_then(|document| Board::read("own.toml", &document.root()))
        {
            Ok(board) => {
                board.draw(&|_| None);
                for pin in board.pins.iter().take(8) {
                    assert!(
                        board
                            .pin(&pin.name)
                            .ok()
                            .is_none_or(|found| found.name == pin.name),
                        "{}",
                        pin.name
                    );
                }
                true
            }
            Err(error) => {
                assert!(error.to_string().starts_with("own.toml"), "{error}");
                false
            }
        }
    });
}
