//! From an HTTP request to a command of the table.

use serde_json::Value as Json;

use crate::base::message::Arguments;
use crate::base::text::{json_text, quoted};
use crate::channels::gateway::caller::Caller;
use crate::channels::gateway::request::{WebRequest, missing_field};
use crate::channels::gateway::response::WebResponse;
use crate::commands::{ArgumentProblem, BadArgument, Command, Spec, ValueType, rows};
use crate::policy::Sender;

/// Who gives the command. One token can have several conversations, and a request belongs to the one that raised it. So
/// an answer to a request from any of them is given as that conversation.
pub fn sender(caller: &Caller, spec: &Spec, id: &str) -> Sender {
    if std::ptr::eq(spec, &rows::Answer) {
        let mut waiting = caller.state.services.approvals.waiting().into_iter();
        if let Some(own) =
            waiting.find(|pending| pending.id == id && caller.token.is_behind(&pending.asker))
        {
            return own.asker;
        }
    }
    caller.sender(None)
}

/// `id` is what stood for `{id}` in the path, which is the command's first argument. The others come from the query of a
/// GET, and from the body of anything else.
pub fn command(
    request: &WebRequest,
    spec: &'static Spec,
    id: &str,
) -> Result<Command, WebResponse> {
    let offered = spec.arguments.iter().filter(|argument| argument.is_in_http);
    let names: Vec<&str> = offered.clone().map(|argument| argument.name).collect();
    let mut given = Arguments::new();
    if request.method == "GET" {
        given.extend(
            names
                .iter()
                .filter_map(|name| Some(((*name).into(), request.query(name)?.into()))),
        );
    } else if !names.is_empty() {
        let fields = request.fields(&names)?;
        for argument in offered {
            let is_blank = |value: &&Json| {
                argument.value_type == ValueType::Text && json_text(value).trim().is_empty()
            };
            let value = fields.get(argument.name).filter(|value| !is_blank(value));
            given.extend(value.map(|value| (argument.name.into(), value.clone())));
        }
    }
    let in_path = spec
        .arguments
        .first()
        .filter(|_| !id.is_empty())
        .map(|argument| argument.name);
    given.extend(in_path.map(|name| (name.into(), id.into())));
    let command = Command::from_arguments(spec, &given).map_err(|bad| explain(bad, in_path))?;
    Ok(match command {
        // Pages ask for the list often, and that must not keep the buses busy.
        Command::GetAll { .. } => Command::GetAll { cached: true },
        Command::ListNotes { .. } => {
            match request.query("q").filter(|words| !words.trim().is_empty()) {
                Some(query) => {
                    let limit = number_in_query(request, "limit")?;
                    Command::RecallNotes {
                        query,
                        category: None,
                        scope: None,
                        archived: false,
                        limit,
                    }
                }
                None => command,
            }
        }
        command => command,
    })
}

pub fn number_in_query<T: std::str::FromStr>(
    request: &WebRequest,
    name: &str,
) -> Result<Option<T>, WebResponse> {
    request
        .query(name)
        .map(|text| text.parse().map_err(|_| not_a_number(name)))
        .transpose()
}

fn not_a_number(name: &str) -> WebResponse {
    WebResponse::error(400, format!("\"{name}\" must be a whole number"))
}

fn explain(BadArgument { name, problem }: BadArgument, in_path: Option<&str>) -> WebResponse {
    let text = match problem {
        ArgumentProblem::NotANumber(id) if in_path == Some(name) => {
            return WebResponse::error(
                404,
                format!("{} is not an id; give its number", quoted(&id)),
            );
        }
        ArgumentProblem::NotANumber(_) => return not_a_number(name),
        ArgumentProblem::Missing => return missing_field(name),
        ArgumentProblem::NotText => format!("\"{name}\" must be text"),
        ArgumentProblem::NotAFlag => format!("\"{name}\" must be true or false, without quotes"),
        ArgumentProblem::NotATime(reason) => format!("\"{name}\": {reason}"),
    };
    WebResponse::error(400, text)
}
