//! The load tester, as its users run it.

use serde_json::json;

use crate::sms::{PHONE, text};
use crate::support::{Process, Reply, Setup, aimed_at, free_port, loadtest, report_of};

on_both_profiles!(aimed_at_a_server_it_reaches_nobody, the_simulators_run_as_a_command);

async fn passes(arguments: &str) -> serde_json::Value {
    let (code, report) = report_of(loadtest(arguments)).await;
    assert_eq!(code, 0, "{report}");
    report
}

async fn aimed_at_a_server_it_reaches_nobody(setup: Setup) {
    let world = setup.start().await;
    for arguments in ["connections --count 40 --hold 0s --transport quic", "providers smtp --count 40"] {
        let (code, report) = report_of(aimed_at(&world, arguments)).await;
        assert_eq!(code, 0, "{report}");
        assert_eq!(["accepted", "delivered", "lost"].map(|count| &report["ledger"][count]), [40, 40, 0]);
    }
    assert_eq!((world.mail.count(), world.setup.count("users").await), (0, 0));
    assert_eq!(world.api.get("/v1/stats").await.expect(200)["total"]["accepted"], 0);
}

async fn the_simulators_run_as_a_command(setup: Setup) {
    let (port, dir) = (free_port(), setup.dir().join("simulators"));
    let mut command = loadtest(&format!("providers --serve --port {port} --smtp-port {}", free_port()));
    command.arg("--dir").arg(&dir);
    let simulators = Process::start(command, setup.dir().join("simulators.log"));
    simulators.prints("See what arrived").await;
    let settings = std::fs::read_to_string(dir.join("noroshi.toml")).unwrap();
    let world = setup.with_table(&settings).without_relay().start().await;
    let control = |method: &str, path: &str| {
        world.api.client.request(method.parse().unwrap(), format!("http://127.0.0.1:{port}/control{path}"))
    };
    Reply::to(control("PUT", "/twilio").body(r#"{"fail":503}"#)).await.expect(204);
    Reply::to(control("PUT", "/vonage").body(r#"{"receipts":"delivered"}"#)).await.expect(204);
    world.api.counts(&world.api.publish(text("hello")).await, "delivered", 1).await;
    assert_eq!(Reply::to(control("GET", "/vonage")).await.expect(200)[0]["to"], PHONE);
    assert_eq!(Reply::to(control("GET", "")).await.expect(200)["twilio"], 0);
}

#[tokio::test]
async fn each_scenario_passes_at_a_small_size() {
    for (arguments, delivered) in [
        ("providers apns --count 1000", 1000),
        ("connections --count 30 --hold 0s --tls", 30),
        ("day --scale 0.0001", 1600),
        ("relay --count 200", 200),
    ] {
        assert_eq!(passes(arguments).await["ledger"]["delivered"], delivered, "{arguments}");
    }
    passes("reconnect-storm --count 50").await;
    passes("history --deliveries 5000").await;
    passes("import --rows 12000 --crash").await;
}

#[tokio::test]
async fn compare_fills_its_table() {
    let report = passes("compare --runs 1 --scale 0.002 --only noroshi,nchan-redis,nats").await;
    for figure in ["single_noroshi", "long_log_noroshi", "broadcast_nchan_redis", "p50_nats"] {
        assert!(report[figure].as_f64() > Some(0.0), "{figure} in {report}");
    }
    assert!(report["single_ntfy"].is_null() && !report["warnings"].to_string().contains("lost"), "{report}");
}

#[tokio::test]
async fn a_missed_bound_fails_the_run_and_the_page_says_so() {
    let dir = tempfile::tempdir().unwrap();
    let mut command =
        loadtest("latency --users 10 --rate 50 --duration 1s --slo p99_ms<0.001,reconnects<1000");
    command.arg("--html").arg(dir.path().join("report.html"));
    let (code, report) = report_of(command).await;
    assert_eq!((code, report["failures"].as_array().unwrap().len()), (1, 1), "{report}");
    let page = std::fs::read_to_string(dir.path().join("report.html")).unwrap();
    assert!(
        page.contains("<svg") && page.contains("class=failed>p99_ms") && !page.contains("src="),
        "{page}"
    );
}

/// One after the other, since each is many processes.
#[tokio::test]
async fn chaos_passes_on_both_profiles() {
    assert_eq!(passes("chaos --seed 2 --faults 11 --rate 60").await["faults"].as_f64(), Some(11.0));

    let report = passes("chaos --seed 2 --faults 20 --rate 60 --cluster").await;
    assert_eq!(report["server"], "6 processes on PostgreSQL and Redis");
}

#[tokio::test]
async fn chaos_notices_each_planted_fault() {
    let plant = "chaos --faults 0 --rate 60 --patience 12s --plant loss,duplicate,repeat,opt-out,ack";
    let (code, report) = report_of(loadtest(plant)).await;
    let found = [
        "/ledger/lost",
        "/ledger/duplicated",
        "/unexplained_repeats",
        "/mails_after_an_opt_out",
        "/mails_after_a_timely_ack",
    ]
    .map(|count| report.pointer(count).unwrap().as_f64() > Some(0.0));
    assert_eq!(json!([code, found]), json!([1, [true, true, true, true, true]]), "{report}");
}
