//! A reverse proxy that serves a world under a path prefix, as a site's own web server might.

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{Proxy, Setup, World};

const PREFIX: &str = "/tools/notify";

impl Setup {
    /// Every link and gateway address leads through the proxy, which a test may cut.
    pub(crate) async fn start_behind_prefix(self) -> (World, Proxy) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let network = Proxy::start(listener.local_addr().unwrap().port()).await;
        let mut world = self.with(&format!("public_url = '{}{PREFIX}'", network.url())).start().await;
        let (api, gateway) = (world.node("api").port, world.node("gateway").port);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(BufReader::new(client), api, gateway));
            }
        });
        (world, network)
    }
}

/// Takes one request per connection, so that only its first line needs changing.
async fn forward(mut client: BufReader<TcpStream>, api: u16, gateway: u16) -> std::io::Result<()> {
    let mut line = String::new();
    client.read_line(&mut line).await?;
    let Some((method, rest)) = line.split_once(PREFIX) else {
        return client
            .write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .await;
    };
    let (port, closing) =
        if rest.starts_with("/v1/connect") { (gateway, "") } else { (api, "connection: close\r\n") };
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    server.write_all(format!("{method}{rest}{closing}").as_bytes()).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
