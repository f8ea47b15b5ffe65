//! `POST /pair`: trading a pairing code for a token.

use std::sync::Arc;

use super::GatewayState;
use super::caller::on_own_thread;
use super::pairing_code::{BadGuess, GUESSES, LOCKOUT};
use super::request::WebRequest;
use super::response::{Answer, WebResponse};
use crate::base::clock::Moment;
use crate::base::duration::show;
use crate::base::sync::lock;
use crate::events::AlertCause;
use crate::policy::audit;

pub(super) async fn pair(state: &Arc<GatewayState>, request: &WebRequest) -> Answer {
    let fields = request.fields(&["code", "name"])?;
    let guess = request
        .header("x-pairing-code")
        .map_or_else(|| fields.required("code"), |code| Ok(code.into()))?;
    // As a JSON number it has lost its leading zeros.
    let guess = format!("{:0>6}", guess.replace([' ', '-'], ""));
    let name = fields.word("name")?.unwrap_or_default();
    let verdict = lock(&state.keys.pairing).redeem(&guess, Moment::now());
    let (state, remedy) = (
        state.clone(),
        "`pinward gateway pair` on the board makes a new one",
    );
    let code = verdict.map_err(|refusal| match refusal {
        BadGuess::Locked(wait) => {
            let text = format!(
                "too many wrong codes, so pairing is locked for {}; {remedy}",
                show(wait)
            );
            WebResponse::error(429, text).retry_after(wait)
        }
        BadGuess::Wrong { alarming } => {
            audit::record(audit::Kind::Refusal, super::NAME, "a wrong pairing code");
            if alarming {
                let text = format!(
                    "Pairing with the gateway is locked for {}, after {GUESSES} wrong codes.",
                    show(LOCKOUT)
                );
                state.services.bus.alert(AlertCause::Pairing, text);
            }
            WebResponse::error(
                403,
                format!("that code is wrong, used or expired; {remedy}"),
            )
        }
    })?;
    on_own_thread(Box::new(move || {
        let issued = state
            .keys
            .issue(&name, code.role.unwrap_or(state.settings.role));
        let (token, secret) = issued.map_err(|problem| {
            lock(&state.keys.pairing).put_back(code);
            WebResponse::error(422, problem)
        })?;
        let text = format!(
            "A client has paired with the gateway, and has the token {}.",
            token.id
        );
        token.sender(None).audit(audit::Kind::Change, &text);
        state.services.bus.notice(text);
        let mut json = token.to_json();
        json["token"] = secret.into();
        Ok(WebResponse::json(200, &json))
    }))
    .await
}
