#include "session.h"

#include "bridge.h"
#include "chip.h"
#include "pins.h"

using namespace protocol;

namespace session {
namespace {

// A poll reads no more than this, so that endless noise cannot hold up the lease.
const uint8_t BYTES_PER_POLL = 64;
const uint8_t GREETING[] = {VERSION, uint8_t(chip::MCU), chip::PINS};

uint16_t current = NO_SESSION;
// Outlives the session, so that the next one gets another number.
uint16_t latest = NO_SESSION;
uint32_t polledMs, renewedMs;

struct Reply {
  Kind kind;
  uint8_t length;
  uint8_t fields[MAX_I2C];
};

bool isWellFormed(const Request &request) {
  const uint8_t length = request.length, *fields = request.fields;
  switch (request.kind) {
    case Kind::Identify: case Kind::Open: case Kind::Ping: case Kind::Safe: return length == 0;
    case Kind::ClaimDigital: return length == 3 && fields[1] <= 1;
    case Kind::ClaimPwm: case Kind::ClaimServo: return length == 7 && fields[1] <= 1;
    case Kind::ClaimInput: return length == 4 && Bias(fields[1]) <= Bias::PullDown;
    case Kind::Drive: return length == 6;
    case Kind::Peek: case Kind::Analog: return length == 1;
    case Kind::I2c: return length >= 2;
    case Kind::ClaimCounter: return length == 11 && Bias(fields[1]) <= Bias::PullDown && fields[2] <= 1;
    case Kind::Acknowledge: return length == 5;
    default: return false;
  }
}

bool needsSession(Kind kind) { return (kind >= Kind::ClaimDigital && kind <= Kind::Drive) || kind >= Kind::I2c; }

void open() {
  pins::makeSafe();
  pins::forgetInputs();
  pins::silenceCounters();
  // The first number comes from the clock, so that it is unlikely to be one from before a restart.
  if (latest == NO_SESSION) latest = polledMs;
  if (++latest == NO_SESSION) ++latest;
  current = latest;
  renewedMs = polledMs;
}

Refusal claimOutput(Kind kind, const uint8_t *fields) {
  pins::Claim claim = {kind, fields[1] == 1, fields[2], 0, 0};
  if (kind == Kind::ClaimServo) {
    claim.shortestUs = read16(fields + 3);
    claim.longestUs = read16(fields + 5);
  }
  return pins::claimOutput(fields[0], claim, kind == Kind::ClaimPwm ? read32(fields + 3) : 0);
}

Refusal analog(uint8_t channel, Reply &reply) {
  uint16_t value;
  // The voltage of our own output would pass for a sensor's.
  if (pins::level(chip::analogPin(channel)) != pins::NOT_AN_OUTPUT) return Refusal::Busy;
  if (!chip::analog(channel, value)) return Refusal::NoSuchPin;
  const uint16_t full = chip::ANALOG_FULL_SCALE;
  reply = {Kind::AnalogValue, 4, {lowByte(value), highByte(value), lowByte(full), highByte(full)}};
  return Refusal::None;
}

Refusal carryOut(const Request &request, Reply &reply) {
  const uint8_t *fields = request.fields;
  switch (request.kind) {
    case Kind::Identify: case Kind::Open:
      if (request.kind == Kind::Open) open();
      reply = {Kind::Hello, sizeof GREETING, {GREETING[0], GREETING[1], GREETING[2]}};
      return Refusal::None;
    case Kind::Ping:
      reply = {Kind::Inputs, MAX_PINS / 4, {}};
      pins::markInputs(reply.fields);
      return Refusal::None;
    case Kind::Safe:
      pins::makeSafe();
      return Refusal::None;
    case Kind::ClaimDigital: case Kind::ClaimPwm: case Kind::ClaimServo: return claimOutput(request.kind, fields);
    case Kind::ClaimInput: return pins::claimInput(fields[0], Bias(fields[1]), read16(fields + 2));
    case Kind::Drive: return pins::drive(fields[0], fields[1], read32(fields + 2));
    case Kind::Peek:
      if (!chip::exists(fields[0])) return Refusal::NoSuchPin;
      reply = {Kind::Pin, 2, {chip::read(fields[0]), pins::level(fields[0])}};
      return Refusal::None;
    case Kind::Analog: return analog(fields[0], reply);
    case Kind::I2c:
      if (pins::isClaimed(SDA) || pins::isClaimed(SCL)) return Refusal::Busy;
      reply = {Kind::I2cBytes, fields[1], {}};
      return bridge::transfer(fields[0], fields + 2, request.length - 2, reply.fields, fields[1]);
    case Kind::ClaimCounter:
      return pins::claimCounter(fields[0], {Bias(fields[1]), fields[2] == 1, read32(fields + 3)}, read32(fields + 7));
    case Kind::Acknowledge: return pins::acknowledge(fields[0], read32(fields + 1));
    default: return Refusal::Malformed;
  }
}

Refusal admit(const Request &request) {
  if (!isWellFormed(request)) return Refusal::Malformed;
  if (request.session != NO_SESSION && request.session == current) renewedMs = polledMs;
  else if (needsSession(request.kind)) return Refusal::Stale;
  return Refusal::None;
}

void answer(const Request &request) {
  // These kinds are ones that we send, so this is an echo and gets no reply.
  if (request.kind >= Kind::Done) return;
  Reply reply = {Kind::Done, 0, {}};
  Refusal refusal = admit(request);
  if (refusal == Refusal::None) refusal = carryOut(request, reply);
  if (refusal != Refusal::None) reply = {Kind::Refused, 1, {uint8_t(refusal)}};
  send(request.id, current, reply.kind, reply.fields, reply.length);
}

void reportInput(uint8_t pin, bool high) {
  const uint8_t fields[] = {pin, high};
  send(0, current, Kind::Input, fields, sizeof fields);
}

void reportCount(uint8_t pin, uint32_t total, bool tooFast) {
  const uint16_t low = total, high = total >> 16;
  const uint8_t fields[] = {pin, lowByte(low), highByte(low), lowByte(high), highByte(high), tooFast};
  send(0, current, Kind::Count, fields, sizeof fields);
}

}  // namespace

void start() { send(0, NO_SESSION, Kind::Started, GREETING, sizeof GREETING); }

void poll(uint32_t nowMs) {
  const uint32_t elapsedMs = nowMs - polledMs;
  polledMs = nowMs;
  if (current != NO_SESSION && nowMs - renewedMs >= LEASE_MS) {
    pins::makeSafe();
    pins::silenceCounters();
    current = NO_SESSION;
    send(0, NO_SESSION, Kind::Expired);
  }
  pins::advance(elapsedMs, reportInput, reportCount);

  Request request;
  for (uint8_t count = 0; count < BYTES_PER_POLL && Serial.available(); count++) {
    if (decode(Serial.read(), request)) return answer(request);
  }
}

}  // namespace session
