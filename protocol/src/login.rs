//! Trading a login link for a device token.

use serde::{Deserialize, Serialize};

/// A login link is the server's URL, this path and a one-time code.
pub const LOGIN_LINK_PATH: &str = "/login/";
/// Where a client posts [`Login`].
pub const LOGIN_PATH: &str = "/v1/login";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    pub code: String,
}

/// Everything that a client needs to connect.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub user: String,
    pub device: String,
    pub token: String,
    /// Base URLs of the gateways. QUIC uses the same host and port.
    pub gateways: Vec<String>,
    /// Hex SHA-256 of the generated certificate that QUIC presents where no other is configured.
    pub quic_pin: Option<String>,
}
