//! The water in the air, by Tetens' formula for the pressure of saturated vapour over water. The constants are those of
//! FAO Irrigation and Drainage Paper 56, equation 11. Temperatures are in °C, and relative humidity is in %.

/// The pressure of saturated vapour at 0 °C, in kPa.
const AT_FREEZING: f64 = 0.6108;
const SLOPE: f64 = 17.27;
const OFFSET: f64 = 237.3;

/// The natural logarithm of the saturated pressure at `celsius` over that at 0 °C.
fn exponent(celsius: f64) -> Option<f64> {
    (celsius > -OFFSET).then(|| SLOPE * celsius / (celsius + OFFSET))
}

/// From 0 to 1. A wet sensor reads a little over 100%, which counts as saturated.
fn saturation(humidity: f64) -> Option<f64> {
    (humidity >= 0.0).then(|| humidity.min(100.0) / 100.0)
}

/// The temperature at which this air would be saturated. Air with no water in it has none, and gives NaN.
pub fn dew_point(celsius: f64, humidity: f64) -> Option<f64> {
    let at_dew_point = exponent(celsius)? + saturation(humidity)?.ln();
    Some(OFFSET * at_dew_point / (SLOPE - at_dew_point))
}

/// How far the vapour's pressure is below saturation, in kPa.
pub fn vapour_pressure_deficit(celsius: f64, humidity: f64) -> Option<f64> {
    Some(AT_FREEZING * exponent(celsius)?.exp() * (1.0 - saturation(humidity)?))
}
