//! A name server that knows only the records it is given.

use std::net::SocketAddr;

use mail_auth::hickory_resolver::proto::op::{Message, ResponseCode};
use mail_auth::hickory_resolver::proto::rr::rdata::{A, PTR, TXT};
use mail_auth::hickory_resolver::proto::rr::{RData, Record};
use tokio::net::UdpSocket;

/// A value is an address, a name that ends with a dot, or else text.
pub(crate) async fn serve_dns(records: &[(&str, &str)]) -> SocketAddr {
    let data = |value: &str| match value.parse() {
        Ok(address) => RData::A(A(address)),
        Err(_) if value.ends_with('.') => RData::PTR(PTR(value.parse().unwrap())),
        Err(_) => RData::TXT(TXT::try_new(value.as_bytes().chunks(255)).unwrap()),
    };
    let records: Vec<_> = records
        .iter()
        .map(|(name, value)| Record::from_rdata(format!("{name}.").parse().unwrap(), 60, data(value)))
        .collect();
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    tokio::spawn(async move {
        let mut buffer = [0; 1500];
        while let Ok((length, client)) = socket.recv_from(&mut buffer).await {
            let mut message = Message::from_vec(&buffer[..length]).unwrap().into_response();
            let query = message.queries[0].clone();
            message.add_answers(
                records
                    .iter()
                    .filter(|it| it.name == *query.name() && it.record_type() == query.query_type())
                    .cloned(),
            );
            if message.answers.is_empty() {
                message.metadata.response_code = ResponseCode::NXDomain;
            }
            socket.send_to(&message.to_vec().unwrap(), client).await.unwrap();
        }
    });
    address
}
