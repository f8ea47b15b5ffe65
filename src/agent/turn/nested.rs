//! A turn inside a turn, with a prompt, a model and tools of its own. It sees no history, and saves nothing.

use super::{Brief, Turn};
use crate::agent::Agent;
use crate::agent::dialogue::Heard;
use crate::language::Understanding;
use crate::policy::is_listed;
use crate::providers::Requester;
use crate::tools::RequestContext;

pub struct Nested<'a> {
    pub system: &'a str,
    pub model: Option<&'a str>,
    /// Of these it gets those that the outer turn may use.
    pub tools: &'a [String],
    pub most_steps: usize,
    pub text: &'a str,
}

impl Agent {
    /// The model's last words, or why there are none. What it does is done with the rights of `context`, and recorded there.
    pub fn run_nested(
        &self,
        nested: Nested,
        context: &mut RequestContext,
    ) -> Result<String, String> {
        let names = self.all_tools().into_iter().map(|tool| tool.spec().name);
        let allowed = names
            .filter(|name| {
                is_listed(nested.tools, name) && self.controls.permits(context, name).is_ok()
            })
            .collect();
        let (outer_tools, cancel) = (context.tools.replace(allowed), context.cancel.clone());
        let brief = Brief {
            system: nested.system.into(),
            model: nested.model.map(String::from),
            most_steps: nested.most_steps,
            is_nested: true,
        };
        let heard = Heard {
            understanding: Understanding::Talk,
            is_answer: false,
        };
        let reader = self.reader();
        let mut turn = Turn::new(
            self,
            &reader,
            nested.text,
            heard,
            brief,
            Requester {
                cancel: &cancel,
                progress: &drop,
            },
            context,
        );
        let closing = turn.converse();
        context.tools = outer_tools;
        closing
    }
}
