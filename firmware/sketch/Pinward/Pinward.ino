// Pinward's firmware as an Arduino sketch, for the Mega, Uno, Nano, ESP32 and Raspberry Pi Pico.
// It speaks the protocol in docs/internals/wire-protocol.md. To port it, implement chip.h.

#include "chip.h"
#include "session.h"

void setup() {
  chip::start();
  Serial.begin(protocol::BAUD);
  session::start();
}

void loop() {
  session::poll(millis());
  chip::feedWatchdog();
  if (!Serial.available()) chip::rest();
}
