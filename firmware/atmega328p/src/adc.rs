//! Analog inputs, measured against the supply.

use crate::chip;

pub const FULL_SCALE: u16 = 1023;
/// A6 and A7 are brought out on the Nano only.
const CHANNELS: u8 = 8;

pub fn read(channel: u8) -> Option<u16> {
    if channel >= CHANNELS {
        return None;
    }
    let adc = chip().ADC;
    // SAFETY: the multiplexer's first eight values are the pins.
    adc.admux
        .write(|w| unsafe { w.refs().avcc().mux().bits(channel) });
    // The first conversion is thrown away: with a weak source, it still shows some of the last channel's voltage.
    for _ in 0..2 {
        adc.adcsra
            .write(|w| w.aden().set_bit().adsc().set_bit().adps().prescaler_128());
        while adc.adcsra.read().adsc().bit_is_set() {}
    }
    Some(adc.adc.read().bits())
}
