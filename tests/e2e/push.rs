//! What phones and browsers are sent, and the connections that carry it.

use std::time::Duration;

use noroshi_loadtest::simulators::{Fault, Kind};
use serde_json::{Value, json};

use crate::support::{
    Certificates, Proxy, QUICK_RETRIES, Reply, Setup, World, delivery, events, json_of, push_token, until,
};

on_both_profiles!(
    every_device_gets_the_push_in_its_own_format,
    long_text_is_cut_to_fit_and_kept_whole_in_the_inbox,
    a_development_phone_goes_to_the_sandbox_service,
    a_silent_connection_is_replaced,
    a_goaway_midway_repeats_nothing,
    a_refused_access_token_is_renewed_once,
    a_browser_endpoint_may_not_be_private,
    a_push_waiting_for_a_connection_is_stopped_by_an_opt_out,
);

const ALL: [Kind; 3] = [Kind::Apns, Kind::Fcm, Kind::WebPush];

/// Gives the iPhone's device token.
async fn three_devices(world: &World) -> String {
    world.api.add_device("alice", json!({"platform": "android", "push_token": "fcm:token"})).await;
    world
        .api
        .add_device(
            "alice",
            json!({"platform": "web", "subscription": world.setup.simulators.subscription("firefox")}),
        )
        .await;
    world.api.add_device("alice", json!({"platform": "ios", "push_token": push_token(1)})).await["token"]
        .as_str()
        .unwrap()
        .into()
}

async fn payloads(world: &World, publish: Value) -> (String, [Value; 3]) {
    let id = world.api.publish(publish).await;
    world.api.counts(&id, "sent", 3).await;
    (id, ALL.map(|kind| json_of(&world.last(kind))))
}

async fn every_device_gets_the_push_in_its_own_format(setup: Setup) {
    let world = setup.with_providers(&ALL).start().await;
    let token = three_devices(&world).await;
    let data = json!({"from": "billing", "count": 3, "order": {"id": 7}});
    let push = json!({"badge": 4, "sound": "ping", "body_loc_key": "PAID", "body_loc_args": ["7"], "apns": {"aps": {"mutable-content": 1}}, "fcm": {"android": {"notification": {"channelId": "orders"}}}});
    let publish = json!({"to": "alice", "title": "Order", "body": "Paid", "data": data, "collapse_key": "order-7", "ttl": "1h", "push": push});
    let (id, [apns, fcm, web]) = payloads(&world, publish).await;
    let (context, fcm) = (json!({"id": id, "data": data}), &fcm["message"]);
    let alert = json!({"title": "Order", "body": "Paid", "loc-key": "PAID", "loc-args": ["7"]});
    assert_eq!(
        apns,
        json!({"aps": {"alert": alert, "badge": 4, "sound": "ping", "mutable-content": 1}, "noroshi": context})
    );
    assert_eq!(world.last(Kind::Apns).headers["apns-collapse-id"], "order-7");
    assert_eq!(serde_json::from_str::<Value>(fcm["data"]["noroshi"].as_str().unwrap()).unwrap(), context);
    let shown = json!({"tag": "order-7", "sound": "ping", "notificationCount": 4, "bodyLocKey": "PAID", "bodyLocArgs": ["7"], "channelId": "orders"});
    assert_eq!(
        (&fcm["android"]["notification"], &fcm["android"]["collapseKey"]),
        (&shown, &json!("order-7"))
    );
    assert_eq!(web, json!({"title": "Order", "body": "Paid", "tag": "order-7", "noroshi": context}));
    assert!((3400..=3600).contains(&world.last(Kind::WebPush).headers["ttl"].parse().unwrap()));

    // The phone's own word confirms it, and stops the email.
    Reply::to(world.api.anonymous("POST", "/v1/me/events").bearer_auth(token).json(&json!({"ids": [id]})))
        .await
        .expect(204);
    world.api.counts(&id, "delivered", 1).await;
    world.api.ends(&id, "email", "skipped confirmed_elsewhere").await;

    let (_, [apns, fcm, _]) = payloads(
        &world,
        json!({"to": "alice", "body": "sync", "channels": ["push"], "push": {"silent": true}}),
    )
    .await;
    assert_eq!(
        (&apns["aps"], &fcm["message"]["notification"]),
        (&json!({"content-available": 1}), &Value::Null)
    );
    assert_eq!(world.last(Kind::Apns).headers["apns-push-type"], "background");
}

async fn long_text_is_cut_to_fit_and_kept_whole_in_the_inbox(setup: Setup) {
    let world = setup.with_providers(&ALL).start().await;
    let token = three_devices(&world).await;
    for unit in ["あ", "👩‍👩‍👧", "\"\n\\"] {
        let body = unit.repeat(1400);
        let (_, [apns, fcm, web]) =
            payloads(&world, json!({"to": "alice", "body": body, "channels": ["push"]})).await;
        for sent in [&apns["aps"]["alert"]["body"], &fcm["message"]["notification"]["body"], &web["body"]] {
            let kept = sent.as_str().unwrap().strip_suffix('…').unwrap();
            assert!(
                kept.len() > 1500
                    && body.starts_with(kept)
                    && (unit.is_ascii() || kept.len() % unit.len() == 0)
            );
        }
        assert_eq!(
            Reply::to(world.api.anonymous("GET", "/v1/me/inbox").bearer_auth(&token)).await.expect(200)["items"]
                [0]["body"],
            body
        );
    }
    let oversize =
        json!({"to": "alice", "body": "x", "channels": ["push"], "data": {"blob": "x".repeat(5000)}});
    assert_eq!(
        world.api.send("POST", "/v1/notifications", oversize).await.expect_problem(422, "invalid_field")["field"],
        "data"
    );
}

async fn a_development_phone_goes_to_the_sandbox_service(setup: Setup) {
    let sandbox =
        noroshi_loadtest::simulators::Simulators::start(crate::support::ACCOUNTS.clone(), Default::default())
            .await
            .unwrap();
    let world =
        setup.with_provider(Kind::Apns, &format!("sandbox_url = '{}'", sandbox.ports.url())).start().await;
    world.api.add_device("alice", json!({"platform": "ios", "push_token": push_token(1)})).await;
    world
        .api
        .add_device(
            "alice",
            json!({"platform": "ios", "push_token": push_token(2), "environment": "sandbox"}),
        )
        .await;
    world.api.counts(&world.api.push("alice").await, "sent", 2).await;
    assert_eq!(
        [world.last(Kind::Apns).to, sandbox.script(Kind::Apns).received().remove(0).to],
        [1, 2].map(push_token)
    );
}

/// APNs as it really is: HTTP/2 inside TLS. Gives its table, and the link to it.
async fn apns_behind_tls(setup: &Setup) -> (String, Proxy) {
    let (Certificates { ca, acceptor, .. }, ports) = (Certificates::new(setup.dir()), setup.simulators.ports);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (proxy, mut tls) =
        (Proxy::start(listener.local_addr().unwrap().port()).await, (**acceptor.config()).clone());
    tls.alpn_protocols = vec![b"h2".into()];
    let acceptor = tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(tls));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handshake = acceptor.accept(stream);
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(
                    &mut handshake.await?,
                    &mut tokio::net::TcpStream::connect(("127.0.0.1", ports.http)).await?,
                )
                .await
            });
        }
    });
    let table =
        setup.simulators.settings(Kind::Apns).replace(&ports.url(), &proxy.url().replace("http", "https"));
    (format!("{table}ca_file = {ca:?}\n"), proxy)
}

async fn a_silent_connection_is_replaced(setup: Setup) {
    let (table, link) = apns_behind_tls(&setup).await;
    let world = setup.with(QUICK_RETRIES).with_table(&(table + "timeout = '3s'")).start().await;
    let users = world.api.add_phones("ios", 1).await;
    world.api.ends(&world.api.push(&users).await, "push", "sent").await;
    link.silence();
    let id = world.api.push(&users).await;
    assert_eq!(events(&world.api.ends(&id, "push", "sent").await), ["queued", "outcome_unknown", "sent"]);
    assert_eq!(world.last(Kind::Apns).headers["apns-collapse-id"], id);
}

async fn a_goaway_midway_repeats_nothing(setup: Setup) {
    let world = setup.with_provider(Kind::Apns, "").start().await;
    let (users, apns) = (world.api.add_phones("ios", 1000).await, world.script(Kind::Apns));
    apns.set_latency(Duration::from_millis(50));
    [150, 400, 800].into_iter().for_each(|number| apns.fail_for(&push_token(number), Fault::HangUp));
    world.api.counts(&world.api.push(&users).await, "sent", 1000).await;
    assert_eq!((apns.count(), apns.faults()), (1000, 3));
}

async fn a_refused_access_token_is_renewed_once(setup: Setup) {
    let world = setup.with_provider(Kind::Fcm, "").start().await;
    let (users, fcm) = (world.api.add_phones("android", 1).await, world.script(Kind::Fcm));
    fcm.fail_once(Fault::Refuse(401, String::new()));
    assert_eq!(
        events(&world.api.ends(&world.api.push(&users).await, "push", "sent").await),
        ["queued", "sent"]
    );
    fcm.fail_all(Some(Fault::Refuse(401, String::new())));
    world
        .api
        .status_when(&world.api.push(&users).await, |status| {
            events(delivery(status, "push")).contains(&"deferred")
        })
        .await;
    assert_eq!(fcm.faults(), 3);
}

async fn a_browser_endpoint_may_not_be_private(setup: Setup) {
    let table = setup.simulators.settings(Kind::WebPush).replace("allow_private = true", "");
    let world = setup.with_table(&table).start().await;
    assert_eq!(world.api.get("/v1/app").await.expect(200)["web_push_key"].as_str().unwrap().len(), 87);
    world.api.add_user("alice").await;
    let browser = |endpoint: &str| {
        let mut subscription = world.setup.simulators.subscription("a");
        subscription["endpoint"] = json!(format!("{endpoint}:{}/push/a", world.setup.simulators.ports.http));
        json!({"platform": "web", "subscription": subscription})
    };
    for endpoint in ["http://localhost", "https://127.0.0.1"] {
        let problem = world
            .api
            .send("POST", "/v1/users/alice/devices", browser(endpoint))
            .await
            .expect_problem(422, "invalid_field");
        assert_eq!(problem["field"], "subscription.endpoint");
    }
    // What a name stands for shows only when it is dialled.
    world.api.add_device("alice", browser("https://localhost")).await;
    let failed = world.api.ends(&world.api.push("alice").await, "push", "failed rejected").await;
    assert_eq!(failed["timeline"][1]["detail"], "the endpoint's name points at a private address");
}

async fn a_push_waiting_for_a_connection_is_stopped_by_an_opt_out(setup: Setup) {
    let world = setup.with_provider(Kind::Fcm, "timeout = '60s'").start().await;
    let (users, fcm) = (world.api.add_phones("android", 2).await, world.script(Kind::Fcm));
    fcm.stall(true);
    let id = world.api.push(&users).await;
    until("the request for an access token", || fcm.waiting() == 1).await;
    world
        .api
        .send("PATCH", "/v1/users/u0/preferences", json!({"channels": {"push": false}}))
        .await
        .expect(200);
    // Calls that were cleared in the last second may still start.
    tokio::time::sleep(Duration::from_secs(1)).await;
    fcm.stall(false);
    world.api.counts(&id, "skipped", 1).await;
    world.api.counts(&id, "sent", 1).await;
    assert_eq!((fcm.count(), world.last(Kind::Fcm).to), (1, push_token(1)));
}
