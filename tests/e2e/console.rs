//! Who may use the console, and the record of what they do.

use noroshi_loadtest::simulators::Fault;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::{Api, Reply, Setup, World, eventually};

on_both_profiles!(
    a_link_works_once_and_a_session_needs_its_header,
    roles_hold_and_changes_are_audited,
    vitals_and_user_search
);

const PASSWORD: &str = "a long password";

struct Session {
    api: Api,
    cookie: String,
    csrf: String,
}

async fn enter(api: &Api, path: &str, body: Value) -> Reply {
    Reply::to(
        api.anonymous("POST", &format!("/console/api/{path}")).header("x-noroshi-csrf", "none").json(&body),
    )
    .await
}

async fn join(api: &Api, link: &str) -> Reply {
    enter(
        api,
        "join",
        json!({"code": link.trim().rsplit('/').next(), "name": " Root ", "password": PASSWORD}),
    )
    .await
}

impl Session {
    fn new(api: &Api, reply: Reply) -> Self {
        let cookie = reply.headers.get("set-cookie").map(|it| it.to_str().unwrap().to_owned());
        let csrf = reply.expect(200)["csrf"].as_str().unwrap().into();
        assert!(cookie.as_ref().unwrap().contains("HttpOnly; SameSite=Strict"));
        Self { api: api.clone(), cookie: cookie.unwrap().split(';').next().unwrap().into(), csrf }
    }

    async fn first(world: &World) -> Self {
        Self::new(&world.api, join(&world.api, &world.first_link()).await)
    }

    fn with_cookie(&self, method: &str, path: &str) -> RequestBuilder {
        self.api
            .anonymous(method, path)
            .header("cookie", format!("other=1; {}", self.cookie))
            .header("x-noroshi-app", "1")
    }

    async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        Reply::to(self.with_cookie(method, path).header("x-noroshi-csrf", &self.csrf).json(&body)).await
    }

    async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, json!(null)).await
    }
}

async fn a_link_works_once_and_a_session_needs_its_header(setup: Setup) {
    let mut world = setup.start().await;
    world.crash("api").await;
    let output = world.nodes[0].process.output();
    let (api, links) =
        (&world.api, Vec::from_iter(output.split_whitespace().filter(|word| word.contains("#/join/"))));
    let code = links[1].rsplit('/').next();
    enter(api, "join", json!({"code": code, "name": "root", "password": "short"}))
        .await
        .expect_problem(422, "invalid_field");
    let root = Session::new(api, join(api, links[1]).await);
    for link in links {
        join(api, link).await.expect(401);
    }

    root.get("/v1/users").await.expect(200);
    let forged = || root.with_cookie("PUT", "/v1/users/x").body("{}");
    Reply::to(forged()).await.expect(401);
    Reply::to(forged().header("x-noroshi-csrf", "guess")).await.expect(401);
    Reply::to(forged().header("x-noroshi-csrf", &root.csrf).header("sec-fetch-site", "same-site"))
        .await
        .expect(403);
    let sign_in = json!({"name": "ROOT", "password": PASSWORD});
    Reply::to(api.anonymous("POST", "/console/api/session").json(&sign_in)).await.expect(403);
    api.get("/console/api/operators").await.expect(401);

    let other = Session::new(api, enter(api, "session", sign_in.clone()).await);
    let change = |current| json!({"current": current, "new": "another password"});
    root.send("PUT", "/console/api/password", change("wrong")).await.expect(422);
    root.send("PUT", "/console/api/password", change(PASSWORD)).await.expect(204);
    other.get("/v1/users").await.expect(401);
    root.send("DELETE", "/console/api/session", json!(null)).await.expect(204);
    root.get("/v1/users").await.expect(401);

    let invite = world.setup.noroshi(&["operator", "invite", "root"]).output().unwrap();
    let root = Session::new(api, join(api, str::from_utf8(&invite.stdout).unwrap()).await);
    world
        .setup
        .sql("UPDATE operator_tokens SET expires_at = 0", "UPDATE operator_tokens SET expires_at = 0")
        .await;
    root.get("/v1/users").await.expect(401);
    let guess = async || {
        Some(enter(api, "session", json!({"name": "root", "password": "a guess"})).await.status)
            .filter(|&it| it != 401)
    };
    assert_eq!(eventually("the limit on guesses", guess).await, 429);
}

async fn roles_hold_and_changes_are_audited(setup: Setup) {
    let world = setup.start().await;
    let (root, operators) = (Session::first(&world).await, "/console/api/operators");
    let link =
        root.send("POST", operators, json!({"name": "guest", "role": "viewer"})).await.expect(201)["link"]
            .take();
    let guest = Session::new(&world.api, join(&world.api, link.as_str().unwrap()).await);
    guest.get("/v1/users").await.expect(200);
    for (method, path) in [
        ("PUT", "/v1/users/a"),
        ("POST", "/v1/notifications"),
        ("GET", "/v1/keys"),
        ("GET", operators),
        ("POST", "/console/api/apps"),
        ("GET", "/console/api/audit"),
        ("POST", "/console/api/operators/root/link"),
    ] {
        guest.send(method, path, json!({})).await.expect_problem(403, "forbidden");
    }
    root.send("PATCH", &format!("{operators}/Root"), json!({"role": "viewer"})).await.expect(422);
    root.send("PATCH", &format!("{operators}/guest"), json!({"role": "admin"})).await.expect(204);
    guest.send("PUT", "/v1/users/a", json!({})).await.expect(200);
    let unsaved = json!({"template": {"body": "Hi {{ user.id }}"}, "user": {"id": "a"}});
    assert_eq!(
        guest.send("POST", "/v1/templates/new/preview", unsaved).await.expect(200)["sms"]["body"],
        "Hi a"
    );
    root.send("DELETE", &format!("{operators}/guest"), json!(null)).await.expect(204);
    guest.get("/v1/users").await.expect(401);

    let audit = root.get("/console/api/audit?limit=3").await.expect(200);
    let entries = audit["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["operator"], it["action"], it["request"], it["status"]]));
    assert_eq!(
        Value::from_iter(entries),
        json!([
            ["root", "Remove an operator", "DELETE /console/api/operators/guest", 204],
            ["guest", "Create or replace a user", "PUT /v1/users/a", 200],
            ["root", "Change an operator's role", "PATCH /console/api/operators/guest", 204],
        ])
    );
    assert_eq!(world.setup.count("audit WHERE status = 403 AND operator = 'guest'").await, 4);
}

async fn vitals_and_user_search(setup: Setup) {
    let world = setup.start().await;
    let (root, _desktop) = (Session::first(&world).await, world.device("ab").await.websocket().await);
    world.mail.fail_for("b@example.com", Fault::Refuse(550, "5.1.1 no such user".into()));
    for (user, phone) in [("a", "+819012345678"), ("ab🔥", "+819012345678"), ("b", "+819012345679")] {
        world.api.publish(json!({"to": {"id": user, "email": format!("{}@example.com", &user[..1]), "phone": phone}, "body": "x", "channels": ["email"]})).await;
    }
    let vitals = eventually("the calls to be noted", async || {
        let vitals = root.get("/console/api/vitals").await.expect(200);
        let sum = |outcome: &str| {
            vitals["minutes"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|it| it["providers"]["relay"][outcome].as_u64())
                .sum::<u64>()
        };
        let connected: u64 =
            vitals["nodes"].as_array()?.iter().filter_map(|it| it["connections"].as_u64()).sum();
        ((sum("accepted"), sum("refused"), connected) == (2, 1, 1)).then_some(vitals)
    });
    assert_eq!(
        vitals.await["providers"],
        json!([{"name": "relay", "channel": "email", "breaker_open": false}])
    );

    for (query, ids) in [
        ("prefix=ab", json!(["ab", "ab🔥"])),
        ("email=A@Example.com", json!(["a", "ab🔥"])),
        ("phone=%2B819012345679", json!(["b"])),
    ] {
        let found = world.api.list(&format!("/v1/users?{query}"), 1).await;
        assert_eq!(Value::from_iter(found.iter().map(|it| it["id"].clone())), ids);
    }
}
