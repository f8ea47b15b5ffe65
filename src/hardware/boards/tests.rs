use std::fs;
use std::time::Duration;

use super::*;
use crate::config::Home;
use crate::hardware::pins::{Bias, PinMode, Pwm};

fn board(name: &str) -> Board {
    Board::built_in(name).unwrap()
}

fn own(text: &str) -> Result<Board, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mine.toml"), text).unwrap();
    Board::named(
        "mine.toml",
        &Home::find(Some(folder.path().into())).unwrap(),
    )
}

fn machine(compatible: &str, model: &str) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    let tree = root.path().join("sys/firmware/devicetree/base");
    fs::create_dir_all(&tree).unwrap();
    fs::write(
        tree.join("compatible"),
        format!("{}\0", compatible.replace(' ', "\0")),
    )
    .unwrap();
    fs::write(tree.join("model"), format!("{model}\0")).unwrap();
    root
}

#[test]
fn every_file_is_built_in_and_its_header_agrees_with_its_pins() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/boards")).unwrap();
    assert_eq!(files.count(), Board::names().len());
    for name in Board::names() {
        let board = board(name);
        assert_eq!(
            board.target.is_some(),
            !board.is_microcontroller && name != "linux",
            "{name}"
        );
        let labels: Vec<&String> = board
            .headers
            .iter()
            .flat_map(|(_, labels)| labels)
            .collect();
        assert!(
            board
                .headers
                .iter()
                .all(|(_, labels)| [26, 40, 46].contains(&labels.len())),
            "{name}"
        );
        // The Duo's LED is the one pin that is on no header.
        for pin in board
            .pins
            .iter()
            .filter(|pin| !labels.is_empty() && pin.name != "GP25")
        {
            assert_eq!(
                labels.iter().filter(|label| ***label == pin.name).count(),
                1,
                "{name} {}",
                pin.name
            );
        }
        for label in labels
            .iter()
            .filter(|label| label.starts_with(['G', 'P']) && label.contains(char::is_numeric))
        {
            assert!(
                board.pin(label).is_ok() || board.reserved_for(label).is_some(),
                "{name} {label}"
            );
        }
    }
}

#[test]
fn every_spelling_gives_one_name_and_the_vendors_line() {
    for (name, spellings, canonical, chip, number) in [
        (
            "raspberry-pi-zero",
            "17 gpio17 GPIO017",
            "GPIO17",
            Some("pinctrl-bcm2835"),
            17,
        ),
        ("raspberry-pi-5", "27", "GPIO27", Some("pinctrl-rp1"), 27),
        (
            "orange-pi-zero-3",
            "pc7",
            "PC7",
            Some("300b000.pinctrl"),
            71,
        ),
        (
            "orange-pi-zero-3",
            "PH9",
            "PH9",
            Some("300b000.pinctrl"),
            233,
        ),
        (
            "luckfox-pico",
            "gpio1_c7",
            "GPIO1_C7",
            Some("ff530000.gpio"),
            23,
        ),
        ("milk-v-duo", "5 gp5", "GP5", Some("5021000.gpio"), 20),
        (
            "beaglebone-black",
            "p9_12",
            "P9_12",
            Some("4804c000.gpio"),
            28,
        ),
        ("arduino-uno", "13 D13 d13 GPIO13", "13", None, 13),
        ("arduino-uno", "a0 14 D14", "A0", None, 14),
        ("arduino-mega", "A15 69", "A15", None, 69),
        ("pico", "15 GPIO15", "GP15", None, 15),
        (
            "linux",
            "gpiochip0/17 GPIOCHIP00/017",
            "gpiochip0/17",
            Some("gpiochip0"),
            17,
        ),
        (
            "linux",
            "pinctrl-rp1/4",
            "pinctrl-rp1/4",
            Some("pinctrl-rp1"),
            4,
        ),
        ("linux", "17 gpio17", "GPIO17", None, 0),
        ("linux", "relay-a", "relay-a", None, 0),
    ] {
        for word in spellings.split(' ') {
            let pin = board(name).pin(word).unwrap();
            assert_eq!(
                (
                    &*pin.name,
                    pin.chips.first().map(String::as_str),
                    pin.number
                ),
                (canonical, chip, number)
            );
        }
    }
    assert_eq!(board("arduino-nano").pin("A7").unwrap().analog, Some(7));
    let pwm = |name, word| board(name).pin(word).unwrap().pwm.unwrap();
    assert_eq!(
        pwm("raspberry-pi-4", "18"),
        Pwm {
            chips: vec!["fe20c000.pwm".into()],
            channel: 0
        }
    );
    assert_eq!(pwm("raspberry-pi-5", "18").channel, 2);
    assert_eq!(
        pwm("linux", "pwmchip2/1"),
        Pwm {
            chips: vec!["pwmchip2".into()],
            channel: 1
        }
    );
}

#[test]
fn a_refusal_gives_the_reason_and_a_way_on() {
    for (name, word, ending) in [
        (
            "arduino-uno",
            "D1",
            "pin 1 of the Arduino Uno is reserved for the serial link; use one of: 2 to 13, A0 to A5",
        ),
        (
            "arduino-uno",
            "99",
            "has no pin \"99\"; use one of: 2 to 13, A0 to A5",
        ),
        (
            "raspberry-pi-4",
            "0",
            "reserved for the ID EEPROM of a HAT; use one of: GPIO2 to GPIO27",
        ),
        (
            "raspberry-pi-4",
            "40",
            "for position 40 on the header, write \"GPIO21\"",
        ),
        ("raspberry-pi-4", "GIPO17", "did you mean \"GPIO17\"?"),
        ("orange-pi-zero-3", "22", "write \"PC7\""),
        ("beaglebone-black", "p8_3", "reserved for the eMMC"),
        ("linux", "gpiochip0/x", "like \"gpiochip0/17\""),
    ] {
        let problem = board(name).pin(word).unwrap_err();
        assert!(problem.contains(ending), "{problem}");
    }
    for name in Board::names() {
        for word in [
            "",
            "-1",
            "/",
            "/3",
            "../../x/1",
            "a\x1b[2J",
            &"温".repeat(100),
        ] {
            assert!(board(name).pin(word).is_err(), "{name} {word}");
        }
    }
}

#[test]
fn a_pin_is_refused_a_job_that_it_cannot_do() {
    let allows = |name, word, signal| board(name).allows(&board(name).pin(word).unwrap(), signal);
    let (pwm, input) = (
        PinMode::Pwm { hertz: None },
        PinMode::Input {
            bias: Bias::None,
            debounce: Duration::ZERO,
        },
    );
    assert!(
        allows("arduino-uno", "7", pwm)
            .unwrap_err()
            .ends_with("has no PWM; use one of: 3, 5, 6, 9 to 11")
    );
    assert!(
        allows("arduino-nano", "A6", input)
            .unwrap_err()
            .contains("analog input only")
    );
    assert!(
        allows("esp32", "34", PinMode::Digital)
            .unwrap_err()
            .contains("an input only")
    );
    assert!(
        allows("linux", "17", pwm)
            .unwrap_err()
            .contains("pwmchip0/1")
    );
    let counter = PinMode::Counter {
        bias: Bias::None,
        debounce: Duration::ZERO,
    };
    assert!(allows("arduino-mega", "4", counter).unwrap_err().ends_with(
        "has no interrupt to count pulses with; use one of: 2, 3, 10 to 13, 18 to 21, 50 to 53, A8 to A15"
    ));
    assert!(allows("arduino-nano", "A6", counter).is_err());
    for (name, word) in [
        ("arduino-mega", "A8"),
        ("arduino-uno", "4"),
        ("esp32", "34"),
        ("linux", "17"),
    ] {
        assert_eq!(allows(name, word, counter), Ok(()));
    }
    let analog = |name, word| board(name).allows_analog(&board(name).pin(word).unwrap());
    assert!(
        analog("arduino-uno", "7")
            .unwrap_err()
            .ends_with("has no ADC; use one of: A0 to A5")
    );
    assert!(
        analog("raspberry-pi-4", "17")
            .unwrap_err()
            .contains("ads1115")
    );
    assert_eq!(analog("arduino-nano", "A6"), Ok(()));
    assert_eq!(allows("esp32", "34", input), Ok(()));
    assert_eq!(allows("raspberry-pi-3", "17", pwm), Ok(()));
}

#[test]
fn the_device_tree_names_the_board_and_a_relative_is_not_taken_for_it() {
    for (compatible, model, name) in [
        (
            "raspberrypi,model-zero-w brcm,bcm2835",
            "",
            "raspberry-pi-zero",
        ),
        (
            "raspberrypi,model-zero-2-w brcm,bcm2837",
            "",
            "raspberry-pi-zero-2w",
        ),
        ("raspberrypi,3-model-b brcm,bcm2837", "", "raspberry-pi-3"),
        (
            "raspberrypi,5-model-b brcm,bcm2712",
            "Raspberry Pi 5 Model B Rev 1.0",
            "raspberry-pi-5",
        ),
        (
            "rockchip,rv1103g-38x38-ipc-v10",
            "Luckfox Pico",
            "luckfox-pico",
        ),
        (
            "rockchip,rv1103g-38x38-ipc-v10",
            "Luckfox Pico Plus",
            "linux",
        ),
        ("cvitek,cv180x", "Milk-V Duo", "milk-v-duo"),
        ("milkv,duo-s sophgo,sg2000", "Milk-V Duo S", "linux"),
        (
            "ti,am335x-bone-green-wireless ti,am335x-bone-black",
            "",
            "linux",
        ),
        ("", "", "linux"),
    ] {
        let board = Board::detect(machine(compatible, model).path());
        assert_eq!(
            (&*board.name, board.is_raspberry_pi()),
            (name, name.starts_with("raspberry"))
        );
    }
    assert_eq!(
        Board::detect(tempfile::tempdir().unwrap().path()).name,
        "linux"
    );
}

#[test]
fn the_arduinos_carry_what_the_uploader_needs() {
    let nano = board("arduino-nano").upload.unwrap();
    assert_eq!(
        (nano.signature, nano.flash_bytes, nano.firmware),
        ([0x1e, 0x95, 0x0f], 30720, true)
    );
    assert_eq!(nano.speeds, [115200, 57600]);
    let mega = board("arduino-mega").upload.unwrap();
    assert_eq!(
        (mega.protocol, mega.page_bytes, mega.firmware),
        (BootloaderProtocol::Stk500v2, 256, false)
    );
    assert_eq!(board("arduino-mega").i2c_pins, ["20", "21"]);
}

#[test]
fn a_users_file_can_stand_alone_or_amend_a_built_in_board() {
    let mine = own("[gpio]\n\"old new\" = \"OUT1..4=8\"\n[pwm]\npwmchip0 = \"OUT2=1\"").unwrap();
    let pin = mine.pin("out2").unwrap();
    assert_eq!(
        (pin.number, pin.chips.join(" "), pin.pwm.unwrap().channel),
        (9, "old new".into(), 1)
    );

    let freed = own("like = \"raspberry-pi-4\"\n[reserved]\nGPIO4 = \"the 1-Wire bus\"").unwrap();
    assert!(freed.is_raspberry_pi() && freed.pin("0").is_ok());
    assert!(freed.pin("4").unwrap_err().contains("1-Wire"));
}

#[test]
fn a_bus_is_found_by_its_controller_whatever_its_number() {
    let devices = tempfile::tempdir().unwrap();
    for folder in [
        "5002c00.i2c/i2c-2",
        "5002c00.i2c/power",
        "7081400.i2c/i2c-3",
    ] {
        fs::create_dir_all(devices.path().join(folder)).unwrap();
    }
    assert_eq!(
        ["5002c00.i2c", "5002000.i2c"].map(|name| file::bus_of(devices.path(), name)),
        [Some(2), None]
    );
}

#[test]
fn a_duo_s_pins_are_selected_for_the_channel_that_is_driven_unless_a_users_file_says_not_to() {
    let duo = board("milk-v-duo");
    for pin in &duo.pins {
        let number = |pwm: &Pwm| pwm.channel + if pwm.chips == ["3061000.pwm"] { 4 } else { 8 };
        let command = pin
            .pwm
            .as_ref()
            .map(|pwm| format!("duo-pinmux -w {}/PWM_{}", pin.name, number(pwm)));
        assert_eq!(pin.select_pwm, command);
    }
    let commands = ["GP11", "GP14"].map(|name| duo.pin(name).unwrap().select_gpio);
    assert_eq!(commands, [Some("duo-pinmux -w GP11/GP11".into()), None]);
    let mine = own("like = \"milk-v-duo\"\nno_bias = \"\"\n[select]").unwrap();
    let pin = mine.pin("GP5").unwrap();
    assert_eq!(
        (
            mine.allows_bias(&pin, Bias::PullUp),
            pin.select_gpio,
            pin.select_pwm
        ),
        (Ok(()), None, None)
    );
}

#[test]
fn a_file_saved_on_windows_loads() {
    let text =
        "\u{feff}title = \"Gewächshaus\"\r\n[gpio]\r\nchip = \"\"\"\r\nOUT1=3\r\n\tOUT2=4\"\"\"";
    let mine = own(text).unwrap();
    assert_eq!(
        (&*mine.title, mine.pin("OUT2").unwrap().number),
        ("Gewächshaus", 4)
    );
}

#[test]
fn a_mistake_in_a_users_file_is_shown_with_its_line() {
    for (text, problem) in [
        (
            "\ntitel = \"x\"",
            "mine.toml:2: titel: unknown key; did you mean \"title\"?",
        ),
        ("like = \"arduino-uni\"", "did you mean \"arduino-uno\"?"),
        (
            "[gpio]\nchip = \"A=1 B=1\"",
            "mine.toml:2: gpio.chip: B repeats A",
        ),
        ("[gpio]\nchip = \"A\"", "A has no number"),
        ("[gpio]\nchip = \"A9..1=0\"", "is not a pin or a range"),
        ("[gpio]\nchip = \"A0..65535=0\"", "over the limit"),
        (
            "[gpio]\nchip = \"A=1\"\n[reserved]\nB = \"x\"",
            "\"B\" is not among the board's pins",
        ),
        ("[microcontroller]\npins = \"0..3=0\"", "volts: is missing"),
        (
            "like = \"pico\"\n[upload]\nchip = \"x\"",
            "upload.signature: is missing",
        ),
    ] {
        let error = own(text).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn the_drawing_puts_each_device_beside_its_pin() {
    let rows = |name, pin: &str| {
        let drawing = board(name).draw(&|name| (name == pin).then(|| "pump".into()));
        drawing
            .lines()
            .map(crate::base::text::one_line)
            .collect::<Vec<_>>()
    };
    assert!(
        rows("raspberry-pi-4", "GPIO17").contains(&"[pump] GPIO17 11 | 12 GPIO18 (PWM)".into())
    );
    assert!(rows("milk-v-duo", "GP16").contains(&"GP15 20 | 21 GP16 [pump]".into()));
    let uno = rows("arduino-uno", "7");
    for row in [
        "Arduino Uno, 5 V logic",
        "0 (reserved: the serial link)",
        "7 [pump]",
        "A4 (analog, SDA)",
    ] {
        assert!(uno.contains(&row.into()), "{uno:?}");
    }
}

#[test]
fn the_manual_lists_every_board_and_its_examples_load() {
    let manual = include_str!("../../../docs/reference/boards.md");
    for name in Board::names() {
        let row = manual
            .lines()
            .find(|line| line.starts_with('|') && line.contains(&format!("`{name}`")));
        assert!(
            row.is_some_and(|row| row.contains(&board(name).target.unwrap_or_default())),
            "{name}"
        );
    }
    let examples = manual
        .split("```toml")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let pins: Vec<usize> = examples.map(|text| own(text).unwrap().pins.len()).collect();
    assert_eq!(pins, [28, 5, 20]);
}
