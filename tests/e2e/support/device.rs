//! Devices that do only what a test tells them.

use noroshi_desktop::{Dialer, Gateway, Link, LinkError, Preference, Trust, log_in};
use noroshi_protocol::{
    Ack, ClientFrame, Credentials, Event, EventKind, Hello, Notification, ServerFrame, Update,
};
use serde_json::{Value, json};

use super::{Reply, World, soon};

/// A registered desktop.
pub(crate) struct Device {
    pub(crate) credentials: Credentials,
    pub(crate) trust: Trust,
}

/// One of its connections.
pub(crate) struct Desktop {
    pub(crate) link: Link,
    pub(crate) replayed: Vec<String>,
    pub(crate) unread: Vec<String>,
    seen: std::collections::HashSet<String>,
}

impl World {
    pub(crate) async fn login_link(&self, user: &str) -> String {
        let device = self
            .api
            .send("POST", &format!("/v1/users/{user}/devices"), json!({"platform": "desktop"}))
            .await
            .expect(201);
        device["login_link"].as_str().unwrap().into()
    }

    /// Takes the reply to a sign-in.
    pub(crate) fn device_with(&self, credentials: Value) -> Device {
        Device { credentials: serde_json::from_value(credentials).unwrap(), trust: self.trust.clone() }
    }

    /// Adds the user too. In a cluster, its gateways are in the order that they were started.
    pub(crate) async fn device(&self, user: &str) -> Device {
        self.api.add_user(user).await;
        let mut credentials = log_in(&self.login_link(user).await, &self.trust).await.unwrap();
        let mut gateways = self.gateway_urls();
        std::mem::swap(&mut credentials.gateways, &mut gateways);
        assert!(credentials.gateways.iter().all(|url| gateways.contains(url)), "sign-in named {gateways:?}");
        Device { credentials, trust: self.trust.clone() }
    }
}

impl Device {
    /// A call with its token and no body.
    pub(crate) async fn call(&self, world: &World, method: &str, path: &str) -> Reply {
        Reply::to(world.api.anonymous(method, path).bearer_auth(&self.credentials.token)).await
    }

    /// To the first gateway.
    pub(crate) async fn websocket(&self) -> Desktop {
        self.connect(Preference::WebSocket, &[]).await
    }

    /// To the last gateway.
    pub(crate) async fn quic(&self) -> Desktop {
        self.connect(Preference::Quic, &[]).await
    }

    pub(crate) async fn dial(&self, transport: Preference, known: &[String]) -> Result<Link, LinkError> {
        let Credentials { gateways, quic_pin, token, .. } = &self.credentials;
        let gateway = if transport == Preference::Quic { gateways.last() } else { gateways.first() };
        let hello = Hello { token: token.clone(), known: known.into() };
        Dialer::new(&self.trust, quic_pin.as_deref(), transport)
            .dial(&Gateway::parse(gateway.unwrap()).unwrap(), hello)
            .await
    }

    /// Reads up to `synced`.
    pub(crate) async fn connect(&self, transport: Preference, known: &[String]) -> Desktop {
        let (mut link, mut replayed) = (self.dial(transport, known).await.unwrap(), Vec::new());
        loop {
            match soon(link.receive()).await.unwrap() {
                ServerFrame::Notification(notification) => replayed.push(notification.id),
                ServerFrame::Synced(synced) => {
                    return Desktop {
                        link,
                        seen: replayed.iter().cloned().collect(),
                        replayed,
                        unread: synced.unread,
                    };
                }
                other => panic!("during replay: {other:?}"),
            }
        }
    }
}

impl Desktop {
    /// Passes over repeats and further `synced` frames, which may come at any time.
    pub(crate) async fn next(&mut self) -> Result<ServerFrame, LinkError> {
        loop {
            match soon(self.link.receive()).await? {
                ServerFrame::Notification(notification) if !self.seen.insert(notification.id.clone()) => {}
                ServerFrame::Synced(_) => {}
                frame => return Ok(frame),
            }
        }
    }

    pub(crate) async fn notification(&mut self) -> Notification {
        match self.next().await.unwrap() {
            ServerFrame::Notification(notification) => *notification,
            other => panic!("expected a notification: {other:?}"),
        }
    }

    pub(crate) async fn update(&mut self) -> Update {
        match self.next().await.unwrap() {
            ServerFrame::Update(update) => update,
            other => panic!("expected an update: {other:?}"),
        }
    }

    pub(crate) async fn ack(&mut self, ids: &[&String]) {
        self.link
            .send(&ClientFrame::Ack(Ack { ids: ids.iter().copied().cloned().collect(), idle: false }))
            .await
            .unwrap();
    }

    /// Returns once the server has recorded it.
    pub(crate) async fn report(&mut self, id: &str, event: EventKind, action: Option<&str>) {
        self.link
            .send(&ClientFrame::Event(Event { id: id.into(), event, action: action.map(String::from) }))
            .await
            .unwrap();
        let frame = self.next().await.unwrap();
        assert!(matches!(&frame, ServerFrame::Recorded(recorded) if recorded.id == id), "{frame:?}");
    }
}
