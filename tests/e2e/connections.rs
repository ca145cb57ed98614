//! Clients that misbehave, and how their connections end.

use futures_util::{SinkExt, StreamExt};
use noroshi_desktop::Preference;
use noroshi_protocol::{Ack, ClientFrame, Close, Hello};
use serde_json::json;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::support::{Reply, Setup, World, eventually, soon};

on_both_profiles!(
    each_websocket_fault_has_its_close_code,
    quic_faults_have_the_same_codes,
    a_client_that_answers_no_ping_is_closed,
    a_revoked_device_is_told_and_cannot_return,
    a_slow_reader_is_dropped_and_catches_up_while_others_go_on,
    clients_are_told_when_the_server_stops,
    a_restarted_gateway_resets_its_old_quic_connections,
);

type Socket = WebSocketStream<TcpStream>;

async fn open(world: &mut World) -> Socket {
    let address = format!("127.0.0.1:{}", world.node("gateway").port);
    client_async(format!("ws://{address}/v1/connect"), TcpStream::connect(&address).await.unwrap())
        .await
        .unwrap()
        .0
}

async fn close_code(socket: &mut Socket) -> Option<Close> {
    loop {
        if let Message::Close(frame) = soon(socket.next()).await.unwrap().unwrap() {
            return Close::from_code(frame.unwrap().code.into());
        }
    }
}

async fn disconnected(world: &World, user: &str) {
    let path = format!("/v1/users/{user}/devices");
    eventually("the disconnect", async || {
        (world.api.list(&path, 1).await[0]["connected"] == false).then_some(())
    })
    .await;
}

async fn each_websocket_fault_has_its_close_code(setup: Setup) {
    let mut world = setup.with("gateway.hello_timeout = '3s'").start().await;
    let device = world.device("alice").await;
    let mut bystander = device.websocket().await;
    let hello = Message::text(
        json!({"type": "hello", "token": device.credentials.token, "from_the_future": 1}).to_string(),
    );
    let ack = Message::text(json!({"type": "ack", "ids": vec!["ntf_0000000000000001"; 1000]}).to_string());
    for (frames, expected) in [
        (vec![], Close::NoHello),
        (
            vec![Message::text(r#"{"type":"wave"}"#), Message::text(r#"{"type":"hello","token":"guess"}"#)],
            Close::BadToken,
        ),
        (vec![ack.clone()], Close::BadFrame),
        (vec![hello.clone(), Message::text("{not json")], Close::BadFrame),
        (vec![hello.clone(), Message::binary(vec![1])], Close::BadFrame),
        (vec![hello.clone(), Message::text(" ".repeat(100_000))], Close::FrameTooLarge),
        ([vec![hello], vec![ack; 10]].concat(), Close::TooManyFrames),
    ] {
        let mut socket = open(&mut world).await;
        for frame in frames {
            socket.send(frame).await.unwrap();
        }
        assert_eq!(close_code(&mut socket).await, Some(expected));
    }
    Reply::to(world.api.client.get(format!("{}/v1/connect", world.gateway_urls()[0])))
        .await
        .expect_problem(426, "upgrade_required");
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    assert_eq!(bystander.notification().await.id, id);
}

async fn quic_faults_have_the_same_codes(setup: Setup) {
    let world = setup.start().await;
    let mut device = world.device("alice").await;
    for (frame, expected) in [
        (ClientFrame::Hello(Hello { token: String::new(), known: Vec::new() }), Close::BadFrame),
        (ClientFrame::Ack(Ack { ids: vec!["x".repeat(70_000)], idle: false }), Close::FrameTooLarge),
    ] {
        let mut desktop = device.quic().await;
        let sent = desktop.link.send(&frame).await;
        assert_eq!(sent.and(desktop.next().await).unwrap_err().close(), Some(expected));
    }
    device.credentials.token.push('0');
    assert_eq!(device.dial(Preference::Quic, &[]).await.err().unwrap().close(), Some(Close::BadToken));
    device.credentials.quic_pin = Some("00".repeat(32));
    assert!(device.dial(Preference::Quic, &[]).await.err().unwrap().to_string().contains("certificate"));
}

async fn a_client_that_answers_no_ping_is_closed(setup: Setup) {
    let world = setup.with("gateway.heartbeat = '2s'").start().await;
    let mut awake = [world.device("alice").await.websocket().await, world.device("alice").await.quic().await];
    let _asleep = world.device("bob").await.websocket().await;
    let [websocket, quic] = &mut awake;
    let (first, second, id) = tokio::join!(websocket.notification(), quic.notification(), async {
        disconnected(&world, "bob").await;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        world.api.publish(json!({"to": "alice", "body": "x"})).await
    });
    assert_eq!([first.id, second.id], [id.clone(), id]);
}

async fn a_revoked_device_is_told_and_cannot_return(setup: Setup) {
    let mut world = setup.start().await;
    let (revoked, kept) = (world.device("alice").await, world.device("alice").await);
    let (connections, mut other) =
        ([revoked.websocket().await, revoked.quic().await], kept.websocket().await);
    // It must not depend on the bus.
    world.setup.cluster.iter().for_each(|cluster| cluster.redis_link.set_down(true));
    world.api.delete(&format!("/v1/users/alice/devices/{}", revoked.credentials.device)).await.expect(204);
    for mut desktop in connections {
        assert_eq!(desktop.next().await.unwrap_err().close(), Some(Close::Revoked));
    }
    world.setup.cluster.iter().for_each(|cluster| cluster.redis_link.set_down(false));
    world.ready().await;
    assert!(revoked.dial(Preference::Auto, &[]).await.err().unwrap().is_permanent());
    let id = world.api.publish(json!({"to": "alice", "body": "x"})).await;
    assert_eq!(other.notification().await.id, id);
}

async fn a_slow_reader_is_dropped_and_catches_up_while_others_go_on(setup: Setup) {
    let world = setup.with("gateway = { write_timeout = '3s', heartbeat = '1h' }").start().await;
    let slow = [world.device("slow-tcp").await, world.device("slow-udp").await];
    let _not_reading = (slow[0].websocket().await, slow[1].quic().await);
    let mut quick = world.device("quick").await.websocket().await;
    let publish =
        json!({"to": ["slow-tcp", "slow-udp", "quick"], "body": "x".repeat(30_000), "channels": ["desktop"]});
    let (ids, mut shown) = tokio::join!(world.api.publish_all(std::iter::repeat_n(publish, 500)), async {
        let mut shown = Vec::new();
        while shown.len() < 500 {
            shown.push(quick.notification().await.id);
        }
        shown
    });
    shown.sort();
    assert_eq!(shown, ids);
    for device in slow {
        disconnected(&world, &device.credentials.user).await;
        assert_eq!(device.websocket().await.replayed, ids);
    }
}

async fn clients_are_told_when_the_server_stops(setup: Setup) {
    let mut world = setup.start().await;
    let mut device = world.device("alice").await;
    device.credentials.gateways.truncate(1);
    let desktops = [device.websocket().await, device.quic().await];
    assert!(world.node("gateway").process.terminate().await.success());
    for mut desktop in desktops {
        assert_eq!(desktop.next().await.unwrap_err().close(), Some(Close::Restarting));
    }
}

async fn a_restarted_gateway_resets_its_old_quic_connections(setup: Setup) {
    // Without the reset, the client would wait for two of these.
    let mut world = setup.with("gateway.heartbeat = '4m'").start().await;
    let mut device = world.device("alice").await;
    device.credentials.gateways.truncate(1);
    let mut desktop = device.quic().await;
    world.crash("gateway").await;
    let sent = desktop.link.send(&ClientFrame::Ack(Ack { ids: vec!["x".repeat(100)], idle: false })).await;
    assert!(sent.and(desktop.next().await).unwrap_err().to_string().contains("reset"));
}
