//! Why a gateway ends a connection. The numbers serve as WebSocket close codes and as QUIC
//! application error codes.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u16)]
pub enum Close {
    BadToken = 4001,
    Revoked = 4002,
    BadFrame = 4100,
    FrameTooLarge = 4101,
    TooManyFrames = 4102,
    TooManyConnections = 4103,
    NoHello = 4200,
    NoPong = 4201,
    SlowReader = 4202,
    Unavailable = 4203,
    Restarting = 4204,
}

impl Close {
    pub const ALL: [Self; 11] = [
        Self::BadToken,
        Self::Revoked,
        Self::BadFrame,
        Self::FrameTooLarge,
        Self::TooManyFrames,
        Self::TooManyConnections,
        Self::NoHello,
        Self::NoPong,
        Self::SlowReader,
        Self::Unavailable,
        Self::Restarting,
    ];

    pub fn code(self) -> u16 {
        self as u16
    }

    pub fn from_code(code: u16) -> Option<Self> {
        Self::ALL.into_iter().find(|close| close.code() == code)
    }

    /// 4000 to 4099: reconnecting with the same token cannot work.
    pub fn is_permanent(self) -> bool {
        self.code() < 4100
    }

    /// 4100 to 4199: the client misbehaved, and should wait its longest before it returns.
    pub fn is_client_fault(self) -> bool {
        (4100..4200).contains(&self.code())
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::BadToken => "the token is not valid",
            Self::Revoked => "this device was revoked",
            Self::BadFrame => "expected JSON objects with a type, and hello first and once",
            Self::FrameTooLarge => "a frame was over 64 KiB or named over 1000 ids",
            Self::TooManyFrames => "far more acks and events than notifications",
            Self::TooManyConnections => "this device has too many connections",
            Self::NoHello => "no hello arrived in time",
            Self::NoPong => "pings went unanswered",
            Self::SlowReader => "the client stopped reading",
            Self::Unavailable => "the server cannot reach its storage",
            Self::Restarting => "the server is shutting down",
        }
    }
}
