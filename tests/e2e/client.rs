//! The client library, on networks that fail.

use std::path::Path;

use noroshi_desktop::{Client, Command, Dialer, Gateway, Inbox, Notice, Preference, Stage, Stopped};
use noroshi_protocol::{ClientFrame, Event, EventKind, Hello, ServerFrame};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::support::{Device, Proxy, Setup, World, soon};

on_both_profiles!(
    quic_comes_first_and_websocket_when_udp_does_not_work,
    a_half_open_connection_is_noticed,
    quic_moves_to_a_new_socket_with_its_connection,
    nothing_is_shown_twice_across_restarts,
    an_event_made_offline_is_sent_later,
    what_could_not_be_shown_is_not_acknowledged,
    only_a_refused_token_stops_a_client,
);

/// A running client, whose notices come as short lines.
struct Running {
    notices: mpsc::UnboundedReceiver<String>,
    inbox: Inbox,
    commands: mpsc::Sender<Command>,
    task: JoinHandle<Result<(), Stopped>>,
}

impl Running {
    fn start(device: &Device, preference: Preference, state: Option<&Path>) -> Self {
        let inbox = state.map(|path| Inbox::open(path).unwrap()).unwrap_or_default();
        let dialer = Dialer::new(&device.trust, device.credentials.quic_pin.as_deref(), preference);
        let client = Client::new(&device.credentials, dialer, inbox.clone(), Stage::Seen).unwrap();
        let ((tell, notices), (commands, mut orders)) = (mpsc::unbounded_channel(), mpsc::channel(8));
        let on_notice = move |notice: Notice| {
            let line = match notice {
                Notice::Arrived(notification) if notification.body == "unshowable" => {
                    return Err(std::io::Error::other("no screen"));
                }
                Notice::Arrived(notification) => format!("show {}", notification.id),
                Notice::Online(_, transport) => format!("online {transport:?}"),
                Notice::Offline { cause, .. } => format!("offline {cause}"),
                Notice::Withdrawn(id, _) => format!("withdraw {id}"),
                Notice::Synced => "synced".into(),
                Notice::Changed => return Ok(()),
            };
            tell.send(line).map_err(std::io::Error::other)
        };
        let task = tokio::spawn(async move { client.run(&mut orders, on_notice).await });
        Self { notices, inbox, commands, task }
    }

    /// The rest of the next line that starts with this word.
    async fn next(&mut self, word: &str) -> String {
        loop {
            if let Some(rest) = soon(self.notices.recv()).await.unwrap().strip_prefix(word) {
                return rest.trim().into();
            }
        }
    }

    /// The lines from `online` to `synced`.
    async fn catch_up(&mut self) -> Vec<String> {
        self.next("online").await;
        let mut lines = Vec::new();
        while let Some(line) = soon(self.notices.recv()).await.filter(|line| line != "synced") {
            lines.push(line);
        }
        lines
    }

    async fn stop(self) {
        drop(self.commands);
        self.task.await.unwrap().unwrap();
    }
}

async fn behind_proxy(world: &mut World) -> (Device, Proxy) {
    let (mut device, proxy) = (world.device("alice").await, Proxy::start(world.node("gateway").port).await);
    device.credentials.gateways = vec![proxy.url()];
    (device, proxy)
}

async fn quic_comes_first_and_websocket_when_udp_does_not_work(setup: Setup) {
    let mut world = setup.with("gateway.heartbeat = '2s'").start().await;
    let (device, proxy) = behind_proxy(&mut world).await;
    let all = usize::MAX;
    // Nothing passes; only the start of the handshake does; only small datagrams do.
    for (count, bytes, tcp, expected) in
        [(0, all, true, "WebSocket"), (3, all, true, "WebSocket"), (all, 1200, false, "Quic")]
    {
        proxy.limit_udp(count, bytes);
        // A busy machine may lose QUIC the race, so TCP is shut where QUIC must win.
        proxy.set_down(!tcp);
        let mut client = Running::start(&device, Preference::Auto, None);
        assert_eq!(client.next("online").await, expected);
        client.next("synced").await;
        if expected == "Quic" {
            proxy.limit_udp(0, 0);
            proxy.set_down(false);
        }
        let id = world.api.publish(json!({"to": "alice", "body": "x".repeat(5000)})).await;
        while client.next("show").await != id {}
        client.stop().await;
    }
}

async fn a_half_open_connection_is_noticed(setup: Setup) {
    let mut world = setup.with("gateway.heartbeat = '1s'").start().await;
    let (device, proxy) = behind_proxy(&mut world).await;
    let mut client = Running::start(&device, Preference::WebSocket, None);
    client.next("synced").await;
    proxy.silence();
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    assert_eq!(client.next("offline").await, "the server stopped answering");
    assert_eq!(client.catch_up().await, [format!("show {id}")]);
}

async fn quic_moves_to_a_new_socket_with_its_connection(setup: Setup) {
    let world = setup.start().await;
    let Device { credentials, trust } = world.device("alice").await;
    let dialer = Dialer::new(&trust, credentials.quic_pin.as_deref(), Preference::Quic);
    let hello = Hello { token: credentials.token, known: Vec::new() };
    let mut link = dialer.dial(&Gateway::parse(&credentials.gateways[0]).unwrap(), hello).await.unwrap();
    for _ in 0..3 {
        let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
        while !matches!(soon(link.receive()).await.unwrap(), ServerFrame::Notification(it) if it.id == id) {}
        dialer.network_changed();
        link.send(&ClientFrame::Event(Event { id: id.clone(), event: EventKind::Opened, action: None }))
            .await
            .unwrap();
        while !matches!(soon(link.receive()).await.unwrap(), ServerFrame::Recorded(it) if it.id == id) {}
    }
}

async fn nothing_is_shown_twice_across_restarts(setup: Setup) {
    let world = setup.start().await;
    let (device, state) = (world.device("alice").await, world.setup.dir().join("state.jsonl"));
    let mut all = Vec::new();
    for count in [3, 300] {
        let ids = world
            .api
            .publish_all((0..count).map(|_| json!({"to": "alice", "body": "x", "channels": ["desktop"]})))
            .await;
        let mut client = Running::start(&device, Preference::Auto, Some(&state));
        assert_eq!(client.catch_up().await, ids.iter().map(|id| format!("show {id}")).collect::<Vec<_>>());
        world.api.ends(&ids[count - 1], "desktop", "delivered").await;
        client.stop().await;
        all.extend(ids);
    }
    // As if every ack had been lost, and one was read elsewhere meanwhile.
    let forget_acks = "UPDATE recipients SET inbox = 1, acked_at = NULL, confirmed_at = NULL";
    world.setup.sql(forget_acks, forget_acks).await;
    device.websocket().await.report(&all[1], EventKind::Opened, None).await;
    let mut client = Running::start(&device, Preference::Auto, Some(&state));
    assert_eq!(client.catch_up().await, [format!("withdraw {}", all[1])]);
    world.api.ends(&all[0], "desktop", "delivered").await;
}

async fn an_event_made_offline_is_sent_later(setup: Setup) {
    let mut world = setup.start().await;
    let ((device, proxy), state) = (behind_proxy(&mut world).await, world.setup.dir().join("state.jsonl"));
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    let mut client = Running::start(&device, Preference::WebSocket, Some(&state));
    client.next("synced").await;
    proxy.set_down(true);
    client.next("offline").await;
    client.inbox.report([Event { id: id.clone(), event: EventKind::Opened, action: None }]).unwrap();
    client.stop().await;
    assert_eq!(world.api.status(&id).await["counts"]["opened"], 0);

    proxy.set_down(false);
    let _client = Running::start(&device, Preference::WebSocket, Some(&state));
    world.api.status_when(&id, |status| status["counts"]["opened"] == 1).await;
}

async fn what_could_not_be_shown_is_not_acknowledged(setup: Setup) {
    let world = setup.start().await;
    let device = world.device("alice").await;
    let id = world.api.publish(json!({"to": "alice", "body": "unshowable"})).await;
    let client = Running::start(&device, Preference::Auto, None);
    assert!(matches!(soon(client.task).await.unwrap(), Err(Stopped::Local(_))));
    assert_eq!(device.connect(Preference::WebSocket, std::slice::from_ref(&id)).await.replayed, [id]);
}

async fn only_a_refused_token_stops_a_client(setup: Setup) {
    let mut world = setup.start().await;
    let (device, _proxy) = behind_proxy(&mut world).await;
    let mut client = Running::start(&device, Preference::WebSocket, None);
    client.next("synced").await;
    world.node("gateway").process.kill();
    for _ in 0..3 {
        client.next("offline").await;
    }
    world.node("gateway").process.start_again();
    client.next("synced").await;
    world.api.delete(&format!("/v1/users/alice/devices/{}", device.credentials.device)).await.expect(204);
    assert!(matches!(soon(client.task).await.unwrap(), Err(Stopped::SignedOut(_))));
}
