//! Mail over SMTP: what is sent, and what happens when the relay misbehaves.

use mail_parser::MessageParser;
use noroshi_loadtest::simulators::Fault;
use serde_json::{Value, json};

use crate::support::{Certificates, QUICK_RETRIES, Setup, World, delivery, events, until};

on_both_profiles!(
    a_mail_survives_an_independent_parser_and_a_lost_reply,
    starttls_and_a_login_are_used,
    implicit_tls_is_used,
    a_relay_with_an_unknown_certificate_gets_nothing,
    refusals_are_retried_or_final_by_their_code,
    a_relay_that_never_greets_is_given_up_on_and_tried_again,
    a_relay_that_hangs_up_every_hundred_messages_gets_each_once,
    a_change_of_mind_stops_queued_and_half_started_mail,
    bulk_mail_holds_up_neither_urgent_mail_nor_desktops_nor_other_apps,
    a_cancel_stops_a_large_scheduled_send,
    a_provider_serves_only_its_own_apps,
);

fn mail_to(address: &str) -> Value {
    json!({"to": {"email": address}, "body": "x"})
}

pub(crate) fn crowd(count: usize) -> Value {
    (0..count)
        .map(|number| json!({"id": format!("u{number}"), "email": format!("u{number}@example.com")}))
        .collect()
}

async fn first_failure(world: &World, id: &str) -> String {
    let status =
        world.api.status_when(id, |status| events(delivery(status, "email")).contains(&"deferred")).await;
    delivery(&status, "email")["timeline"][1]["detail"].as_str().unwrap().into()
}

async fn a_mail_survives_an_independent_parser_and_a_lost_reply(setup: Setup) {
    let world = setup.with(QUICK_RETRIES).with_relay("data_timeout = '3s'").start().await;
    world.mail.fail_once(Fault::Swallow);
    let subject = "請求書 発行 のお知らせ".repeat(8);
    let body = format!("stock <min> & falling\n.\n{}", "long ".repeat(500));
    let to = json!({"id": "a", "email": "a@example.com", "name": "Doe, \"J\" <x@example.org>"});
    let email = json!({"reply_to": "サポート <help@example.com>"});
    let id = world.api.publish(json!({"to": to, "title": subject, "body": body, "url": "https://example.com/?a=1&b=2", "email": email})).await;
    assert_eq!(events(&world.api.ends(&id, "email", "sent").await), ["queued", "outcome_unknown", "sent"]);

    let received = world.mail.received();
    let [first, second] = [0, 1].map(|index| MessageParser::new().parse(&received[index].body).unwrap());
    assert!(
        first.message_id() == second.message_id() && first.message_id().unwrap().ends_with("@example.com")
    );
    assert_eq!(second.subject(), Some(&*subject));
    assert_eq!(
        second.to().unwrap().iter().map(|to| (to.name(), to.address())).collect::<Vec<_>>(),
        [(to["name"].as_str(), Some("a@example.com"))]
    );
    assert_eq!(second.reply_to().unwrap().first().unwrap().name(), Some("サポート"));
    assert_eq!(
        second.body_text(0).unwrap().replace("\r\n", "\n"),
        format!("{body}\n\nhttps://example.com/?a=1&b=2")
    );
    assert!(second.body_html(0).unwrap().contains("stock &lt;min&gt; &amp; falling<br>"));
}

async fn secure_relay(mut setup: Setup, implicit: bool, password: &str, trusted: bool) -> World {
    let certificates = Certificates::new(setup.dir());
    (setup.relay.tls, setup.relay.implicit_tls) = (Some(certificates.acceptor), implicit);
    setup.relay.login = Some(("me".into(), "hunter2".into()));
    let file = setup.dir().join("password");
    std::fs::write(&file, format!("{password}\n")).unwrap();
    let trust = if trusted { format!("ca_file = {:?}", certificates.ca) } else { "tls = 'starttls'".into() };
    setup.with_relay(&format!("username = 'me'\npassword = {{ file = {file:?} }}\n{trust}")).start().await
}

async fn starttls_and_a_login_are_used(setup: Setup) {
    let world = secure_relay(setup, false, "hunter2", true).await;
    world.api.ends(&world.api.publish(mail_to("a@example.com")).await, "email", "sent").await;
}

async fn implicit_tls_is_used(setup: Setup) {
    let mut world = secure_relay(setup, true, "mistyped", true).await;
    let id = world.api.publish(mail_to("a@example.com")).await;
    assert_eq!(first_failure(&world, &id).await, "535 5.7.8 bad credentials");
    // The mail waits for the operator to fix the password.
    std::fs::write(world.setup.dir().join("password"), "hunter2").unwrap();
    world.crash("dispatcher").await;
    world.api.ends(&id, "email", "sent").await;
    assert!(!world.node("dispatcher").process.output().contains("mistyped"));
}

async fn a_relay_with_an_unknown_certificate_gets_nothing(setup: Setup) {
    let world = secure_relay(setup, false, "hunter2", false).await;
    let id = world.api.publish(mail_to("a@example.com")).await;
    assert!(first_failure(&world, &id).await.contains("certificate"));
    assert_eq!(world.mail.count(), 0);
}

async fn refusals_are_retried_or_final_by_their_code(setup: Setup) {
    let world = setup.with(QUICK_RETRIES).start().await;
    let refuse = |code, text: &str| Fault::Refuse(code, text.into());
    world.mail.fail_once(refuse(451, "4.3.0 not now"));
    world.mail.fail_for("gone@example.com", refuse(550, "5.1.1 no such user"));
    world.mail.fail_for("spam@example.com", refuse(550, "no thanks"));
    world.mail.fail_for("busy@example.com", refuse(451, "4.3.0 not now"));
    for (address, ending, attempts) in [
        ("flaky@example.com", "sent", 2),
        ("gone@example.com", "failed dead_address", 1),
        ("spam@example.com", "failed rejected", 1),
        ("busy@example.com", "failed attempts_exhausted", 4),
    ] {
        assert_eq!(
            world.api.ends(&world.api.publish(mail_to(address)).await, "email", ending).await["attempts"],
            attempts
        );
    }
    assert_eq!(world.mailed(), ["flaky@example.com"]);
}

async fn a_relay_that_never_greets_is_given_up_on_and_tried_again(setup: Setup) {
    let world = setup.with_relay("timeout = '2s'").start().await;
    world.mail.stall(true);
    let id = world.api.publish(mail_to("a@example.com")).await;
    assert_eq!(first_failure(&world, &id).await, "the server did not answer in time");
    world.mail.stall(false);
    world.api.ends(&id, "email", "sent").await;
    assert_eq!(world.mail.count(), 1);
}

async fn a_relay_that_hangs_up_every_hundred_messages_gets_each_once(mut setup: Setup) {
    setup.relay.per_connection = Some(100);
    let world = setup.with_relay("concurrency = 2").start().await;
    let id = world.api.publish(json!({"to": crowd(500), "body": "x", "channels": ["email"]})).await;
    for stall_at in [150, 300] {
        until("mail", || world.mail.count() >= stall_at).await;
        world.mail.stall(true);
        until("the stall", || world.mail.waiting() > 0 || world.mail.count() == 500).await;
        world.mail.stall(false);
    }
    world.api.status_when(&id, |status| status["counts"]["sent"] == 500).await;
    let deliveries = world.api.list(&format!("/v1/notifications/{id}/deliveries"), 1000).await;
    assert!(deliveries.iter().all(|it| it["attempts"] == 1), "a closed connection cost an attempt");
    assert_eq!(world.mail.count(), 500);
}

async fn a_change_of_mind_stops_queued_and_half_started_mail(setup: Setup) {
    let world = setup.with_relay("concurrency = 3").start().await;
    let mut desktop = world.device("acked").await.websocket().await;
    world.mail.stall(true);
    let mut ids = Vec::new();
    for user in ["connecting", "canceled", "waiting", "moved", "deleted", "expired", "acked"] {
        world.api.add_user(user).await;
        let ttl = if user == "expired" { "1s" } else { "1h" };
        ids.push(world.api.publish(json!({"to": user, "body": "x", "ttl": ttl, "fallback": [{"channel": "email", "after": "0s"}]})).await);
    }
    until("the first two to be connecting", || world.mail.waiting() == 2).await;
    world.api.set_email("connecting", false).await;
    world.api.cancel(&ids[1]).await;
    world.api.set_email("waiting", false).await;
    world.api.send("PATCH", "/v1/users/moved", json!({"email": "new@example.com"})).await.expect(200);
    world.api.delete("/v1/users/deleted").await.expect(204);
    desktop.ack(&[&ids[6]]).await;
    world.api.ends(&ids[6], "desktop", "delivered").await;
    world.api.ends(&ids[5], "desktop", "expired ttl_elapsed").await;
    world.mail.stall(false);

    let opted_out = "skipped opted_out";
    let endings = [
        opted_out,
        "canceled canceled",
        opted_out,
        "sent",
        "skipped user_deleted",
        "expired ttl_elapsed",
        "skipped confirmed_elsewhere",
    ];
    for (id, ending) in ids.iter().zip(endings) {
        world.api.ends(id, "email", ending).await;
    }
    assert_eq!(world.mailed(), ["new@example.com"]);
}

async fn bulk_mail_holds_up_neither_urgent_mail_nor_desktops_nor_other_apps(setup: Setup) {
    let world = setup.start().await;
    // At this pace, anything behind the bulk mail would wait far longer than a test does.
    world.mail.set_latency(std::time::Duration::from_secs(1));
    let mut desktop = world.device("alice").await.websocket().await;
    let bulk = world
        .api
        .publish(json!({"to": crowd(5000), "body": "x", "channels": ["email"], "priority": "low"}))
        .await;
    until("the bulk mail to flow", || world.mail.count() > 0).await;

    let other = world.create_app("other");
    let modest =
        other.publish(json!({"to": {"email": "b@example.com"}, "body": "x", "priority": "low"})).await;
    let code = world
        .api
        .publish(
            json!({"to": "alice", "body": "123456", "priority": "high", "channels": ["desktop", "email"]}),
        )
        .await;
    assert_eq!(desktop.notification().await.id, code);
    world.api.ends(&code, "email", "sent").await;
    other.ends(&modest, "email", "sent").await;
    assert!(world.api.status(&bulk).await["counts"]["queued"].as_u64() > Some(4000));
}

async fn a_cancel_stops_a_large_scheduled_send(setup: Setup) {
    let world = setup.start().await;
    world.mail.stall(true);
    let soon = world
        .api
        .publish(json!({"to": {"id": "clock"}, "body": "x", "ttl": "1s", "channels": ["desktop"]}))
        .await;
    let send_at = world.api.status(&soon).await["expires_at"].take();
    let id = world
        .api
        .publish(json!({"to": crowd(10_000), "body": "x", "channels": ["email"], "send_at": send_at}))
        .await;
    until("the send to be under way", || world.mail.waiting() > 0).await;
    world.api.cancel(&id).await;
    // Calls that were cleared in the last second may still start.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    world.mail.stall(false);
    world.api.status_when(&id, |status| status["counts"]["canceled"] == 10_000).await;
    assert_eq!(world.mail.count(), 0);
}

async fn a_provider_serves_only_its_own_apps(setup: Setup) {
    let world = setup.with_relay("apps = ['billing']").start().await;
    world.api.ends(&world.api.publish(mail_to("a@example.com")).await, "email", "skipped no_provider").await;
    let billing = world.create_app("billing");
    billing.ends(&billing.publish(mail_to("b@example.com")).await, "email", "sent").await;
}
