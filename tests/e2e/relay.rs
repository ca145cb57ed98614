//! The SMTP relay.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mail_parser::MessageParser;
use noroshi_loadtest::simulators::{Fault, Kind};
use serde_json::json;

use crate::support::{Setup, Submitter, World, eventually, free_port, json_of, run, until};

on_both_profiles!(
    swaks_sends_an_attachment_over_tls,
    a_mail_goes_out_as_it_came_through_a_crash_and_once,
    strangers_and_bad_mail_are_refused_and_the_session_goes_on,
    mail_services_and_the_sandbox_get_its_parts,
    large_mails_wait_without_holding_up_small_ones,
);

/// 名前 in Shift_JIS.
const SHEET: &[u8] = b"\x96\xbc\x91\x4f\r\n";
const MAIL: &str = "From: Billing <billing@example.com>\r\nTo: a@example.com\r\nBcc: b@example.com\r\nSubject: Your invoice\r\n\
    Message-ID: <1@example.com>\r\nIn-Reply-To: <0@example.com>\r\nContent-Type: multipart/mixed; boundary=x\r\n\r\n\
    --x\r\nContent-Type: text/html; charset=utf-8\r\n\r\n<img src=\"cid:logo\">Reset code 狼煙\r\n.hidden\r\n\
    --x\r\nContent-Type: image/png\r\nContent-ID: <logo>\r\nContent-Transfer-Encoding: base64\r\n\r\niVBORw==\r\n\
    --x\r\nContent-Type: text/csv; charset=shift_jis\r\nContent-Disposition: attachment; filename=names.csv\r\n\
    Content-Transfer-Encoding: base64\r\n\r\nlryRTw0K\r\n--x--\r\n";

fn stuffed() -> Vec<u8> {
    MAIL.replace("\n.", "\n..").into()
}

async fn start(setup: Setup, more: &str) -> (World, u16) {
    let port = free_port();
    (setup.with(&format!("smtp = {{ listen = '127.0.0.1:{port}' {more} }}")).start().await, port)
}

async fn swaks_sends_an_attachment_over_tls(setup: Setup) {
    let (tls_port, file) = (free_port(), setup.dir().join("report.bin"));
    let bytes: Vec<u8> = (0..1_000_000_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    std::fs::write(&file, &bytes).unwrap();
    let (world, port) = start(setup.with_https(), &format!(", listen_tls = '127.0.0.1:{tls_port}'")).await;
    for (port, tls, mechanism) in [(port, "--tls", "LOGIN"), (tls_port, "--tls-on-connect", "PLAIN")] {
        let (server, attach) = (format!("127.0.0.1:{port}"), format!("@{}", file.display()));
        let options = [
            "--server",
            &server,
            tls,
            "--tls-verify",
            "--tls-ca-path",
            world.setup.ca_file(),
            "--auth",
            mechanism,
            "--auth-user",
            &world.api.key,
            "--auth-password",
            &world.api.secret,
            "--helo",
            "test",
            "--from",
            "app@example.com",
            "--to",
            "a@example.com",
            "--attach",
            &attach,
            "--suppress-data",
        ];
        let (sent, output) = run("swaks", &options).await;
        assert!(sent, "{output}");
    }
    until("both mails", || world.mail.count() == 2).await;
    for mail in world.mail.received() {
        assert!(MessageParser::new().parse(&mail.body).unwrap().attachment(0).unwrap().contents() == bytes);
    }
}

async fn a_mail_goes_out_as_it_came_through_a_crash_and_once(setup: Setup) {
    let settings =
        "retry = { first_delay = '200ms', max_delay = '1s', attempts = 99 }\nretention.jobs = '1s'";
    let (mut world, port) = start(setup.with(settings).with_relay("pace = false"), "").await;
    world.api.send("PUT", "/v1/suppressions/c@example.com", json!({})).await.expect(200);
    world.mail.fail_for("a@example.com", Fault::Refuse(451, String::new()));
    let id =
        Submitter::signed_in(port, &world.api).await.submits(&["a", "b", "c", "a"], &stuffed(), "250").await;
    world.api.status_when(&id, |it| it["deliveries"][0]["attempts"].as_u64() > Some(2)).await;
    world.crash("api").await;
    // As a client does that missed the answer.
    assert_eq!(
        Submitter::signed_in(port, &world.api).await.submits(&["a", "b", "c"], &stuffed(), "250").await,
        id
    );
    world.mail.forgive();
    world.api.ends(&id, "email", "sent").await;
    assert_eq!(world.mailed(), ["a@example.com", "b@example.com"]);
    for mail in world.mail.received() {
        let text = String::from_utf8(mail.body).unwrap();
        assert!(
            text.starts_with("Received: ") && text.ends_with(&MAIL.replace("Bcc: b@example.com\r\n", "")),
            "{text}"
        );
    }
    let log = world.api.list("/v1/deliveries?status=skipped", 10).await;
    assert_eq!(
        (log.len(), &log[0]["address"], &log[0]["summary"]),
        (1, &json!("c@example.com"), &json!("Your invoice"))
    );
    assert!(!world.api.status(&id).await.to_string().contains("Reset code"));

    assert_eq!(world.setup.count("mails").await, 1);
    world.setup.sql("UPDATE mails SET expires_at = 0", "UPDATE mails SET expires_at = 0").await;
    eventually("the mail to be removed", async || (world.setup.count("mails").await == 0).then_some(()))
        .await;
}

async fn strangers_and_bad_mail_are_refused_and_the_session_goes_on(setup: Setup) {
    let (mut world, port) = start(setup, ", max_size = 100000").await;
    let key = async |scope| world.api.send("POST", "/v1/keys", json!({"scope": scope})).await.expect(201);
    let (reader, publisher) =
        (world.api.with_key(&key("read").await), world.api.with_key(&key("publish").await));
    let mut client = Submitter::connect(port).await;
    for (line, code) in [
        ("MAIL FROM:<app@example.com>", "530"),
        ("RCPT TO:<a@example.com>", "503"),
        ("DATA", "503"),
        ("GET / HTTP/1.1", "500"),
        ("STARTTLS", "502"),
        ("AUTH PLAIN YQ==", "501"),
    ] {
        client.says(line, code).await;
    }
    client.signs_in(&publisher.key, "wrong", "535").await;
    client.signs_in(&reader.key, &reader.secret, "535").await;
    client.signs_in(&publisher.key, &publisher.secret, "235").await;
    for (line, code) in [
        ("MAIL FROM:<app@example.com> SIZE=100001", "552"),
        ("MAIL FROM:<root@host>", "553"),
        ("MAIL FROM:<>", "250"),
        ("RCPT TO:<a@nowhere>", "553"),
        ("DATA", "503"),
        ("RSET", "250"),
    ] {
        client.says(line, code).await;
    }
    client.submits(&["a"], b"just text\r\n", "554 5.6.0 the mail: has no header on line 1").await;
    client
        .submits(&["a"], format!("Subject: large\r\n\r\n{}\r\n", "x".repeat(300_000)).as_bytes(), "552")
        .await;
    let smuggling = b"Subject: one\r\n\r\ntext\n.\nMAIL FROM:<x@example.com>\nRCPT TO:<x@example.com>\nDATA\nSubject: two\r\n";
    world.api.ends(&client.submits(&["a"], smuggling, "250").await, "email", "sent").await;
    assert!(world.letters("a", 1).await[0].text.ends_with("DATA\nSubject: two\n") && world.mail.count() == 1);

    world.api.delete(&format!("/v1/keys/{}", publisher.key)).await.expect(204);
    client.says("MAIL FROM:<app@example.com>", "530").await;
    assert!(world.node("api").process.terminate().await.success());
    client.hears("421").await;

    std::fs::write(world.setup.config_file(), "smtp.listen = '0.0.0.0:0'").unwrap();
    let output =
        world.setup.noroshi(&["serve"]).arg("--config").arg(world.setup.config_file()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("smtp.listen: would take keys"), "{output:?}");
}

async fn mail_services_and_the_sandbox_get_its_parts(setup: Setup) {
    let setup =
        setup.with_provider(Kind::SendGrid, "apps = ['a']").with_provider(Kind::Mailchimp, "apps = ['b']");
    let (world, port) = start(setup, "").await;
    let sandbox =
        world.api.with_key(&world.api.send("POST", "/v1/app/sandboxes/s", json!(null)).await.expect(201));
    world.api.send("PUT", "/v1/categories/news", json!({"unsubscribe": true})).await.expect(200);
    let news = world.api.with_key(
        &world.api.send("POST", "/v1/keys", json!({"scope": "admin", "category": "news"})).await.expect(201),
    );
    for (api, status) in [
        (world.create_app("a"), "sent"),
        (world.create_app("b"), "sent"),
        (sandbox.clone(), "captured"),
        (news, "sent"),
    ] {
        api.ends(
            &Submitter::signed_in(port, &api).await.submits(&["b"], &stuffed(), "250").await,
            "email",
            status,
        )
        .await;
    }
    let (sheet, html) = (BASE64_STANDARD.encode(SHEET), "<img src=\"cid:logo\">Reset code 狼煙\r\n.hidden");
    let sendgrid = json_of(&world.last(Kind::SendGrid));
    assert_eq!(
        sendgrid["attachments"],
        json!([
            {"filename": "attachment-1", "type": "image/png", "content": "iVBORw==", "disposition": "inline", "content_id": "logo"},
            {"filename": "names.csv", "type": "text/csv", "content": sheet},
        ])
    );
    assert_eq!(
        [&sendgrid["content"][1]["value"], &sendgrid["from"]["name"], &sendgrid["headers"]["In-Reply-To"]],
        [html, "Billing", "<0@example.com>"]
    );
    let mailchimp = json_of(&world.last(Kind::Mailchimp))["message"].take();
    assert_eq!(
        [&mailchimp["html"], &mailchimp["images"][0]["name"], &mailchimp["attachments"][0]["content"]],
        [html, "logo", &sheet]
    );
    let captured = sandbox.list("/v1/captured", 10).await.remove(0)["message"].take();
    assert_eq!(
        captured["attachments"][1],
        json!({"name": "names.csv", "type": "text/csv", "size": SHEET.len()})
    );
    assert!(world.letters("b", 1).await[0].unsubscribe.is_some());
}

async fn large_mails_wait_without_holding_up_small_ones(setup: Setup) {
    let (world, port) = start(setup.with_relay("concurrency = 8\npace = false"), "").await;
    let mut client = Submitter::signed_in(port, &world.api).await;
    world.mail.stall(true);
    let large = format!("Subject: large\r\n\r\n{}", format!("{}\r\n", "x".repeat(998)).repeat(9000));
    client.submits(&["a", "b", "c", "d", "e", "f", "g", "h"], large.as_bytes(), "250").await;
    until("as many large mails as there is room for", || world.mail.waiting() == 3).await;
    client.submits(&["z"], b"Subject: small\r\n", "250").await;
    until("the small one beside it", || world.mail.waiting() == 4).await;
    world.mail.stall(false);
    until("all of them", || world.mail.count() == 9).await;
    assert_eq!(world.setup.count("deliveries WHERE attempt = 1").await, 9);
}
