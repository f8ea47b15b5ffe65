use super::line::{IrcLine, addressed_to, unformatted, without_controls};
use crate::base::mutator;

#[test]
fn a_message_cannot_change_who_sent_it_or_end_a_line_of_ours() {
    let samples = [
        "@account=ann;time=2027-01-01T14:00:00.000Z :ann!a@host PRIVMSG #beds :Pinward: \x0304,12pump\x02 on",
        ":irc.example.org 001 Pinward :Welcome",
        "PING :token",
    ];
    mutator::text(1000, &samples, |text| {
        let line = IrcLine::parse(text);
        let _ = (
            line.time(),
            line.argument(1),
            addressed_to("Pinward", line.last()),
        );
        assert!(!(unformatted(text) + &without_controls(text)).contains(char::is_control));

        let relayed = format!("@+note=a :eve!e@host PRIVMSG #beds :{text}");
        let relayed = IrcLine::parse(&relayed);
        assert_eq!(
            [relayed.nick(), relayed.command, relayed.argument(0)],
            ["eve", "PRIVMSG", "#beds"]
        );
        assert_eq!((relayed.tag("account"), relayed.last()), (None, text));
        !line.command.is_empty()
    });
}
