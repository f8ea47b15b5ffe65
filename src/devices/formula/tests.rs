use super::*;

fn devices() -> Devices {
    Devices::from_toml(
        r#"air = { kind = "sensor", unit = "°C" }
           out-side = { kind = "sensor", unit = "°C", name = "Garden air" }
           "wärme_2" = { kind = "sensor", unit = "°F" }
           humidity = { kind = "sensor", unit = "%" }
           pump = { kind = "switch" }
           fan = { kind = "level" }
           depth = { kind = "sensor", unit = "m" }
           flow = { kind = "sensor", unit = "L/min" }
           max = { kind = "sensor" }
           dead = { kind = "sensor" }"#,
    )
}

fn values() -> Vec<Option<Value>> {
    let mut values: Vec<_> = [24.5, 15.0, 76.1, 50.0, 0.0, 40.0, 2.0, 6.0, 7.0]
        .map(|number| Some(Value::Number(number)))
        .into();
    values[4] = Some(Value::On);
    values.push(None);
    values
}

fn parse(text: &str) -> Formula {
    Formula::parse(text, &devices()).unwrap_or_else(|error| panic!("{error}"))
}

fn result(text: &str) -> Option<f64> {
    parse(text).evaluate(&values(), &[])
}

#[test]
fn formulas_have_their_value_and_unit_with_and_without_spaces() {
    for (text, value, unit) in [
        ("1 + 2 * 3 - 8 / 4 / 2", 6.0, ""),
        ("air - out-side - 2", 7.5, "°C"),
        ("( air + out-side ) / 2", 19.75, "°C"),
        ("air * 9 / 5 + 32", 76.1, ""),
        ("wärme_2 - 0.1 °F", 76.0, "°F"),
        ("- air + 0.5 C", -24.0, "°C"),
        ("pump * 60 + fan", 100.0, "%"),
        ("flow + 2 L/min", 8.0, "L/min"),
        ("MAX ( max , 3 , - 9 )", 7.0, ""),
        ("min ( air , out-side )", 15.0, "°C"),
        ("mean ( humidity , fan , 30 % )", 40.0, "%"),
        ("abs ( out-side - air )", 9.5, "°C"),
        ("round ( air )", 25.0, "°C"),
        ("round ( 2 / 3 , 2 )", 0.67, ""),
    ] {
        for text in [text.to_string(), text.replace(' ', "")] {
            assert!((result(&text).unwrap() - value).abs() < 1e-9, "{text}");
            assert_eq!(parse(&text).unit(), unit, "{text}");
        }
    }
    assert_eq!(parse("Garden air + air - out-side").reads(), [1, 0]);
}

/// Example 3 of FAO paper 56 has 1.705 kPa for saturated vapour at 15 °C, and 3.075 kPa at 24.5 °C.
#[test]
fn the_water_in_the_air_agrees_with_published_values() {
    for (text, value, tolerance, unit) in [
        ("vpd(out-side, 0)", 1.705, 0.001, "kPa"),
        ("vpd(air, 0)", 3.075, 0.001, "kPa"),
        ("vpd(wärme_2, humidity)", 3.075 / 2.0, 0.001, "kPa"),
        ("vpd(air, 103)", 0.0, 1e-9, "kPa"),
        ("dew_point(air, 100 * 1.705 / 3.075)", 15.0, 0.01, "°C"),
        ("dew_point(wärme_2, 100 * 1.705 / 3.075)", 59.0, 0.02, "°F"),
        ("dew_point(air, 100)", 24.5, 1e-9, "°C"),
    ] {
        assert!((result(text).unwrap() - value).abs() < tolerance, "{text}");
        assert_eq!(parse(text).unit(), unit, "{text}");
    }
}

#[test]
fn what_cannot_be_worked_out_is_unknown() {
    for text in [
        "dead * 0",
        "max(air, dead)",
        "min(1, 1 / (pump - 1))",
        "dew_point(air, 0)",
        "vpd(air, -1)",
        "mean(air, 5m)",
    ] {
        assert_eq!(result(text), None, "{text}");
    }
}

#[test]
fn functions_over_time_take_their_figures_in_order() {
    let formula = parse("max(air,24h) - min(out-side, 1h 30m) + mean(pump, 5 minutes)");
    let minutes = |count: u64| Duration::from_secs(count * 60);
    assert_eq!(
        formula.windows(),
        [(0, minutes(1440)), (1, minutes(90)), (4, minutes(5))]
    );
    assert_eq!(formula.reads(), [0, 1, 4]);
    let figures = |min, mean, max| Some(WindowFigures { mean, min, max });
    let mut windows = [
        figures(1.0, 2.0, 30.0),
        figures(4.0, 5.0, 6.0),
        figures(0.0, 0.5, 1.0),
    ];
    assert_eq!(formula.evaluate(&[], &windows), Some(26.5));
    windows[1] = None;
    assert_eq!(formula.evaluate(&[], &windows), None);
}

#[test]
fn mistakes_are_named_and_pointed_at() {
    let error = |text: &str| Formula::parse(text, &devices()).unwrap_err().to_string();
    for (text, wanted) in [
        ("air + wärme_2", "air is in °C, and wärme_2 is in °F"),
        ("max(air, 1, humidity)", "is in °C, and humidity is in %"),
        ("air - 3°F", "3°F is in °F"),
        ("dew_point(humidity, air)", "first, and humidity is in %"),
        ("vpd(air, out-side)", "second, and out-side is in °C"),
        ("vpd(pump, humidity)", "pump is on or off"),
        ("vpd(air)", "takes a temperature and a humidity"),
        ("mean(air)", "two numbers or more"),
        ("mean(air + 1, 5m)", "takes one device"),
        ("mean(air, 0s)", "between 1ms and"),
        ("min(depth, 5m)", "could be a span of time"),
        ("dewpoint(air, humidity)", "dew_point"),
        ("out-sid + 1", "unknown device \"out-sid\""),
        ("air / 0", "divides by zero"),
        ("(air", "add a closing bracket"),
        ("air +", "ends too early"),
        ("", "ends too early"),
        ("1.2.3", "no number"),
        ("1e3", "does not belong here"),
        ("air ^ 2", "write +, -, * or /\n  air ^ 2\n      ^"),
        (&"(".repeat(900), "nested too deeply"),
        (&"-".repeat(900), "nested too deeply"),
        (&"1+".repeat(501), "the limit is 1000"),
    ] {
        assert!(error(text).contains(wanted), "{}", error(text));
    }
}

/// A random formula in full brackets, with the value that it must have.
fn random_formula(random: &mut fastrand::Rng, depth: u8) -> (String, f64) {
    if depth == 0 {
        let leaves = [("max", 7.0), ("pump", 1.0), ("2.5", 2.5), ("-3", -3.0)];
        let (text, value) = random.choice(leaves).unwrap();
        return (text.into(), value);
    }
    let (left, a) = random_formula(random, depth - 1);
    let shallower = random.u8(..depth);
    let (right, b) = random_formula(random, shallower);
    let gap = if random.bool() { " " } else { "" };
    match random.u8(..6) {
        0 => (format!("({left}{gap}+{gap}{right})"), a + b),
        1 => (format!("({left}{gap}-{gap}{right})"), a - b),
        2 => (format!("({left}{gap}*{gap}{right})"), a * b),
        3 if b != 0.0 => (format!("({left}{gap}/{gap}{right})"), a / b),
        4 => (format!("min({left},{gap}{right})"), a.min(b)),
        _ => (format!("mean({left},{gap}{right})"), (a + b) / 2.0),
    }
}

#[test]
fn random_formulas_have_their_value_and_damaged_ones_never_panic() {
    let (devices, values) = (devices(), values());
    let mut random = fastrand::Rng::with_seed(1);
    let marks: Vec<char> = "()+-*/,. 5mä°%−温".chars().collect();
    for _ in 0..2000 {
        let (text, value) = random_formula(&mut random, 4);
        let formula = Formula::parse(&text, &devices).unwrap();
        assert_eq!(formula.evaluate(&values, &[]), Some(value), "{text}");
        let mut letters: Vec<char> = text.chars().collect();
        let at = random.usize(..letters.len());
        letters[at] = *random.choice(&marks).unwrap();
        if let Ok(damaged) = Formula::parse(&String::from_iter(letters), &devices) {
            assert!(damaged.evaluate(&values, &[]).is_none_or(f64::is_finite));
        }
    }
}
