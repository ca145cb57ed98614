//! Starts this process's roles, and stops them in order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use noroshi_bus::Bus;
use noroshi_core::link::Links;
use noroshi_dispatcher::Dispatcher;
use noroshi_gateway::Gateway;
use noroshi_store::Store;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::{Config, LogFormat, Role};
use crate::heartbeat::{self, Heartbeat};
use crate::net::{bind, local_url};
use crate::{metrics, sampler, tls, welcome};

/// Supervisors commonly kill a process 30 s after asking it to stop.
const STOP_WITHIN: Duration = Duration::from_secs(25);

/// Kept from WebSockets, for the databases, providers and publishers.
const SPARE_FILES: usize = 2000;

pub(crate) async fn run(mut config: Config) -> Result<()> {
    config.check_for_serving()?;
    start_logging(&config.log, config.log_format)?;
    let recorder = metrics::record(&config.metrics, &config.role_names())?;

    let https = config.tls.as_ref().map(tls::configured).transpose()?;
    let _lock = config.is_embedded().then(|| config.data_dir()?.lock()).transpose()?;
    // Each connection is a file, and the usual soft limit is 1,024.
    let files = rlimit::increase_nofile_limit(u64::MAX).map_or(usize::MAX, |files| files as usize);
    let (tcp, udp) = bind(config.listen, config.has(Role::Gateway) && config.gateway.quic)?;
    let local_url = local_url(tcp.local_addr()?, https.is_some());
    let public_url = config.public_url.clone().unwrap_or_else(|| local_url.clone());
    let (providers, alerts) = config.take_providers(&public_url)?;
    let stop_requested = stop_requested()?;

    let (store, outbox) = Store::open(&config.location()?).await?;
    let bus = connect_bus(&config, &store).await?;
    tokio::spawn(bus.clone().carry(outbox));
    let (generated, quic_pin) = tls::generated(&store).await?;
    let own_url = if https.is_some() { &public_url } else { &local_url };
    let mut welcome = welcome::prepare(&config, &store, own_url, &public_url, &providers).await?;

    let links = Arc::new(Links::new(&public_url, &store.link_secret().await?));
    if config.has(Role::Dispatcher) && !config.has(Role::Api) && config.public_url.is_none() {
        tokio::spawn(follow_the_api(store.clone(), links.clone()));
    }
    let (mut router, stop_http) = (Router::new(), CancellationToken::new());
    let listeners = TaskTracker::new();
    if config.has(Role::Api) {
        store.set_api_url(public_url.clone()).await?;
        tokio::spawn(heartbeat::enforce_backlog(store.clone(), config.limits.backlog));
        let api = noroshi_api::Service::new(
            store.clone(),
            noroshi_api::Settings {
                public_url: public_url.clone(),
                quic_pin,
                accounts: providers.accounts(),
                links: links.clone(),
                webhooks: config.webhooks.clone(),
                stopping: stop_http.clone(),
                failed_sign_ins: config.limits.failed_sign_ins,
                sandbox: config.sandbox,
            },
        );
        router = router.merge(api.router());
        welcome += &serve_senders(&config, &api, &https, &listeners, &stop_http)?;
    }
    let mut gateway = None;
    if config.has(Role::Gateway) {
        let limits = noroshi_gateway::Limits {
            sockets: files - SPARE_FILES.min(files / 4),
            failed_sign_ins: config.limits.failed_sign_ins,
        };
        let gateway =
            gateway.insert(Gateway::start(store.clone(), &bus, config.gateway.clone(), limits).await);
        router = router.merge(gateway.router::<noroshi_api::Socket>());
        if let Some(udp) = udp {
            gateway
                .listen_quic(udp, https.clone().unwrap_or(generated), &store.quic_reset_secret().await?)
                .map_err(anyhow::Error::from_boxed)?;
        }
    }
    let gateway_url = gateway.is_some().then(|| config.gateway.url.clone().unwrap_or(public_url));
    let needs_bus = !config.has(Role::Api);
    let beating = Heartbeat {
        store: store.clone(),
        bus: bus.clone(),
        gateway_url,
        dispatches: config.has(Role::Dispatcher),
        needs_bus,
    }
    .start()
    .await;
    let mut dispatcher = None;
    if config.has(Role::Dispatcher) {
        let settings = noroshi_dispatcher::Settings {
            retry: config.retry,
            outage_grace: config.outage_grace,
            sandbox: config.sandbox,
            mail: config.mail.clone(),
            links,
            retention: config.retention,
            webhooks: config.webhooks.clone(),
        };
        dispatcher = Some(Dispatcher::start(store.clone(), &bus, providers, alerts, settings).await);
    }

    tokio::spawn(sampler::run(store.clone(), config.role_names(), gateway.clone(), dispatcher.clone()));
    if let Some(recorder) = recorder {
        let sources = metrics::Sources {
            recorder,
            store: store.clone(),
            bus: bus.clone(),
            gateway: gateway.clone(),
            readiness: beating.readiness(),
        };
        if let Some(address) = config.metrics.listen {
            let (listener, only_metrics) = (
                bind(address, false).context("metrics.listen")?.0,
                sources.clone().router(config.metrics.token.as_ref()),
            );
            tokio::spawn(noroshi_api::serve(
                listener,
                None,
                only_metrics,
                config.trusted_proxies.clone(),
                CancellationToken::new(),
            ));
        }
        router = config
            .metrics
            .token
            .iter()
            .fold(router, |router, token| router.merge(sources.clone().router(Some(token))));
    }
    listeners.spawn(noroshi_api::serve(
        tcp,
        https,
        noroshi_api::with_basics(router, beating.readiness()),
        config.trusted_proxies.clone(),
        stop_http.clone(),
    ));
    welcome::print(&welcome);

    stop_requested.await;
    tracing::info!("stopping");
    stop_http.cancel();
    let drain = async {
        // The dispatcher goes on meanwhile, for the clients that are still here.
        if let Some(gateway) = &gateway {
            gateway.stop().await;
        }
        if let Some(dispatcher) = &dispatcher {
            dispatcher.stop().await;
        }
        listeners.close();
        listeners.wait().await;
        let _ = store.close().await;
    };
    tokio::select! {
        biased;
        _ = beating.wind_down() => {}
        drained = tokio::time::timeout(STOP_WITHIN, drain) => {
            drained.unwrap_or_else(|_| tracing::warn!("stopping with work in flight; it will be taken up again"));
        }
    }
    Ok(())
}

/// Starts the listeners for other systems' protocols, and says where they are.
fn serve_senders(
    config: &Config,
    api: &noroshi_api::Service,
    tls: &Option<rustls::ServerConfig>,
    tasks: &TaskTracker,
    stop: &CancellationToken,
) -> Result<String> {
    let (mut text, mut for_mail) = (String::new(), Vec::new());
    if let Some(address) = config.ntfy.listen {
        let listener = bind(address, false).context("ntfy.listen")?.0;
        text +=
            &format!("\nntfy's calls are taken at {}\n", local_url(listener.local_addr()?, tls.is_some()));
        tasks.spawn(noroshi_api::serve(
            listener,
            tls.clone(),
            api.ntfy_router(),
            config.trusted_proxies.clone(),
            stop.clone(),
        ));
    }
    for (address, scheme) in [(config.smtp.listen, "smtp"), (config.smtp.listen_tls, "smtps")] {
        let Some(address) = address else { continue };
        let listener = bind(address, false).context("smtp")?.0;
        text += &format!("\nMail is relayed from {scheme}://{}\n", listener.local_addr()?);
        for_mail.push((listener, scheme == "smtps"));
    }
    tasks.spawn(api.relay_mail(config.smtp.clone(), for_mail, tls.clone()));
    Ok(text)
}

/// The links in mail must lead to a node with the API, and this one has none.
async fn follow_the_api(store: Store, links: Arc<Links>) {
    loop {
        let moved = store.api_url().await.ok().flatten().map(|url| links.move_to(url));
        tokio::time::sleep(Duration::from_millis(if moved.is_some() { 5000 } else { 20 })).await;
    }
}

fn start_logging(level: &str, format: LogFormat) -> Result<()> {
    let level: tracing::Level =
        level.parse().ok().context("log: must be error, warn, info, debug or trace")?;
    let colour = std::io::IsTerminal::is_terminal(&std::io::stderr());
    // A full disk must not turn a log line into a crash.
    let logger = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    match format {
        LogFormat::Text => logger.with_ansi(colour).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
    Ok(())
}

async fn connect_bus(config: &Config, store: &Store) -> Result<Bus> {
    let Some(url) = &config.redis else { return Ok(Bus::in_process()) };
    let bus = Bus::redis(url, &store.installation().await?).context("redis")?;
    if let Ok(Some(advice)) = bus.advice().await {
        tracing::warn!("Redis: {advice}");
    }
    Ok(bus)
}

#[cfg(unix)]
fn stop_requested() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    // With a handler, a write past a limit on file size fails like one to a full disk, and does not end the process.
    const FILE_TOO_LARGE: i32 = 25;
    drop(signal(SignalKind::from_raw(FILE_TOO_LARGE))?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_requested() -> Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}
