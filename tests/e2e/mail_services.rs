//! Mail through the services' APIs, DKIM, and the care taken of each recipient domain.

use mail_parser::MessageParser;
use noroshi_loadtest::simulators::{Fault, Kind};
use serde_json::{Value, json};

use crate::support::{ACCOUNTS, Setup, delivery, events, json_of, serve_dns, until};

on_both_profiles!(
    nothing_a_caller_writes_adds_a_header_or_a_recipient,
    a_signed_mail_verifies_until_it_is_changed,
    a_paced_domain_holds_up_no_other,
    a_domain_that_defers_is_slowed_and_refusals_get_a_cause,
);

fn mail_to(address: &str) -> Value {
    json!({"to": {"email": address}, "body": "x"})
}

async fn nothing_a_caller_writes_adds_a_header_or_a_recipient(setup: Setup) {
    let world = setup
        .with_provider(Kind::SendGrid, "apps = ['a']")
        .with_provider(Kind::Mailchimp, "apps = ['b']")
        .start()
        .await;
    let (title, subject) = ("Hi *|EMAIL|*\r\nBcc: x@example.org", "Hi *|EMAIL|* Bcc: x@example.org");
    let to = json!({"id": "a", "email": "a@example.com", "name": "A <y@example.org>, B"});
    let publish = json!({"to": to, "title": title, "body": "<b>", "channels": ["email"], "email": {"reply_to": "Help, <z@example.org> <help@example.com>"}});
    for api in [world.create_app("a"), world.create_app("b"), world.api.clone()] {
        api.ends(&api.publish(publish.clone()).await, "email", "sent").await;
    }
    let (sendgrid, mailchimp) =
        (json_of(&world.last(Kind::SendGrid)), json_of(&world.last(Kind::Mailchimp))["message"].take());
    assert_eq!(
        sendgrid["personalizations"][0]["to"],
        json!([{"email": "a@example.com", "name": to["name"]}])
    );
    assert_eq!(mailchimp["to"], json!([{"email": "a@example.com", "name": to["name"], "type": "to"}]));
    assert_eq!([&sendgrid["subject"], &mailchimp["subject"]], [subject; 2]);
    assert_eq!(mailchimp["headers"]["Reply-To"], r#""Help, <z@example.org>" <help@example.com>"#);
    assert!(
        sendgrid["content"][1]["value"].as_str().unwrap().contains("&lt;b&gt;")
            && mailchimp["merge"] == false
    );
    let received = world.mail.received().remove(0);
    let mail = MessageParser::new().parse(&received.body).unwrap();
    assert_eq!((mail.subject(), mail.bcc(), mail.to().unwrap().iter().count()), (Some(subject), None, 1));
}

async fn a_signed_mail_verifies_until_it_is_changed(setup: Setup) {
    use mail_auth::hickory_resolver::config::{NameServerConfig, ResolverConfig};
    let world = setup
        .with_relay(&format!("dkim = {{ selector = 's1', key = {:?} }}", ACCOUNTS.rsa_pem))
        .start()
        .await;
    let publish = json!({"to": {"email": "a@example.com"}, "title": "請求書のお知らせ".repeat(9), "body": ".\nline  \n\n"});
    world.api.ends(&world.api.publish(publish).await, "email", "sent").await;
    let dns = serve_dns(&[(
        "s1._domainkey.example.com",
        &format!("v=DKIM1; p={}", ACCOUNTS.rsa_public_key().unwrap()),
    )])
    .await;
    let mut server = NameServerConfig::udp(dns.ip());
    server.connections[0].port = dns.port();
    let receiver = mail_auth::MessageAuthenticator::new(
        ResolverConfig::from_name_servers(vec![server]),
        Default::default(),
    )
    .unwrap();
    let sent = String::from_utf8(world.mail.received().remove(0).body).unwrap();
    for (mail, genuine) in [
        (sent.clone(), true),
        (sent.replace("line", "lime"), false),
        (format!("Cc: x@example.org\r\n{sent}"), false),
    ] {
        let parsed = mail_auth::AuthenticatedMessage::parse(mail.as_bytes()).unwrap();
        assert_eq!(
            *receiver.verify_dkim(&parsed).await[0].result() == mail_auth::DkimResult::Pass,
            genuine,
            "{mail}"
        );
    }
}

async fn a_paced_domain_holds_up_no_other(setup: Setup) {
    let world = setup.with("mail.rates.docomo = 0.01").start().await;
    let slow = world.api.publish_all((0..50).map(|number| mail_to(&format!("u{number}@docomo.ne.jp")))).await;
    world.api.ends(&world.api.publish(mail_to("a@example.com")).await, "email", "sent").await;
    until("the first to docomo", || world.mail.count() == 2).await;
    let code = json!({"to": {"email": "code@docomo.ne.jp"}, "body": "123456", "priority": "high"});
    world.api.ends(&world.api.publish(code).await, "email", "sent").await;
    let waiting = delivery(&world.api.status(&slow[49]).await, "email").clone();
    assert_eq!(
        (&waiting["status"], &waiting["attempts"], world.mail.count()),
        (&json!("queued"), &json!(0), 3)
    );
}

async fn a_domain_that_defers_is_slowed_and_refusals_get_a_cause(setup: Setup) {
    let world = setup
        .with("mail = { rates = { 'busy.example' = 20 }, causes = { mailbox_full = ['no more room'] } }")
        .start()
        .await;
    for (address, code, words, cause) in [
        ("a@example.com", 550, "Sorry, no more room here", "mailbox_full"),
        ("b@example.com", 554, "5.7.1 Listed at zen.spamhaus.org", "blocklisted"),
        ("c@busy.example", 421, "4.7.28 Unusual rate of mail", "throttled"),
    ] {
        world.mail.fail_for(address, Fault::Refuse(code, words.into()));
        let status = world
            .api
            .status_when(&world.api.publish(mail_to(address)).await, |it| {
                events(delivery(it, "email")).len() > 1
            })
            .await;
        assert_eq!(delivery(&status, "email")["timeline"][1]["cause"], cause);
    }
    // At the full rate, these would be over in five seconds.
    let users: Value = (0..100)
        .map(|number| json!({"id": format!("u{number}"), "email": format!("u{number}@busy.example")}))
        .collect();
    let status = world
        .api
        .counts(
            &world.api.publish(json!({"to": users, "body": "x", "channels": ["email"]})).await,
            "sent",
            100,
        )
        .await;
    let time = |it: &Value| {
        it["timeline"][1]["at"].as_str().unwrap().parse::<noroshi_core::time::Moment>().unwrap().0
    };
    let times: Vec<_> = status["deliveries"].as_array().unwrap().iter().map(time).collect();
    assert!(times.iter().max().unwrap() - times.iter().min().unwrap() > 5500);
    let domains = world.api.list("/v1/email/domains?days=2", 1).await;
    let counts: Vec<_> = domains
        .iter()
        .map(|it| json!([it["domain"], it["messages"], it["deferred"], it["bounce_rate"]]))
        .collect();
    assert_eq!(counts, [json!(["busy.example", 100, 1, 0.0]), json!(["example.com", 2, 0, 1.0])]);
}
