//! How a command reaches the running tray: a local socket that takes a [`Choice`] as a line of
//! JSON, and answers with the status that results.

use std::io;
use std::time::Duration;

use anyhow::Result;
use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::{GenericFilePath, GenericNamespaced, ListenerOptions, Name};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::folder::{Folder, file_name_for};
use crate::tray::{Choice, Input, Inputs};

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_REQUEST: u64 = 4096;

pub(crate) async fn ask(folder: &Folder, choice: &Choice) -> Result<String> {
    let exchange = async {
        let mut stream = Stream::connect(name(folder)?).await?;
        stream.write_all((serde_json::to_string(choice)? + "\n").as_bytes()).await?;
        let mut status = String::new();
        stream.read_to_string(&mut status).await?;
        Ok(status)
    };
    timeout(DEADLINE, exchange).await?
}

/// Only for the holder of the folder's lock, since it takes over a socket that was left behind.
pub(crate) async fn serve(folder: Folder, inputs: Inputs) -> Result<()> {
    let listener = ListenerOptions::new().name(name(&folder)?).try_overwrite(true).create_tokio()?;
    loop {
        // A caller that fails finds out by itself.
        let _ = timeout(DEADLINE, answer(listener.accept().await?, &inputs)).await;
    }
}

async fn answer(stream: Stream, inputs: &Inputs) -> Result<()> {
    let mut request = String::new();
    BufReader::new(&stream).take(MAX_REQUEST).read_line(&mut request).await?;
    let (reply, status) = oneshot::channel();
    inputs.send(Input::Asked(serde_json::from_str(&request)?, reply)).await?;
    Ok((&stream).write_all(status.await?.as_bytes()).await?)
}

/// Only its owner can write to either kind.
fn name(folder: &Folder) -> io::Result<Name<'static>> {
    if cfg!(windows) {
        format!("noroshi-{}", file_name_for(&folder.path().to_string_lossy()))
            .to_ns_name::<GenericNamespaced>()
    } else {
        let private = folder.path().join("run");
        crate::folder::create_private(&private).map_err(io::Error::other)?;
        private.join("tray").to_fs_name::<GenericFilePath>()
    }
}
