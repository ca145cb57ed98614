//! Imports, and the queue that they run from.

use noroshi_loadtest::simulators::Kind;
use serde_json::json;

use crate::support::{Reply, Setup, eventually, rows};

on_both_profiles!(
    a_spreadsheets_file_merges_into_the_users_and_undoes_no_opt_out,
    rejected_rows_can_be_downloaded_mended_and_imported_again,
    a_file_that_cannot_be_read_is_refused_and_leaves_nothing,
    an_import_goes_on_after_a_crash_without_repeating_a_row,
    jobs_run_in_order_within_an_app_and_in_turns_between_apps,
    a_list_has_each_person_once_and_is_replaced_whole,
    the_commands_import_and_export,
);

async fn a_spreadsheets_file_merges_into_the_users_and_undoes_no_opt_out(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    api.put("/v1/users/1", json!({"name": "Kept", "data": {"since": 2020, "plan": "free"}})).await;
    api.set_email("1", false).await;
    let file = "\u{feff}Kunden;;;;\r\n\r\nID;E-Mail;Telefon;Name;Plan\r\n１;A@Example.com;090-1234-5678;;pro\r\n;;;;\r\n\
                2;taro..y@docomo.ne.jp;;山田;\r\n2;;;;basic\r\n";
    let done = api.import("region=JP&topic=all&notify=boss@example.com", file).await;
    assert_eq!(
        [&done["imported"], &done["rejected"], &done["progress"]],
        [&json!(3), &json!(0), &json!(1.0)]
    );
    assert_eq!(done["columns"][2], json!({"header": "Telefon", "field": "phone"}));
    let users = api.list("/v1/users", 10).await;
    assert_eq!(
        [&users[0]["email"], &users[0]["phone"], &users[0]["name"]],
        ["A@example.com", "+819012345678", "Kept"]
    );
    assert_eq!(
        [&users[0]["data"], &users[1]["data"]],
        [&json!({"since": 2020, "plan": "pro"}), &json!({"plan": "basic"})]
    );
    assert!(world.letters("boss", 1).await[0].text.contains("3 rows imported, 0 rejected"));

    api.import("list=again", "email\na@example.com").await;
    for to in [json!({"topic": "all"}), json!({"list": "again"})] {
        api.counts(&api.publish(json!({"to": to, "body": "x", "channels": ["email"]})).await, "skipped", 1)
            .await;
    }
    eventually("the old carrier's mail", async || (world.mail.count() == 2).then_some(())).await;
    assert_eq!(world.mailed(), ["\"taro..y\"@docomo.ne.jp", "boss@example.com"]);
    api.import("region=JP", file).await;
    assert_eq!(api.list("/v1/users", 10).await, users);
}

async fn rejected_rows_can_be_downloaded_mended_and_imported_again(setup: Setup) {
    let world = setup.start().await;
    let api = &world.api;
    let job = api.start_import("", "id;phone;note\na;8,19E+11;=1+1\nb;+819012345678;fine\n\n;;no id\n").await;
    assert_eq!(api.done(&job).await["rejected"], 2);
    let errors = api.list(&format!("{job}/errors"), 1).await;
    assert_eq!(
        [&errors[0]["line"], &errors[1]["line"], &errors[1]["row"]],
        [&json!(2), &json!(5), &json!(";;no id")]
    );
    assert!(errors[0]["reason"].as_str().unwrap().contains("format the column as text"));
    let file = api.download(&format!("{job}/errors.csv")).await;
    assert!(
        file.starts_with("\u{feff}import_line,import_error,id,phone,note\r\n2,")
            && file.contains(",'=1+1\r\n"),
        "{file}"
    );
    assert_eq!(api.import("", file.replace("'8,19E+11", "+819011112222")).await["imported"], 1);
    assert_eq!(api.get("/v1/users/a").await.expect(200)["data"], json!({"note": "=1+1"}));
    for path in [job.clone(), format!("{job}/errors"), format!("{job}/errors.csv")] {
        world.create_app(&path.len().to_string()).get(&path).await.expect_problem(404, "not_found");
    }
}

async fn a_file_that_cannot_be_read_is_refused_and_leaves_nothing(setup: Setup) {
    let world = setup.with("retention.jobs = '1s'").start().await;
    let api = &world.api;
    let late_fault = [rows(30_000).as_bytes(), b"x,,\x8eR\x93c\n"].concat();
    let refusal = api.upload("", late_fault.clone()).await.expect_problem(422, "invalid_field");
    assert!(refusal["detail"].as_str().unwrap().contains("line 30002"), "{refusal}");
    for (query, field) in [
        ("encoding=klingon", "encoding"),
        ("notify=nobody", "notify"),
        ("columns=x:y", "columns"),
        ("list=a&topic=b", "topic"),
    ] {
        assert_eq!(api.upload(query, rows(1)).await.expect_problem(422, "invalid_field")["field"], field);
    }
    api.upload("region=XX", rows(1)).await.expect_problem(400, "bad_query");
    Reply::to(api.request("POST", "/v1/imports").header("content-type", "multipart/form-data").body(rows(1)))
        .await
        .expect(422);
    assert!(api.list("/v1/imports", 10).await.is_empty() && api.list("/v1/users", 10).await.is_empty());
    eventually("the upload to go", async || {
        (world.setup.count("job_files").await + world.setup.count("jobs").await == 0).then_some(())
    })
    .await;
}

async fn an_import_goes_on_after_a_crash_without_repeating_a_row(setup: Setup) {
    let mut world = setup.start().await;
    let job = world.api.start_import("", rows(40_000).replace("7@example.com", "7")).await;
    let midway = world.api.when(&job, |it| it["imported"] != 0).await;
    world.crash("dispatcher").await;
    assert_eq!(midway["status"], "running");
    let done = world.api.done(&job).await;
    assert_eq!([&done["imported"], &done["rejected"]], [36_000, 4000]);
    assert_eq!(
        [
            world.setup.count("users").await,
            world.setup.count("changes").await,
            world.setup.count("job_rejections").await
        ],
        [36_000, 36_000, 4000]
    );
}

async fn jobs_run_in_order_within_an_app_and_in_turns_between_apps(setup: Setup) {
    let world = setup.start().await;
    let (api, other) = (&world.api, world.create_app("other"));
    let long = api.start_import("", rows(150_000)).await;
    let (canceled, later) =
        (api.start_import("", "id\nnever").await, api.start_import("", "id,code\nu0,last").await);
    let everyone = api.publish(json!({"to": {"everyone": true}, "body": "x", "channels": ["sms"]})).await;
    assert_eq!(api.delete(&canceled).await.expect(200)["status"], "canceled");
    other.import("", rows(1)).await;
    assert_eq!(
        [&api.get(&long).await.body["status"], &api.get(&later).await.body["status"]],
        ["running", "queued"]
    );
    assert_eq!(api.status(&everyone).await["broadcast"]["status"], "queued");
    api.when(&long, |it| it["imported"] != 0).await;
    let stopped = api.delete(&long).await.expect(200);
    api.done(&later).await;
    assert_eq!(api.get("/v1/users/u0").await.expect(200)["data"]["code"], "last");
    assert_eq!(api.get(&long).await.expect(200), stopped);
    let reached = api.status_when(&everyone, |it| it["broadcast"]["status"] == "done").await;
    assert_eq!(reached["counts"]["recipients"], stopped["imported"]);
    api.get("/v1/users/never").await.expect(404);
}

async fn a_list_has_each_person_once_and_is_replaced_whole(setup: Setup) {
    let world = setup.with_providers(&[Kind::Twilio]).start().await;
    let api = &world.api;
    api.add_user("7").await;
    let file = "id,email\n7,\n7,7@example.com\n7,stranger@example.com\n8,\n8,b@example.com\n,B@example.com\n";
    let job = api.start_import("list=l", file).await;
    assert_eq!(api.done(&job).await["imported"], 2);
    let reasons: Vec<_> =
        api.list(&format!("{job}/errors"), 10).await.iter().map(|it| it["reason"].to_string()).collect();
    for (reason, expected) in
        reasons.iter().zip(["of line 2", "does not have this address", "no user's", "of line 6"])
    {
        assert!(reasons.len() == 4 && reason.contains(expected), "{reasons:?}");
    }
    assert_eq!(
        api.list("/v1/lists/l/rows", 1).await[1],
        json!({"line": 6, "row": {"id": "8", "email": "b@example.com"}})
    );

    let replacement = api.start_import("list=l", rows(100_000)).await;
    let waiting = api.publish(json!({"to": {"list": "l"}, "body": "x"})).await;
    api.delete(&replacement).await.expect(200);
    assert_eq!(
        api.status_when(&waiting, |it| it["broadcast"]["status"] == "failed").await["counts"]["recipients"],
        0
    );
    assert_eq!(api.list("/v1/lists", 1).await[0]["rows"], 2);

    api.start_import("list=l&region=US", "Mobile\n(201) 555-0123").await;
    api.counts(&api.publish(json!({"to": {"list": "l"}, "body": "x"})).await, "sent", 1).await;
    assert_eq!(world.last(Kind::Twilio).to, "+12015550123");
    api.delete("/v1/lists/l").await.expect(204);
    api.send("POST", "/v1/notifications", json!({"to": {"list": "l"}, "body": "x"}))
        .await
        .expect_problem(422, "unknown_list");
}

async fn the_commands_import_and_export(setup: Setup) {
    let world = setup.start().await;
    let (file, errors) = (world.setup.dir().join("users.csv"), world.setup.dir().join("errors.csv"));
    std::fs::write(&file, rows(3) + "bad,not an address,\n").unwrap();
    let run = |arguments: &[&str]| {
        let output = world.setup.noroshi(arguments).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let (clean, output) = run(&["import", file.to_str().unwrap(), "--errors", errors.to_str().unwrap()]);
    assert!(
        !clean
            && output.contains("code → data.code")
            && output.contains("3 imported, 1 rejected\n  line 5: email"),
        "{output}"
    );
    assert!(std::fs::read_to_string(errors).unwrap().contains("not an address"));
    let (clean, output) = run(&["export", "users"]);
    assert!(clean && output.lines().count() == 4 && output.contains("u2@example.com"), "{output}");
    assert!(run(&["send", "--everyone", "--rate", "100/s", "Hello"]).0);
    world.letters("u2", 1).await;
    assert!(run(&["import", "absent.csv"]).1.contains("cannot read absent.csv"));
}
