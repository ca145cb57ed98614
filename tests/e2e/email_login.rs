//! Signing in with an emailed code.

use mail_parser::MessageParser;
use serde_json::{Value, json};

use crate::support::{Reply, Setup, World, eventually, until};

on_both_profiles!(
    it_is_off_until_the_app_turns_it_on,
    a_code_signs_in_once_whatever_the_opt_outs_and_the_letter_case,
    strangers_and_shared_addresses_get_the_same_answers_and_no_mail,
    a_code_dies_with_its_tries_its_time_or_its_address,
    guesses_are_bounded_across_nodes_and_the_counters_are_swept,
    an_app_takes_only_so_many_new_addresses_a_minute,
);

const ALICE: &str = "alice@example.com";

async fn start(setup: Setup) -> World {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    world.api.send("PATCH", "/v1/app", json!({"email_login": true})).await.expect(200);
    world
}

async fn post(world: &World, path: &str, body: Value) -> Reply {
    Reply::to(world.api.anonymous("POST", path).json(&body)).await
}

async fn ask(world: &World, email: &str) -> Reply {
    post(world, "/v1/login/email", json!({"app": "test", "email": email})).await
}

async fn verify(world: &World, email: &str, code: &str) -> Reply {
    post(
        world,
        "/v1/login/email/verify",
        json!({"app": "test", "email": email, "code": code, "name": "laptop"}),
    )
    .await
}

/// Asks for a code, and reads it from the mail.
async fn code_for(world: &World, email: &str) -> String {
    let earlier = world.mail.received().len();
    ask(world, email).await.expect(202);
    until("the mail", || world.mail.received().len() > earlier).await;
    let received = world.mail.received();
    let mail = MessageParser::new().parse(&received[earlier].body).unwrap();
    assert_eq!(mail.subject(), Some("Your sign-in code for test"));
    mail.body_text(0)
        .unwrap()
        .split_whitespace()
        .find(|word| word.len() == 8 && word.parse::<u32>().is_ok())
        .unwrap()
        .into()
}

fn other_than(code: &str) -> &'static str {
    if code == "00000000" { "11111111" } else { "00000000" }
}

async fn pass_minutes(world: &World, minutes: i64) {
    let millis = minutes * 60_000;
    let sql = format!("UPDATE email_logins SET issued_at = issued_at - {millis}, since = since - {millis}");
    world.setup.sql(&sql, &sql).await;
}

async fn it_is_off_until_the_app_turns_it_on(setup: Setup) {
    let world = setup.start().await;
    world.api.add_user("alice").await;
    assert_eq!(world.api.get("/v1/app").await.expect(200)["email_login"], false);
    let off = ask(&world, ALICE).await.expect_problem(403, "forbidden");
    assert_eq!(
        post(&world, "/v1/login/email", json!({"app": "other", "email": ALICE})).await.expect(403),
        off
    );

    let reader =
        world.api.with_key(&world.api.send("POST", "/v1/keys", json!({"scope": "read"})).await.expect(201));
    reader.send("PATCH", "/v1/app", json!({"email_login": true})).await.expect(403);
    world.api.send("PATCH", "/v1/app", json!({"email_login": true})).await.expect(200);
    assert_eq!(world.api.send("PATCH", "/v1/app", json!({})).await.expect(200)["email_login"], true);
    assert_eq!(ask(&world, "alice").await.expect_problem(422, "invalid_field")["field"], "email");
    assert_eq!(verify(&world, ALICE, "123").await.expect_problem(422, "invalid_field")["field"], "code");

    let code = code_for(&world, ALICE).await;
    world.create_app("other").send("PATCH", "/v1/app", json!({"email_login": true})).await.expect(200);
    post(&world, "/v1/login/email/verify", json!({"app": "other", "email": ALICE, "code": code}))
        .await
        .expect(401);
    world.api.send("PATCH", "/v1/app", json!({"email_login": false})).await.expect(200);
    verify(&world, ALICE, &code).await.expect_problem(403, "forbidden");
}

async fn a_code_signs_in_once_whatever_the_opt_outs_and_the_letter_case(setup: Setup) {
    let world = start(setup).await;
    world.api.send("PUT", "/v1/users/bob", json!({"email": "Bob.B@example.com"})).await.expect(200);
    world.api.set_email("bob", false).await;
    let code = code_for(&world, "bob.b@EXAMPLE.com").await;
    assert_eq!(world.mailed(), ["Bob.B@example.com"]);

    let received = world.mail.received();
    let mail = MessageParser::new().parse(&received[0].body).unwrap();
    let status = world.api.status(mail.message_id().unwrap().split('.').next().unwrap()).await;
    assert_eq!(
        (&status["sensitive"], &status["priority"], &status["body"]),
        (&json!(true), &json!("high"), &Value::Null)
    );

    verify(&world, ALICE, &code).await.expect_problem(401, "unauthorized");
    let grouped = format!("{} {}", &code[..4], &code[4..]);
    let (first, second) = tokio::join!(
        verify(&world, "BOB.B@example.com", &grouped),
        verify(&world, "bob.b@example.com", &code)
    );
    let (won, lost) = if first.status == 200 { (first, second) } else { (second, first) };
    lost.expect(401);
    let device = world.device_with(won.expect(200));
    assert_eq!(device.credentials.user, "bob");
    let mut desktop = device.quic().await;
    let id = world.api.publish(json!({"to": "bob", "body": "welcome"})).await;
    assert_eq!(desktop.notification().await.id, id);
    let devices = world.api.list("/v1/users/bob/devices", 10).await;
    assert_eq!(
        (devices.len(), &devices[0]["name"], &devices[0]["platform"]),
        (1, &json!("laptop"), &json!("desktop"))
    );
    assert!(world.nodes.iter().all(|node| !node.process.output().contains(&code)));
}

async fn strangers_and_shared_addresses_get_the_same_answers_and_no_mail(setup: Setup) {
    let world = start(setup).await;
    for (user, email) in [("one", "team@example.com"), ("two", "Team@example.com")] {
        world.api.send("PUT", &format!("/v1/users/{user}"), json!({ "email": email })).await.expect(200);
    }
    let mut stories = Vec::new();
    for email in ["nobody@example.com", "team@example.com", ALICE] {
        let mut story = Vec::new();
        for _ in 0..3 {
            story.push(ask(&world, email).await.expect(202));
            story.push(verify(&world, email, "00000000").await.expect_problem(401, "unauthorized"));
        }
        story.push(ask(&world, email).await.expect_problem(429, "too_many_attempts"));
        stories.push(story);
    }
    assert!(stories.iter().all(|story| *story == stories[0]), "{stories:?}");
    until("the mails", || world.mailed().len() >= 3).await;
    assert_eq!(world.mailed(), [ALICE; 3]);
    assert_eq!(world.setup.count("notifications").await, 3);
}

async fn a_code_dies_with_its_tries_its_time_or_its_address(setup: Setup) {
    let world = start(setup).await;
    let code = code_for(&world, ALICE).await;
    for _ in 0..5 {
        verify(&world, ALICE, other_than(&code)).await.expect(401);
    }
    verify(&world, ALICE, &code).await.expect(401);

    let code = code_for(&world, ALICE).await;
    pass_minutes(&world, 10).await;
    verify(&world, ALICE, &code).await.expect(401);

    let code = code_for(&world, ALICE).await;
    world.api.send("PUT", "/v1/users/alice", json!({})).await.expect(200);
    world.api.send("PUT", "/v1/users/heir", json!({ "email": ALICE })).await.expect(200);
    verify(&world, ALICE, &code).await.expect(401);

    pass_minutes(&world, 1).await;
    assert_eq!(verify(&world, ALICE, &code_for(&world, ALICE).await).await.expect(200)["user"], "heir");
}

async fn guesses_are_bounded_across_nodes_and_the_counters_are_swept(setup: Setup) {
    let mut world = start(setup).await;
    let apis = [world.api.clone(), world.another("api").await];
    let code = code_for(&world, ALICE).await;
    let wrong = json!({"app": "test", "email": ALICE, "code": other_than(&code)});
    let guesses = apis
        .iter()
        .cycle()
        .take(30)
        .map(|api| Reply::to(api.anonymous("POST", "/v1/login/email/verify").json(&wrong)));
    let replies = futures_util::future::join_all(guesses).await;
    assert_eq!(
        [401, 429].map(|status| replies.iter().filter(|reply| reply.status == status).count()),
        [20, 10]
    );
    pass_minutes(&world, 23 * 60).await;
    ask(&world, ALICE).await.expect_problem(429, "too_many_attempts");

    pass_minutes(&world, 61).await;
    eventually("the sweep", async || (world.setup.count("email_logins").await == 0).then_some(())).await;
    verify(&world, ALICE, &code_for(&world, ALICE).await).await.expect(200);
}

async fn an_app_takes_only_so_many_new_addresses_a_minute(setup: Setup) {
    let world = start(setup).await;
    // A minute that is still to come cannot end during the test.
    let one_left = "UPDATE apps SET login_minute = 999999999, login_addresses = 299";
    world.setup.sql(one_left, one_left).await;
    ask(&world, "first@example.com").await.expect(202);
    for email in ["second@example.com", ALICE] {
        ask(&world, email).await.expect_problem(429, "too_many_attempts");
    }
    ask(&world, "first@example.com").await.expect(202);
    assert_eq!(world.setup.count("email_logins").await, 1);
}
