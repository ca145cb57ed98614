use std::sync::Arc;

use noroshi_protocol::Notification;

use super::*;

/// An inbox and a screen on which every toast works.
struct Desk {
    presenter: Presenter,
    items: Vec<Item>,
    at: Instant,
    last_toast: ToastId,
}

impl Desk {
    fn new() -> Self {
        Self { presenter: Presenter::default(), items: Vec::new(), at: Instant::now(), last_toast: 0 }
    }

    fn receive(&mut self, count: usize, like: Notification) {
        for _ in 0..count {
            let id = format!("n{}", self.items.len());
            let notification = Arc::new(Notification { title: Some(id.clone()), id, ..like.clone() });
            self.items.push(Item { notification, stage: Stage::Arrived });
        }
    }

    fn present(&mut self, audience: Audience) -> Vec<String> {
        let mut seen = Vec::new();
        for step in self.presenter.plan(&self.items, audience, Timestamp::now(), self.at) {
            let (ids, stage) = match step {
                Step::Withdraw(id) => {
                    seen.push(format!("withdraw {id}"));
                    continue;
                }
                Step::Advance(ids, stage) => (ids, stage),
                Step::Show { toast, replacing, about } => {
                    self.last_toast += u32::from(replacing.is_none());
                    let (id, ids) =
                        (replacing.unwrap_or(self.last_toast), about.ids().map(String::from).collect());
                    seen.push(format!("{id}: {}", toast.title));
                    self.presenter.shown(id, replacing, about, self.at);
                    (ids, audience.stage_once_shown())
                }
            };
            let moved = self.items.iter_mut().filter(|item| ids.contains(&item.notification.id));
            moved.for_each(|item| item.stage = item.stage.max(stage));
        }
        seen
    }

    fn stages(&self) -> Vec<Stage> {
        self.items.iter().map(|item| item.stage).collect()
    }
}

const NOTHING: [&str; 0] = [];

fn plain() -> Notification {
    Notification::default()
}

#[test]
fn a_backlog_is_one_summary_but_for_what_is_critical() {
    let mut desk = Desk::new();
    desk.receive(1, Notification { priority: "critical".into(), ..plain() });
    desk.receive(300, plain());
    assert_eq!(desk.present(Audience::Shut), NOTHING);
    assert_eq!(desk.stages(), [Stage::Held; 301]);
    assert_eq!(desk.present(Audience::Present), ["1: 300 unread notifications", "2: n0"]);
    assert_eq!(desk.stages(), [Stage::Seen; 301]);
    assert_eq!(desk.present(Audience::Present), NOTHING);
}

#[test]
fn a_flood_grows_one_summary_until_it_is_over() {
    let mut desk = Desk::new();
    desk.receive(MAX_FLOOD, plain());
    assert_eq!(desk.present(Audience::Present).len(), MAX_FLOOD);
    for expected in ["21: 2 unread notifications", "21: 4 unread notifications"] {
        desk.receive(2, plain());
        assert_eq!(desk.present(Audience::Present), [expected]);
    }
    desk.at += FLOOD_WINDOW;
    desk.receive(1, plain());
    assert_eq!(desk.present(Audience::Present), ["22: n24"]);
}

#[test]
fn a_summary_never_names_what_is_gone() {
    let mut desk = Desk::new();
    desk.presenter.fell_behind();
    desk.receive(5, plain());
    desk.present(Audience::Present);
    desk.items.pop();
    assert_eq!(desk.present(Audience::Present), ["1: 4 unread notifications"]);
    desk.items.iter_mut().for_each(|item| item.stage = Stage::Read);
    assert_eq!(desk.present(Audience::Present), ["withdraw 1"]);
}

#[test]
fn a_collapse_key_reuses_its_toast() {
    let (mut desk, keyed) = (Desk::new(), Notification { collapse_key: Some("build".into()), ..plain() });
    desk.receive(1, keyed.clone());
    desk.present(Audience::Present);
    desk.receive(1, keyed);
    desk.items.remove(0);
    assert_eq!(desk.present(Audience::Present), ["1: n1"]);
}

#[test]
fn what_timed_out_before_an_empty_chair_is_summarized_on_return() {
    let mut desk = Desk::new();
    desk.receive(2, plain());
    assert_eq!(desk.present(Audience::Away), ["1: n0", "2: n1"]);
    assert_eq!(desk.presenter.on_response("me", 1, Response::Gone), None);
    assert_eq!(desk.present(Audience::Away), NOTHING);
    assert_eq!(desk.stages(), [Stage::Shown; 2]);
    assert_eq!(desk.present(Audience::Present), ["3: 1 unread notification"]);
    assert_eq!(desk.stages(), [Stage::Seen; 2]);
}

#[test]
fn what_expired_while_it_was_held_gets_no_toast() {
    let mut desk = Desk::new();
    desk.receive(1, Notification { expires_at: "2020-01-01T00:00:00Z".into(), ..plain() });
    assert_eq!(desk.present(Audience::Present), NOTHING);
}

#[test]
fn a_click_is_not_followed_by_a_dismissal() {
    let mut desk = Desk::new();
    desk.receive(1, plain());
    desk.present(Audience::Present);
    let click = Choice::Open { account: "me".into(), id: "n0".into(), button: Some(1) };
    assert_eq!(desk.presenter.on_response("me", 1, Response::Clicked(Some(1))), Some(click));
    assert_eq!(desk.presenter.on_response("me", 1, Response::Dismissed), None);
}
