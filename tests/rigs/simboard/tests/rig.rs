//! The rig itself, so that a fault in it is not taken for one in what it tests.

use simboard::{Board, Kind, Level, Model};

fn follower(model: Model) -> Board {
    Board::running(
        model,
        &simboard::compile(model, "tests/Follow/Follow.ino".as_ref()),
    )
}

#[test]
fn a_sketch_starts_behind_each_bootloader_and_sees_its_inputs() {
    for model in [Model::Uno, Model::OldNano, Model::Mega] {
        let board = follower(model);
        let started = board.wait_for_pin(7, Level::Low);
        board.set_input(2, Level::High);
        let raised = board.wait_for_pin(7, Level::High);
        assert_eq!(
            board.history(7),
            [(started, Level::Low), (raised, Level::High)],
            "{model:?}"
        );
        assert_eq!(board.level(8), Level::Low);
        board.set_analog(0, 4000);
        assert!(board.wait_for_pin(8, Level::High) > raised);
    }
}

#[test]
fn a_replugged_board_keeps_its_flash_and_its_path_and_resets_when_opened() {
    let board = follower(Model::Uno);
    let (flash, port) = (board.flash(), board.port().to_owned());
    let unplugged = board.unplug();
    assert!(port.symlink_metadata().is_err());

    let board = unplugged.plug_in();
    assert!(board.flash() == flash);
    drop(std::fs::File::open(port).unwrap());
    board.wait_for(Default::default(), |kind| kind == Kind::Closed);
    assert_eq!(board.count(Kind::Reset), 2);
}
