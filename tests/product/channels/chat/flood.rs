//! The queues are shared by all services, so one stands for all.

use super::Location::Direct;
use super::Person::Member;
use super::telegram::Telegram;
use super::{Chat, Service, UserMessage, section};
use crate::reliability::floods::{a_timer_and_the_stop_come_first, begin_flood, with_slow_valves};

#[test]
fn a_flood_gets_busy_and_delays_neither_a_timer_nor_the_stop() {
    let service = Telegram::start();
    let home = with_slow_valves(&section(&service));
    let chat = Chat::on(service, home);
    for valve in begin_flood(&chat.home) {
        chat.service
            .say(UserMessage::direct(Member, &format!("{valve} on")));
    }
    chat.expect(Direct(Member), "busy with your earlier messages");
    chat.home.await_value("valve0", "on");
    a_timer_and_the_stop_come_first(&chat.home, || {
        chat.service.say(UserMessage::direct(Member, "/estop"))
    });
}
