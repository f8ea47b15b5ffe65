// The numbers of the wire protocol, and its frames.
#pragma once

#include <stdint.h>

namespace protocol {

const uint8_t VERSION = 1;
const uint32_t BAUD = 115200;
const uint32_t LEASE_MS = 1500;
const uint8_t COUNT_EVERY_MS = 100;
const uint16_t NO_SESSION = 0;
const uint8_t MAX_PINS = 80;
const uint8_t MAX_LEVEL = 100;
const uint8_t MAX_I2C = 32;
const uint16_t MIN_SERVO_US = 200, MAX_SERVO_US = 3000;
// Id, session, kind, the longest fields and checksum.
const uint8_t MAX_PACKET = 2 + 2 + 1 + (2 + MAX_I2C) + 2;

// In mixed case, because each Arduino core has its own macros in capitals.
enum class Kind : uint8_t {
  Identify = 0x01, Open, Ping, Safe, ClaimDigital, ClaimPwm, ClaimServo, ClaimInput, Drive, Peek, Analog, I2c,
  ClaimCounter, Acknowledge,
  Done = 0x80, Hello, Refused, Inputs, Pin, AnalogValue, I2cBytes,
  Started = 0xc0, Expired, Input, Count,
};

enum class Refusal : uint8_t {
  None, Malformed, Stale, NoSuchPin, Unsupported, Frequency, Busy, NotClaimed, OutOfRange, AddressNack, DataNack,
  BusFault,
};

enum class Mcu : uint8_t { Other, Atmega328p, Atmega2560, Esp32, Rp2040 };
enum class Bias : uint8_t { None, PullUp, PullDown };

// A frame from the host. Its checksum is good; its fields are unchecked.
struct Request {
  uint16_t id, session;
  Kind kind;
  const uint8_t *fields;
  uint8_t length;
};

inline uint16_t read16(const uint8_t *at) { return at[0] | uint16_t(at[1]) << 8; }
inline uint32_t read32(const uint8_t *at) { return read16(at) | uint32_t(read16(at + 2)) << 16; }

// Whether this byte completes a frame. The request's fields last until the next call.
bool decode(uint8_t byte, Request &request);

void send(uint16_t id, uint16_t session, Kind kind, const uint8_t *fields = nullptr, uint8_t length = 0);

}  // namespace protocol
