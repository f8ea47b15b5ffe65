//! Plans.

use crate::support::*;

#[test]
fn a_plan_is_kept_for_its_conversation_and_a_bad_update_leaves_it_alone() {
    let model = Model::new([
        call(
            "plan_create",
            json!({"title": "Spring", "steps": ["sow", "water"]}),
        ),
        call(
            "plan_update",
            json!({"step": 1, "status": "done", "note": "basil", "add": ["harvest"]}),
        ),
        call(
            "plan_update",
            json!({"step": 9, "status": "done", "add": ["lost"]}),
        ),
        say("Planned."),
    ]);
    let home = Home::new(&format!("[plans]\n{}", model.section("custom")));
    home.write("plans.json", "[torn");
    home.ask("think ahead");
    model.requests()[3].last().has("must be a number from 1 to");
    assert!(home.file("plans.damaged").exists());
    let view = |conversation| {
        model.then([call("plan_view", "{}"), say("There.")]);
        home.ask_in(conversation, "where were we");
        model.requests()[1].last().text()
    };
    assert_eq!(
        view("default"),
        "Plan: Spring\n1. [done] sow (basil)\n2. [pending] water\n3. [pending] harvest"
    );
    assert_eq!(view("other"), "There is no plan.");
}
