//! Sketches, through the compiler that is installed.

use super::*;

fn compile(program: ProgramSource) -> Result<FlashImage, UploadError> {
    FlashImage::prepare(&board(Model::Uno), program, &Cancel::default())
}

fn complaints(source: &str) -> String {
    match compile(ProgramSource::Source(source)) {
        Err(UploadError::Sketch(complaints)) => complaints,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_sketch_runs_and_its_chatter_does_not_disturb_the_next_upload() {
    let source = "void setup() { Serial.begin(115200); pinMode(8, OUTPUT); digitalWrite(8, HIGH); }\n\
                  void loop() { Serial.print(\"\\x14\\x10 hello\"); }";
    let sim = Sim::blank(Model::Uno);
    upload(&compile(ProgramSource::Source(source)).unwrap(), sim.port()).unwrap();
    sim.wait_for_pin(8, Level::High);
    upload(&prepare(&board(Model::Uno), &RAISE_7).unwrap(), sim.port()).unwrap();
    sim.wait_for_pin(7, Level::High);
}

const MAIN: &str =
    "#include \"config/pins.h\"\nvoid setup() { pinMode(LAMP, OUTPUT); }\nvoid loop() {}\n";

/// A sketch that also compiles without its second tab and its `src`, though it then never lights the lamp.
fn coop(parent: &Path, name: &str) -> std::path::PathBuf {
    let folder = parent.join(name);
    for (file, text) in [
        ("Coop.ino", MAIN),
        ("config/pins.h", "#define LAMP 9\n"),
        (
            "Door.ino",
            "// void setup() {} void loop() {}\nvoid initVariant() { pinMode(LAMP, OUTPUT); digitalWrite(LAMP, HIGH); }\n",
        ),
        (
            "src/early.cpp",
            "#include <Arduino.h>\nstruct Early { Early() { DDRB |= 1; PORTB |= 1; } } early;\n",
        ),
        ("._Door.ino", "what a Mac adds to a ZIP"),
    ] {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        fs::write(folder.join(file), text).unwrap();
    }
    folder
}

/// The files that would be compiled for `path`, or why none would.
fn files(path: &Path) -> String {
    match folder::find(path) {
        Ok(folder::Sketch::InPlace(_)) => "in place".into(),
        Ok(folder::Sketch::Gathered { main, others }) => [main]
            .iter()
            .chain(&others)
            .map(|source| source.path.display().to_string())
            .collect::<Vec<_>>()
            .join(" "),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_sketch_from_a_zip_is_the_same_whole_program_as_in_a_folder_of_its_own_name() {
    let parent = tempfile::tempdir().unwrap();
    let (own, unpacked) = (
        coop(parent.path(), "Coop"),
        coop(parent.path(), "Coop-main"),
    );
    let image = compile(ProgramSource::File(&unpacked.join("Coop.ino"))).unwrap();
    assert_eq!(
        image.size(),
        compile(ProgramSource::File(&own)).unwrap().size()
    );
    assert_eq!(
        [own, unpacked].map(|folder| fs::read_dir(folder).unwrap().count()),
        [5, 5]
    );
    let sim = Sim::blank(Model::Uno);
    upload(&image, sim.port()).unwrap();
    sim.wait_for_pin(9, Level::High);
    sim.wait_for_pin(8, Level::High);
}

#[test]
fn a_sketch_is_found_whole_from_its_folder_or_any_tab_whatever_the_folder_is_called() {
    let parent = tempfile::tempdir().unwrap();
    for name in ["Coop-main", "coop (1)", "Hühner", "v1.2"] {
        let folder = coop(parent.path(), name);
        for given in ["", "Coop.ino", "Door.ino"] {
            assert_eq!(
                files(&folder.join(given)),
                "Coop.ino Door.ino config/pins.h src/early.cpp",
                "{name}/{given}"
            );
        }
    }
    assert_eq!(
        files(&coop(parent.path(), "Coop").join("Door.ino")),
        "in place"
    );
    // The compilers would pass over this tab, for the case of its ending.
    fs::write(parent.path().join("Coop/Feed.INO"), "void serialEvent() {}").unwrap();
    assert_eq!(
        files(&parent.path().join("Coop")),
        "Coop.ino Door.ino Feed.INO config/pins.h src/early.cpp"
    );
    assert!(files(parent.path()).contains("holds no .ino file"));
}

#[test]
fn among_other_programs_a_sketch_compiles_alone_or_is_refused_if_a_tab_may_be_its_own() {
    let downloads = tempfile::tempdir().unwrap();
    let put = |name: &str, text: &str| fs::write(downloads.path().join(name), text).unwrap();
    put(
        "my copy (1).INO",
        "\u{feff}#include \"pins.h\"\nvoid setup() { pinMode(LAMP, OUTPUT); }\nvoid loop() {}\n",
    );
    put("pins.h", "#define LAMP 9\n");
    put(
        "Blink.ino",
        "void setup(void)\n{\n  Serial.print(\"*/*\");\n}\nvoid loop() { oops(); }\n",
    );
    put(
        "homework.cpp",
        "int main(int count, char **words) { return 0; }\n",
    );
    fs::create_dir_all(downloads.path().join("src/project")).unwrap();
    put("src/project/other.c", "not C at all");
    let sketch = downloads.path().join("my copy (1).INO");
    assert_eq!(files(&sketch), "my copy (1).INO pins.h");
    assert!(compile(ProgramSource::File(&sketch)).unwrap().size() > 100);
    assert!(files(downloads.path()).contains("several sketches"));
    put("Door.ino", "void serialEvent() {}\n");
    assert!(files(&sketch).contains("Blink.ino and Door.ino too"));
}

#[test]
fn nested_sources_and_a_tab_with_a_main_for_tests_belong_to_the_sketch() {
    let repository = tempfile::tempdir().unwrap();
    let put = |name: &str, text: &str| fs::write(repository.path().join(name), text).unwrap();
    fs::create_dir_all(repository.path().join("src/motor")).unwrap();
    put("Coop.ino", "void setup() {}\nvoid loop() {}\n");
    put(
        "isr.ino",
        "void serialEvent() {}\n#ifdef TEST\nint main() {}\n#endif\n",
    );
    put("src/motor/motor.cpp", "int turns;\n");
    let sketch = repository.path().join("Coop.ino");
    assert_eq!(files(&sketch), "Coop.ino isr.ino src/motor/motor.cpp");
    assert!(compile(ProgramSource::File(&sketch)).unwrap().size() > 100);
}

#[test]
fn an_error_comes_back_with_its_line_and_no_temporary_path() {
    let text = complaints("void setup() {\n  pinMode(LAMP, OUTPUT);\n}\nvoid loop() {}\n");
    assert_eq!(
        text,
        "sketch.ino:2:11: error: 'LAMP' was not declared in this scope | pinMode(LAMP, OUTPUT);"
    );

    let flood: String = (0..200)
        .map(|n| format!("int v{n} = missing{n};\n"))
        .collect();
    assert_eq!(complaints(&flood).lines().count(), 6);
}

#[test]
fn the_linker_and_the_size_check_are_heard_too() {
    let text = complaints("void setup() {}\n");
    assert!(
        text.contains("undefined reference to `loop'") && !text.contains("pinward-sketch"),
        "{text}"
    );

    let text =
        complaints("volatile char big[4000];\nvoid setup() { big[1] = 1; }\nvoid loop() {}\n");
    assert_eq!(text, "the variables need more RAM than the board has");

    let table = "const char table[32000] PROGMEM = {1};\n";
    let text = complaints(&format!(
        "{table}void setup() {{ PORTB = pgm_read_byte(table + PINB); }}\nvoid loop() {{}}\n"
    ));
    assert!(text.contains("too big") && !text.contains("http"), "{text}");
}

#[test]
fn source_text_may_not_include_a_file_by_its_path() {
    for line in [
        "#include \"/home/pi/notes.txt\"",
        "  # include <../../notes.txt>",
    ] {
        assert!(complaints(line).ends_with("include libraries by name, not files by path"));
    }
}
