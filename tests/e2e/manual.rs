//! The commands and examples that a new user copies.

use std::path::Path;
use std::process::Command;

use crate::support::{Process, Setup, free_port, program};

on_both_profiles!(each_example_publishes);

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a page's shell blocks in order, in an empty home folder, against a new server. It leaves
/// out those that build or start the server. Gives what they print, up to `last_words`.
async fn follow(page: &str, flags: &[&str], last_words: &str) -> String {
    let (home, address) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
    let mut serve = program("noroshi");
    serve.args(["serve", "--listen", &address]).args(flags).env("HOME", home.path());
    // Or the settings of a package that is installed here would be read.
    serve.env("NOROSHI_CONFIG", "/dev/null");
    let programs = Path::new(serve.get_program()).parent().unwrap().to_owned();
    let server = Process::start(serve, home.path().join("server.log"));
    server.prints("is listening").await;

    let text =
        std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap().replace("localhost:8080", &address);
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let script: String = blocks.filter(|block| !block.contains("scripts/")).collect();
    let mut shell = Command::new("bash");
    let wait = format!("timeout 80 sh -c 'until grep -q \"{last_words}\" shell.log; do sleep 0.1; done'");
    shell
        .args(["-euo", "pipefail", "-c", &format!("trap 'jobs -p | xargs -r kill' EXIT\n{script}{wait}")])
        .current_dir(home.path());
    shell
        .env_clear()
        .env("HOME", home.path())
        .env("NOROSHI_CONFIG", "/dev/null")
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    let mut shell = Process::start(shell, home.path().join("shell.log"));
    assert!(shell.exit().await.success() && !shell.output().contains("about:blank"));
    shell.output()
}

#[tokio::test]
async fn the_readme_gets_a_notification_to_a_desktop() {
    // As the client prints it, and not as the status quotes it.
    assert!(follow("README.md", &[], "Build finished$").await.contains("\"deliveries\""));
}

#[tokio::test]
async fn getting_started_ends_with_a_captured_mail() {
    follow("docs/getting-started.md", &["--sandbox"], "^Build 412 failed").await;
}

async fn each_example_publishes(setup: Setup) {
    let world = setup.start().await;
    for (interpreter, file) in [("bash", "publish.sh"), ("python3", "publish.py"), ("node", "publish.mjs")] {
        let mut command = tokio::process::Command::new(interpreter);
        command.arg(Path::new(ROOT).join("examples").join(file));
        let output = command
            .envs([
                ("NOROSHI_URL", &world.api.url),
                ("NOROSHI_KEY", &world.api.key),
                ("NOROSHI_SECRET", &world.api.secret),
            ])
            .env("no_proxy", "127.0.0.1")
            .output()
            .await
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(
            world.api.status(str::from_utf8(&output.stdout).unwrap().trim()).await["deliveries"][0]["user"],
            "alice"
        );
    }
}
