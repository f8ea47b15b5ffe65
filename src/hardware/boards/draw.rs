//! A board's headers as text, with what is wired where.

use unicode_width::UnicodeWidthStr;

use super::Board;

type Wired<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Board {
    /// `wired` is given a pin's name, and tells what is on it.
    pub fn draw(&self, wired: Wired) -> String {
        let mut lines = vec![match self.volts {
            Some(volts) => format!("{}, {volts} V logic", self.title),
            None => self.title.clone(),
        }];
        if self.pins.is_empty() {
            lines.push(
                "It has no pin map. A pin is a line's name, or chip and offset like gpiochip0/17."
                    .into(),
            );
        }
        for (name, labels) in &self.headers {
            lines.extend([String::new(), name.clone()]);
            lines.extend(self.header(labels, wired));
        }
        let on_header = |name| self.headers.iter().any(|(_, labels)| labels.contains(name));
        let others: Vec<&String> = self
            .pins
            .iter()
            .map(|pin| &pin.name)
            .filter(|name| !on_header(name))
            .collect();
        if !others.is_empty() {
            lines.push(String::new());
            let width = others
                .iter()
                .map(|name| name.len())
                .max()
                .unwrap_or_default();
            lines.extend(
                others
                    .iter()
                    .map(|name| format!("{name:>width$}  {}", self.note(name, wired))),
            );
        }
        lines
            .iter()
            .map(|line| format!("{}\n", line.trim_end()))
            .collect()
    }

    fn header(&self, labels: &[String], wired: Wired) -> Vec<String> {
        let rows = labels.len().div_ceil(2);
        let width = labels.iter().map(String::len).max().unwrap_or_default();
        let sides = |row: usize| {
            if self.numbered_around {
                [row, 2 * rows - 1 - row]
            } else {
                [2 * row, 2 * row + 1]
            }
        };
        let label = |index: usize| labels.get(index).map_or("", String::as_str);
        let note = |index| self.note(label(index), wired);
        let margin = (0..rows)
            .map(sides)
            .map(|[left, _]| note(left).width())
            .max()
            .unwrap_or_default();
        let row = |[left, right]: [usize; 2]| {
            let before = note(left);
            let indent = " ".repeat(margin.saturating_sub(before.width()));
            let middle = format!(
                "{:>width$} {:>2} | {:<2} {:<width$}",
                label(left),
                left + 1,
                right + 1,
                label(right)
            );
            format!("{indent}{before}  {middle}  {}", note(right))
        };
        (0..rows).map(sides).map(row).collect()
    }

    /// What is wired to a pin; else why nothing can be, or what it is good for.
    fn note(&self, name: &str, wired: Wired) -> String {
        if let Some(purpose) = self.reserved_for(name) {
            return format!(
                "(reserved: {})",
                purpose.split(';').next().unwrap_or_default()
            );
        }
        let Some(pin) = self.pins.iter().find(|pin| pin.name == name) else {
            return String::new();
        };
        if let Some(device) = wired(name) {
            return format!("[{device}]");
        }
        let analog_only = self.analog_only.contains(&pin.name);
        let abilities = [
            (pin.pwm.is_some(), "PWM"),
            (
                pin.analog.is_some(),
                if analog_only { "analog only" } else { "analog" },
            ),
            (self.input_only.contains(&pin.name), "input only"),
            (self.i2c_pins.first() == Some(&pin.name), "SDA"),
            (self.i2c_pins.get(1) == Some(&pin.name), "SCL"),
        ];
        let abilities: Vec<&str> = abilities
            .iter()
            .filter(|(has, _)| *has)
            .map(|(_, ability)| *ability)
            .collect();
        if abilities.is_empty() {
            String::new()
        } else {
            format!("({})", abilities.join(", "))
        }
    }
}
