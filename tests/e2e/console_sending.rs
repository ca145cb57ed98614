//! Sending from the console, in Chromium: the first run, templates and rules, and a CSV file.

use serde_json::json;

use crate::support::{Browser, Console, Endpoint, Setup, eventually, in_seconds};

on_both_profiles!(
    the_first_run_reaches_the_browser_and_then_falls_back,
    templates_are_previewed_without_script_and_rules_are_kept,
    a_file_becomes_a_broadcast,
);

async fn the_first_run_reaches_the_browser_and_then_falls_back(setup: Setup) {
    let (browser, (world, _network)) =
        (Browser::start().await, setup.without_relay().start_behind_prefix().await);
    let console = Console::start(&browser, &world).await;
    console.expect("location.hash", "#/start").await;
    console.choose("Connect").await;
    console.shows("#link", &["Connected"]).await;
    console.click(".walk [aria-current] button").await;
    console.shows(".banner strong", &["Hello from Noroshi"]).await;
    console.shows(".outcome .badge", &["Delivered", "Skipped"]).await;
    console.choose("Close").await;
    console.shows("#link", &["Closed"]).await;
    console.choose("Send again").await;
    console.shows(".outcome .badge", &["Delivered", "Skipped", "Queued", "Captured"]).await;
    console.mail_says("so it came by email").await;
    console.screenshot("console-first-run").await;
    assert!(world.api.list("/v1/users", 9).await.is_empty(), "the real app stays clean");

    console.choose("Make a key and fill it in").await;
    console.says(".copyable", "-u 'key_").await;
    let command = console.text(".copyable pre").await;
    let [_, credentials, _, body, _] = command.split('\'').collect::<Vec<_>>()[..] else {
        panic!("{command}")
    };
    let (key, secret) = credentials.split_once(':').unwrap();
    world.api.with_key(&json!({"key": key, "secret": secret})).publish(body.parse().unwrap()).await;
    console.visit("overview").await;
    console.says(".tiles", "Accepted1").await;

    console.visit("apps").await;
    console.choose("Switch to test/sandbox/first-run").await;
    console.shows(".mode", &["Sandbox"]).await;
    console.choose("Captured").await;
    console.shows(".pick strong", &["You were away"]).await;
    console.mail_says("so it came by email").await;
    console.choose("See its timeline").await;
    console.says("[data-channel=email] .timeline", "Captured by the sandbox").await;
    browser.assert_no_errors().await;
}

async fn templates_are_previewed_without_script_and_rules_are_kept(setup: Setup) {
    let (browser, world, outside) = (Browser::start().await, setup.start().await, Endpoint::start().await);
    let (api, console) = (&world.api, Console::start(&browser, &world).await);
    api.add_user("alice").await;
    console.visit("templates").await;
    console.choose("New template").await;
    console
        .fill(&[("name", "shipped"), ("title", "Order {{ data.order"), ("body", "Hello {{ user.name }}")])
        .await;
    console.blames("title", "ine 1").await;
    console.fill(&[("title", "Order {{ data.order }}"), ("data", r#"{"order": 88}"#)]).await;
    console.shows(".banner :is(strong, .text)", &["Order 88", "Hello Alice"]).await;
    console.choose("Add a variant").await;
    console.fill(&[("channel", "sms"), ("body", "Short {{ data.order }}")]).await;
    console.click(".preview [value=sms]").await;
    console.says(".bubble", "Short 88").await;
    console.choose("Add a variant").await;
    console.click(".entry:last-child [name=locale]").await;
    console.call("Input.insertText", json!({"text": "ja"})).await;
    console.fill(&[("body", "発送しました"), ("locale", "ja-JP")]).await;
    console.shows(".bubble", &["発送しました"]).await;
    api.get("/v1/templates/shipped").await.expect(404);
    console.choose("Save").await;
    console.is_at("shipped").await;
    let variants = api.get("/v1/templates/shipped").await.expect(200)["variants"].take();
    assert_eq!([&variants[0]["channel"], &variants[1]["locale"]], ["sms", "ja"]);
    console.fill(&[("url", "https://example.com/")]).await;
    console.choose("Save").await;
    console.says(".lead", "Version 2").await;
    console.choose("Versions").await;
    console.answer("Restore version 1", &[], "Restore").await;
    console.says(".lead", "Version 3").await;
    assert!(api.get("/v1/templates/shipped").await.expect(200)["url"].is_null());
    console.answer("Delete", &[], "Delete").await;
    console.says(".empty", "No templates yet").await;

    console.visit("categories").await;
    console.choose("New category").await;
    console.fill(&[("name", "news")]).await;
    for control in ["Desktop", "Unsubscribe link", "Frequency cap", "Add a step"] {
        console.choose(control).await;
    }
    console.fill(&[("limit", "3"), ("per", "1h"), ("after", "soon")]).await;
    console.choose("Save").await;
    console.blames("after", "duration").await;
    console.fill(&[("after", "5m")]).await;
    console.submit("Save").await;
    console.says("tbody", "Desktop, then Email after 5m unless delivered").await;
    let mut category = api.get("/v1/categories/news").await.expect(200);
    assert_eq!(
        (&category["cap"], &category["unsubscribe"]),
        (&json!({"limit": 3, "per": "1h"}), &json!(true))
    );
    console.answer("Edit news", &[("title", "Product news")], "Save").await;
    category["title"] = "Product news".into();
    assert_eq!(api.get("/v1/categories/news").await.expect(200), category);
    console.answer("Delete news", &[], "Delete").await;
    console.says(".empty", "No categories yet").await;

    console.visit("schedules").await;
    console.choose("New schedule").await;
    console
        .fill(&[
            ("name", "standup"),
            ("cron", "0 9 1 1 *"),
            ("timezone", "UTC"),
            ("to", "bob"),
            ("body", "Now"),
        ])
        .await;
    console.choose("Save").await;
    console.blames("to", "bob").await;
    console.fill(&[("to", "alice")]).await;
    console.submit("Save").await;
    console.choose("Pause standup").await;
    console.shows("tbody .badge", &["Paused"]).await;
    // An edit keeps what the form has no field for, and every digit of `data`.
    let mut notification = json!({"to": "alice", "body": "Now", "collapse_key": "standup", "data": {"id": 9_007_199_254_740_993_u64}});
    api.put(
        "/v1/schedules/standup",
        json!({"cron": "0 9 1 1 *", "timezone": "UTC", "notification": notification}),
    )
    .await;
    console.visit("schedules").await;
    console.answer("Edit standup", &[("body", "Soon")], "Save").await;
    notification["body"] = "Soon".into();
    assert_eq!(api.get("/v1/schedules/standup").await.expect(200)["notification"], notification);
    console.answer("Delete standup", &[], "Delete").await;
    console.says(".empty", "No schedules yet").await;
    browser.assert_no_errors().await;

    let html = format!(
        "<meta http-equiv=refresh content='0;url={0}'><link rel=stylesheet href={0}><script>top.ran = 1</script>\
         <img src={0} onerror='top.ran = 2'><p style='color: rgb(1, 2, 3)'>Styled</p>",
        outside.url
    );
    api.put("/v1/templates/hostile", json!({"body": "x", "html": html})).await;
    console.visit("templates/hostile").await;
    console.mail_says("Styled").await;
    let mail = "document.querySelector('iframe').contentDocument";
    console.expect(&format!("getComputedStyle({mail}.querySelector('p')).color"), "rgb(1, 2, 3)").await;
    console.expect(&format!("{mail}.querySelector('img').complete"), true).await;
    console.eval(&format!("{mail}.querySelector('img').dispatchEvent(new Event('error'))")).await;
    assert_eq!(console.eval("'ran' in window").await, false);
    assert!(outside.calls().is_empty(), "a preview fetches nothing");
}

async fn a_file_becomes_a_broadcast(setup: Setup) {
    let (browser, world, downloads) =
        (Browser::start().await, setup.start().await, tempfile::tempdir().unwrap());
    let console = Console::start(&browser, &world).await;
    browser
        .call("Browser.setDownloadBehavior", json!({"behavior": "allow", "downloadPath": downloads.path()}))
        .await;
    let file = downloads.path().join("spring.csv");
    let rows = "E-Mail;Name;Code\ncarol@example.com;Carol;A1\nnobody;X;B2\ndave@example.com;Dave;C3\nerin@example.com;Erin;D4\n";
    std::fs::write(&file, rows).unwrap();
    console.visit("upload").await;
    let input = console
        .call("Runtime.evaluate", json!({"expression": "document.querySelector('[type=file]')"}))
        .await;
    console
        .call("DOM.setFileInputFiles", json!({"objectId": input["result"]["objectId"], "files": [file]}))
        .await;
    console.choose("Upload").await;
    console.says("main", "The first rows").await;
    console.says("tbody", "E-MailEmail address{{ row.email }}carol@example.com").await;
    console.shows(".reach", &["3 rows imported, 1 rejected"]).await;
    console.choose("Download to mend").await;
    let rejected = downloads.path().join(format!("{}-errors.csv", console.text(".lead").await));
    let text = eventually("the download", async || {
        std::fs::read_to_string(&rejected).ok().filter(|it| !it.is_empty())
    });
    assert!(text.await.contains("nobody"));
    console.answer("Change the columns", &[("column-2", "data.coupon")], "Import again").await;
    console.says("tbody", "{{ row.coupon }}A1").await;

    console.choose("Write the message").await;
    console.choose("Write a template for this list.").await;
    console.is_at("New template").await;
    console
        .fill(&[("name", "coupon"), ("title", "For {{ row.name }}"), ("body", "Use {{ row.coupon }}")])
        .await;
    console.choose("Save").await;
    console.shows(".letter :is(strong, .text)", &["For Carol", "Use A1"]).await;
    console.fill(&[("row", "1")]).await;
    console.shows(".letter :is(strong, .text)", &["For Dave", "Use C3"]).await;
    console.answer("Send a test", &[("to", "tester@example.com")], "Send the test").await;
    assert_eq!(world.letters("tester", 1).await[0].subject, "For Dave");

    console.choose("Timing").await;
    console.fill(&[("rate", "1/h")]).await;
    console.choose("Send").await;
    console.says("dialog", "It has 3 recipients").await;
    assert_eq!(world.mailed(), ["tester@example.com"]);
    console.submit("Send").await;
    console.says(".reach", "taken up, at 1/h").await;
    console.choose("Pause").await;
    console.shows("h2 .badge", &["Paused"]).await;
    console.answer("Change pace", &[("rate", "")], "Save").await;
    console.choose("Resume").await;
    console.shows("h2 .badge", &["Done"]).await;
    console.shows(".reach", &["3 of 3 recipients taken up"]).await;
    console.says(".tiles", "Sent3").await;
    assert_eq!(world.letters("erin", 1).await[0].text.trim(), "Use D4");

    let later = json!({"to": {"list": "spring"}, "body": "Later", "send_at": in_seconds(3600)});
    let later = world.api.publish(later).await;
    console.visit("broadcasts").await;
    console.choose("Later").await;
    console.answer("Cancel", &[], "Stop").await;
    assert_eq!(world.api.status(&later).await["broadcast"]["status"], "canceled");
    console.visit("lists/spring").await;
    console.answer("Delete", &[], "Delete").await;
    console.says(".empty", "No lists yet").await;
    browser.assert_no_errors().await;
}
