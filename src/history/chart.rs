//! Charts in text. Each column covers all values of its time, so the briefest extreme is still drawn.

use crate::store::Span;

const ROWS: usize = 12;
/// The bits of a Braille character's dots, by column and then from the top.
const DOTS: [[u32; 4]; 2] = [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]];
const BARS: [char; 9] = ['_', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MINUTES: [i64; 11] = [1, 2, 5, 15, 30, 60, 120, 180, 360, 720, 1440];

/// Draws the spans from `from` to `to`, which are in milliseconds on the calendar.
pub struct Chart<'a> {
    pub spans: &'a [Span],
    pub from: i64,
    pub to: i64,
    /// The terminal's width, in columns.
    pub width: usize,
    /// Gives the local time, as `2027-03-01T06:03:00`.
    pub local: &'a dyn Fn(i64) -> String,
}

impl Chart<'_> {
    fn time_at(&self, column: usize, columns: usize) -> i64 {
        self.from + (self.to - self.from) * column as i64 / columns as i64
    }

    /// The values of each of `count` equal stretches of time. `None` for one with no record.
    fn columns(&self, count: usize) -> Vec<Option<Span>> {
        let column = |place| {
            let (from, to) = (self.time_at(place, count), self.time_at(place + 1, count));
            self.spans
                .iter()
                .filter_map(|span| span.within(from, to.max(from + 1)))
                .reduce(Span::joined)
        };
        (0..count).map(column).collect()
    }

    /// A line through the values, between round numbers.
    pub fn line(&self, low: f64, high: f64) -> String {
        let range = if high > low {
            high - low
        } else {
            low.abs().max(1.0) / 10.0
        };
        let unit = 10_f64.powf((range / 6.0).log10().floor());
        let steps = [1.0, 2.0, 5.0, 10.0, 20.0].map(|times| times * unit);
        let step = steps
            .into_iter()
            .find(|step| (high / step).ceil() - (low / step).floor() <= 6.0)
            .unwrap_or(range);
        let bottom = (low / step).floor() * step;
        let ticks = (((high - bottom) / step).ceil() as usize).clamp(1, 6);
        let digits = (-step.log10().floor()).clamp(0.0, 9.0) as usize;
        let labels: Vec<String> = (0..=ticks)
            .map(|tick| format!("{:.digits$}", bottom + tick as f64 * step + 0.0))
            .collect();
        let margin = labels.iter().map(String::len).max().unwrap_or(0);
        let cells = self.width.saturating_sub(margin + 3).max(10);
        // The number of rows from one label to the next.
        let apart = if high > low { ROWS / ticks } else { 2 };
        let rows = apart * ticks;
        // A value's height, in dots from the top. A label stands for the second dot of its row.
        let dot = |value: f64| {
            1 + ((1.0 - (value - bottom) / (step * ticks as f64)) * (rows * 4) as f64).round()
                as usize
        };
        let mut grid = vec![vec![0; cells]; rows + 1];
        let mut before: Option<(usize, usize)> = None;
        for (x, column) in self.columns(cells * 2).into_iter().enumerate() {
            let here = column.map(|span| (dot(span.high), dot(span.low)));
            if let Some((top, base)) = here {
                let (earlier_top, earlier_base) = before.unwrap_or((top, base));
                for y in top.min(earlier_base + 1)..=base.max(earlier_top.saturating_sub(1)) {
                    if let Some(cell) = grid.get_mut(y / 4).and_then(|row| row.get_mut(x / 2)) {
                        *cell |= DOTS[x % 2][y % 4];
                    }
                }
            }
            before = here;
        }
        let mut text = String::new();
        for (row, cells) in grid.iter().enumerate() {
            let label = labels
                .get(ticks.saturating_sub(row / apart))
                .filter(|_| row % apart == 0);
            let letter = |&bits: &u32| {
                char::from_u32(0x2800 + bits)
                    .filter(|_| bits > 0)
                    .unwrap_or(' ')
            };
            let drawn: String = cells.iter().map(letter).collect();
            let (label, axis) = label.map_or(("", '│'), |label| (label, '┤'));
            text += &format!("{label:>margin$} {axis}{}\n", drawn.trim_end());
        }
        text + &self.axis(margin, cells)
    }

    /// For on and off: a bar's height is the share of its time that was on, and any at all shows.
    pub fn bars(&self) -> String {
        let cells = self.width.saturating_sub(5).max(10);
        let bar = |column: Option<Span>| {
            column.map_or(' ', |span| {
                BARS[((span.mean * 8.0).ceil() as usize).clamp(usize::from(span.high > 0.0), 8)]
            })
        };
        format!(
            "on ┤{}\n{}",
            self.columns(cells).into_iter().map(bar).collect::<String>(),
            self.axis(2, cells)
        )
    }

    /// Marks where the local time passes a round number.
    fn axis(&self, margin: usize, cells: usize) -> String {
        let least_s = (self.to - self.from) / 1000 * 10 / cells as i64;
        let step_s = [1, 2, 5, 15, 30]
            .into_iter()
            .chain(MINUTES.map(|minutes| minutes * 60))
            .find(|&step| step > least_s);
        let step_s = step_s.unwrap_or(86_400);
        let mut baseline = String::new();
        let mut labels = " ".repeat(margin);
        for cell in 0..cells {
            let (start, end) = (self.time_at(cell, cells), self.time_at(cell + 1, cells));
            let time = (self.local)(end);
            let number = |at: usize| {
                time.get(at..at + 2)
                    .and_then(|digits| digits.parse().ok())
                    .unwrap_or(0_i64)
            };
            let past =
                (number(11) * 3600 + number(14) * 60 + number(17)) % step_s * 1000 + end % 1000;
            let mark = (self.local)(end - past);
            let label = match mark.get(11..19) {
                Some("00:00:00") => mark.get(5..10),
                _ => mark.get(11..if step_s < 60 { 19 } else { 16 }),
            };
            let label = label.unwrap_or_default();
            let place = (margin + 2 + cell).saturating_sub(label.len() / 2);
            let has_room = place + label.len() <= self.width
                && (labels.trim().is_empty() || place > labels.len() + 2);
            let is_marked = end - past > start && has_room;
            baseline.push(if is_marked { '┬' } else { '─' });
            if is_marked {
                labels = format!("{:place$}{label}", labels.trim_end());
            }
        }
        format!("{:margin$} └{baseline}\n{}", "", labels.trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::zone::Zone;

    const HOUR: i64 = 3_600_000;

    fn chart(spans: &[Span]) -> Chart<'_> {
        Chart {
            spans,
            from: 0,
            to: 24 * HOUR,
            width: 40,
            local: &|at| Zone::utc().iso(at / 1000),
        }
    }

    #[test]
    fn one_second_of_frost_in_a_day_reaches_its_row_and_a_gap_stays_empty() {
        let frost = Span::steady(5 * HOUR, 5 * HOUR + 1000, -5.0);
        let spans = [
            Span::steady(0, 5 * HOUR, 10.0),
            frost,
            Span::steady(12 * HOUR, 24 * HOUR, 10.0),
        ];
        let text = chart(&spans).line(-5.0, 10.0);
        let rows: Vec<&str> = text.lines().collect();
        assert!(
            rows[0].starts_with("10 ┤⠒⠒") && rows[0].contains("      ⠐⠒"),
            "{text}"
        );
        assert!(
            rows[12].starts_with("-5 ┤") && rows[12].chars().count() > 5,
            "{text}"
        );
        assert!(
            rows[14].contains("12:00") && rows.iter().all(|row| row.chars().count() <= 40),
            "{text}"
        );
    }

    #[test]
    fn the_shortest_run_shows() {
        let spans = [
            Span::steady(0, HOUR, 0.0),
            Span::steady(HOUR, HOUR + 5, 1.0),
            Span::steady(HOUR + 5, 24 * HOUR, 0.0),
        ];
        assert!(chart(&spans).bars().starts_with("on ┤_▁___"));
    }

    #[test]
    fn any_finite_values_can_be_drawn() {
        for (low, high) in [
            (0.0, 0.0),
            (23.0, 23.0),
            (-1e308, 1e308),
            (1e-300, 2e-300),
            (1e15, 1e15 + 0.125),
        ] {
            let spans = [
                Span::steady(0, HOUR, low),
                Span::steady(HOUR, 2 * HOUR, high),
            ];
            assert!(chart(&spans).line(low, high).contains('┤'));
        }
    }
}
