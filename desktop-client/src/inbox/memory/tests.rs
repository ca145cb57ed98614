use super::*;

/// As the first release wrote it. Every later one must read it.
const VERSION_1: &str = r#"{"version":1}
{"gone":"a"}
{"kept":{"notification":{"id":"b","body":"x"},"stage":"seen"}}
{"kept":{"notification":{"id":"c","body":"y"},"stage":"arrived"}}
{"advanced":{"id":"c","stage":"held"}}
{"advanced":{"id":"b","stage":"read"}}
{"event":{"id":"a","event":"dismissed"}}
{"event":{"id":"b","event":"clicked","action":"logs"}}
{"recorded":{"id":"a","event":"dismissed"}}
"#;
const CLICK: &str = r#"{"type":"event","id":"b","event":"clicked","action":"logs"}"#;

fn note(id: &str) -> Notification {
    Notification { id: id.into(), ..Default::default() }
}

fn frames(memory: &mut Memory) -> Vec<String> {
    memory.take_frames().unwrap().iter().map(ClientFrame::encode).collect()
}

fn stages(memory: &Memory) -> Vec<(&str, Stage)> {
    memory.items().map(|item| (item.id(), item.stage)).collect()
}

fn file(content: impl AsRef<[u8]>) -> (tempfile::TempDir, std::path::PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("inbox.jsonl");
    std::fs::write(&path, content).unwrap();
    (dir, path)
}

#[test]
fn everything_survives_restarts_and_a_torn_last_line() {
    let (_dir, path) = file(format!(r#"{VERSION_1}{{"gone":"d"#));
    for _ in 0..2 {
        let mut memory = Memory::open(&path).unwrap();
        assert_eq!(["a", "b", "c", "d"].map(|id| memory.is_news(&note(id))), [false, false, false, true]);
        assert_eq!(stages(&memory), [("b", Stage::Read), ("c", Stage::Held)]);
        memory.on_connected();
        assert_eq!(frames(&mut memory), [CLICK]);
    }
    assert!(!path.with_extension("damaged").exists());
}

#[test]
fn a_damaged_file_is_set_aside_and_its_sound_lines_are_kept() {
    let damaged = VERSION_1.replace(r#"{"gone":"a"}"#, "\0\0 not JSON");
    let (_dir, path) = file(&damaged);
    let mut memory = Memory::open(&path).unwrap();
    memory.on_connected();
    assert_eq!(frames(&mut memory), [CLICK]);
    assert_eq!(std::fs::read_to_string(path.with_extension("damaged")).unwrap(), damaged);
}

#[test]
fn a_file_from_a_newer_release_is_left_alone() {
    let (_dir, path) = file("{\"version\":2}\n");
    assert_eq!(Memory::open(&path).err().unwrap().to_string(), "a newer release wrote it");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "{\"version\":2}\n");
}

#[test]
fn an_ack_is_idle_until_somebody_has_seen_it() {
    let mut memory = Memory::default();
    memory.keep(note("a"), Stage::Arrived);
    assert_eq!(frames(&mut memory), [""; 0]);
    for stage in [Stage::Held, Stage::Shown] {
        memory.advance("a", stage);
        assert_eq!(frames(&mut memory), [r#"{"type":"ack","ids":["a"],"idle":true}"#]);
    }
    memory.advance("a", Stage::Seen);
    memory.advance("a", Stage::Held);
    for _connection in 0..2 {
        assert_eq!(frames(&mut memory), [r#"{"type":"ack","ids":["a"]}"#]);
        memory.on_connected();
    }
}

#[test]
fn nothing_is_acknowledged_while_the_disk_fails() {
    let (dir, path) = file(VERSION_1);
    let mut memory = Memory::open(&path).unwrap();
    memory.journal.as_mut().unwrap().make_unwritable();
    std::fs::remove_dir_all(&dir).unwrap();
    memory.keep(note("d"), Stage::Seen);
    assert!(memory.take_frames().is_err());

    std::fs::create_dir(&dir).unwrap();
    memory.acknowledge("d");
    assert_eq!(frames(&mut memory), [r#"{"type":"ack","ids":["d"]}"#]);
    assert!(Memory::open(&path).unwrap().is_unread("d"));
}

#[test]
fn a_newer_notification_wins_its_collapse_key_in_either_order() {
    let keyed = |id| Notification { collapse_key: Some("build".into()), ..note(id) };
    let mut memory = Memory::default();
    memory.keep(keyed("b"), Stage::Seen);
    memory.keep(note("a0"), Stage::Seen);
    assert!(!memory.is_news(&keyed("a")) && memory.is_news(&keyed("c")) && memory.is_news(&note("a")));
    assert_eq!(memory.replaced_by(&keyed("c")), ["b"]);
}

#[test]
fn what_is_held_is_bounded() {
    let mut memory = Memory::default();
    for number in 0..MAX_IDS + 50 {
        memory.keep(Notification { body: "狼".repeat(1000), ..note(&format!("{number:05}")) }, Stage::Held);
    }
    assert_eq!((memory.unread().count(), memory.unread().next().unwrap().id.as_str()), (MAX_IDS, "00050"));
    assert_eq!(memory.unread().next().unwrap().body, "狼".repeat(666) + "…");
    for number in 0..MAX_UNSENT + 50 {
        memory.queue(Event { id: format!("{number:05}"), event: EventKind::Opened, action: None });
    }
    assert_eq!((memory.items().count(), memory.unsent.len()), (MAX_READ, MAX_UNSENT));
}

#[test]
fn sensitive_content_stays_off_the_disk_and_on_the_server_until_it_is_seen() {
    let (_dir, path) = file(r#"{"version":1}"#.to_owned() + "\n");
    let mut memory = Memory::open(&path).unwrap();
    for id in ["held", "seen"] {
        memory.keep(Notification { body: "hush".into(), sensitive: true, ..note(id) }, Stage::Arrived);
        memory.advance(id, Stage::Held);
    }
    memory.advance("seen", Stage::Seen);
    assert_eq!(frames(&mut memory), [r#"{"type":"ack","ids":["seen"]}"#]);
    for _appended_and_then_rewritten in 0..2 {
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "{\"version\":1}\n{\"gone\":\"seen\"}\n");
        memory.journal.as_mut().unwrap().close();
        memory.sync().unwrap();
    }
}
