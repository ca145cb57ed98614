//! Setting providers up: bad settings, `doctor` and the sandbox.

use clap::ValueEnum;
use noroshi_loadtest::simulators::Kind;
use serde_json::json;

use crate::sms::PHONE;
use crate::support::{ACCOUNTS, Setup, delivery, events, push_token, serve_dns};

on_both_profiles!(
    a_bad_provider_setting_stops_the_start_and_is_named,
    doctor_passes_a_good_set_up_and_names_each_fault_of_a_bad_one,
    a_sandbox_calls_no_provider,
);

/// Whether it succeeded, and its output and errors.
async fn run(setup: &Setup, arguments: &[&str], settings: &str) -> (bool, String) {
    std::fs::write(setup.config_file(), settings).unwrap();
    let mut command = tokio::process::Command::from(setup.noroshi(arguments));
    let output =
        crate::support::soon(command.arg("--config").arg(setup.config_file()).kill_on_drop(true).output())
            .await
            .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn replacing(table: &str, field: &str, line: &str) -> String {
    table
        .lines()
        .filter(|it| !it.starts_with(&format!("{field} =")))
        .chain([line, ""])
        .collect::<Vec<_>>()
        .join("\n")
}

async fn a_bad_provider_setting_stops_the_start_and_is_named(setup: Setup) {
    for (kind, field, value) in [
        (Kind::Apns, "key", "'hunter2.p8'".to_owned()),
        (Kind::Apns, "key", format!("{:?}", ACCOUNTS.rsa_pem)),
        (Kind::Apns, "topic", String::new()),
        (Kind::Fcm, "service_account", r#"'{"private_key": "hunter2"}'"#.into()),
        (Kind::WebPush, "subject", "'ops@example.com'".into()),
        (Kind::Twilio, "auth_token", "20262026".into()),
        (Kind::Twilio, "url", "'api.twilio.com'".into()),
        (Kind::Vonage, "max_segments", "0".into()),
        (Kind::SendGrid, "webhook_key", "'hunter2'".into()),
        (Kind::Mailchimp, "apikey", "'hunter2'".into()),
        (Kind::Smtp, "dkim.key", "'hunter2'\ndkim.selector = 's'".into()),
        (Kind::Smtp, "rate", "0".into()),
    ] {
        let line = if value.is_empty() { value } else { format!("{field} = {value}") };
        let (started, output) = run(
            &setup,
            &["serve", "--listen", "127.0.0.1:0"],
            &replacing(&setup.simulators.settings(kind), field, &line),
        )
        .await;
        assert!(!started && output.contains(&format!("providers[0].{field}")), "{output}");
        assert!(!output.contains("hunter2") && !output.contains("20262026"), "{output}");
    }
}

async fn doctor_passes_a_good_set_up_and_names_each_fault_of_a_bad_one(setup: Setup) {
    let dkim = format!("dkim = {{ selector = 's1', key = {:?} }}\n", ACCOUNTS.rsa_pem);
    let table = |kind| setup.simulators.settings(kind) + if kind == Kind::Smtp { &dkim } else { "" };
    let providers: String = Kind::value_variants().iter().copied().map(table).collect();
    let doctor = async |records: &[(&str, &str)], providers: &str| {
        let mail = format!(
            "mail = {{ dns_server = '{}', sending_ips = ['192.0.2.7'], ip_blocklists = ['bl.example'] }}\n",
            serve_dns(records).await
        );
        let (passed, output) = run(&setup, &["doctor"], &(mail + providers)).await;
        let failed = output
            .lines()
            .filter_map(|line| Some(line.strip_prefix("failed")?.trim().split(':').next()?.to_owned()));
        (passed, failed.collect::<Vec<_>>().join(", "))
    };
    let key = format!("v=DKIM1; p={}", ACCOUNTS.rsa_public_key().unwrap());
    let good = [
        ("example.com", "v=spf1 ip4:192.0.2.0/24 -all"),
        ("_dmarc.example.com", "v=DMARC1; p=none"),
        ("s1._domainkey.example.com", &key),
        ("7.2.0.192.in-addr.arpa", "mail.example.com."),
        ("mail.example.com", "192.0.2.7"),
    ];
    assert_eq!(doctor(&good, &providers).await, (true, String::new()));

    let bad = [("example.com", "v=spf1 ip4:198.51.100.1 -all"), ("7.2.0.192.bl.example", "127.0.0.2")];
    let wrong = providers
        .replace("simulated-secret", "guess")
        .replace("TEAM000001", "OTHER")
        .replace("noroshi@simulated", "other@simulated");
    let expected = "provider apns, provider fcm, provider twilio, provider vonage, provider sendgrid, provider mailchimp, \
                    SPF of example.com, DMARC of example.com, DKIM of example.com, 192.0.2.7 at bl.example, reverse DNS of 192.0.2.7";
    assert_eq!(doctor(&bad, &wrong).await, (false, expected.into()));
    assert!(Kind::value_variants().iter().all(|&kind| setup.simulators.script(kind).count() == 0));

    if let Some(cluster) = &setup.cluster {
        [&cluster.redis_link, &cluster.database_link].iter().for_each(|link| link.set_down(true));
        assert_eq!(doctor(&[], "").await, (false, "database, Redis".into()));
    }
}

async fn a_sandbox_calls_no_provider(setup: Setup) {
    let world = setup.with("sandbox = true").with_provider(Kind::Apns, "").start().await;
    world.api.add_device("a", json!({"platform": "ios", "push_token": push_token(1)})).await;
    let id = world.api.publish(json!({"to": {"id": "a", "phone": PHONE}, "title": "Hi", "body": "é", "channels": ["push", "sms", "email"]})).await;
    assert_eq!(events(delivery(&world.api.counts(&id, "captured", 3).await, "sms")), ["queued", "captured"]);
    let captured = world.api.list("/v1/captured", 2).await;
    let message = |channel| &captured.iter().find(|it| it["channel"] == channel).unwrap()["message"];
    assert_eq!(*message("sms"), json!({"text": "Hi\né", "encoding": "GSM-7", "segments": 1}));
    assert_eq!([&message("push")["aps"]["alert"]["title"], &message("email")["subject"]], ["Hi"; 2]);
    assert_eq!((world.mail.count(), world.script(Kind::Apns).count()), (0, 0));
    assert!(world.create_app("other").list("/v1/captured", 2).await.is_empty());
}
