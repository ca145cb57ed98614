//! Email addresses and phone numbers, in the one form that is stored and compared.

mod phone;

use std::net::{IpAddr, Ipv4Addr};

use email_address::EmailAddress;
use ipnet::IpNet;

pub use self::phone::{Region, national_phone, phone};
use crate::input::{self, Checked, Invalid};

/// Lower-cases the domain and turns it into ASCII. The local part belongs to the mail host.
pub fn email(field: &str, value: &str) -> Checked<String> {
    let refuse = || Invalid::new(field, "is not an email address such as name@example.com");
    input::name(field, value.trim())?;
    let (local, domain) = value.trim().rsplit_once('@').ok_or_else(refuse)?;
    let domain = idna::domain_to_ascii_strict(domain).map_err(|_| refuse())?;
    let routable = domain.contains('.') || domain == "localhost";
    let old_style = Some(local.trim_matches('"')).filter(|local| is_old_carrier_style(local, &domain));
    match old_style.or(EmailAddress::is_valid_local_part(local).then_some(local)) {
        Some(local) if routable && EmailAddress::is_valid_domain(&domain) => Ok(format!("{local}@{domain}")),
        _ => Err(refuse()),
    }
}

/// Japanese carriers once gave out addresses with two dots in a row or one before the `@`.
fn is_old_carrier_style(local: &str, domain: &str) -> bool {
    matches!(domain, "docomo.ne.jp" | "ezweb.ne.jp" | "au.com")
        && (local.contains("..") || local.ends_with('.'))
        && local.starts_with(|c: char| c.is_ascii_alphanumeric())
        && local.len() <= 62
        && local.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// A stored address as SMTP needs it, which is in quotes for those old ones.
pub fn for_transport(email: String) -> String {
    match email.rsplit_once('@') {
        Some((local, domain)) if is_old_carrier_style(local, domain) => format!("\"{local}\"@{domain}"),
        _ => email,
    }
}

/// An address with an optional display name: `Name <name@example.com>`.
pub fn mailbox(field: &str, value: &str) -> Checked<(Option<String>, String)> {
    input::name(field, value)?;
    match value.trim().strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
        Some((name, address)) => {
            let name = Some(name.trim().trim_matches('"')).filter(|name| !name.is_empty());
            Ok((name.map(String::from), email(field, address)?))
        }
        None => Ok((None, email(field, value)?)),
    }
}

/// Whether an address that a user gave us is on the internet, and not on our own network.
pub fn is_public(address: IpAddr) -> bool {
    const SPECIAL: [&str; 16] = [
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        "2001::/23",
        "2001:db8::/32",
        "2002::/16",
    ];
    let address = match address.to_canonical() {
        // NAT64 reaches the IPv4 address in the last four bytes.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(v6.to_bits() as u32).into()
        }
        IpAddr::V6(v6) if v6.segments()[0] & 0xe000 != 0x2000 => return false,
        address => address,
    };
    !SPECIAL.iter().flat_map(|range| range.parse::<IpNet>()).any(|range| range.contains(&address))
}

/// The part after the `@`.
pub fn domain(email: &str) -> &str {
    email.rsplit_once('@').map_or("", |(_, domain)| domain)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn emails_are_normalised() {
        assert_eq!(email("email", " Alice+CI@Example.COM\n").unwrap(), "Alice+CI@example.com");
        assert_eq!(email("email", "a@例え.jp").unwrap(), "a@xn--r8jz45g.jp");
        let two_recipients = "a@example.com, b@example.com";
        let header = "a@example.com\r\nBcc: b@example.com";
        for value in ["alice", "a@example", "@example.com", "a b@example.com", two_recipients, header] {
            assert!(email("email", value).is_err(), "{value}");
        }
    }

    #[test]
    fn mailboxes_may_have_a_name() {
        let named = mailbox("from", "\"Ops, Tokyo\" <ops@Example.com>").unwrap();
        assert_eq!(named, (Some("Ops, Tokyo".into()), "ops@example.com".into()));
        assert_eq!(mailbox("from", "ops@example.com").unwrap().0, None);
    }

    #[test]
    fn only_internet_addresses_are_public() {
        for (address, public) in [
            ("8.8.8.8", true),
            ("2606:4700::1", true),
            ("64:ff9b::808:808", true),
            ("64:ff9b::a00:1", false),
            ("169.254.1.1", false),
            ("172.31.0.1", false),
            ("0.0.0.0", false),
            ("255.255.255.255", false),
            ("fe80::1", false),
            ("2002:7f00:1::", false),
        ] {
            assert_eq!(is_public(address.parse().unwrap()), public, "{address}");
        }
    }

    #[test]
    fn old_carrier_addresses_have_one_form_and_travel_in_quotes() {
        for local in ["taro..yamada", "taro."] {
            let (plain, quoted) = (format!("{local}@docomo.ne.jp"), format!("\"{local}\"@docomo.ne.jp"));
            assert_eq!([email("", &plain), email("", &quoted)], [Ok(plain.clone()), Ok(plain.clone())]);
            assert_eq!(for_transport(plain), quoted);
            assert!(email("", &format!("{local}@example.com")).is_err());
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn normalising_twice_changes_nothing(
            address in "[a-zA-Z0-9.+\" ]{1,8}@[a-zA-Zé例.-]{1,8}\\.[a-zA-Z]{2}",
            number in "\\+(1|44|81)[1-9][0-9 ]{8,11}",
        ) {
            if let Ok(once) = email("email", &address) {
                prop_assert_eq!(email("email", &once), Ok(once));
            }
            if let Ok(once) = phone("phone", &number) {
                prop_assert_eq!(phone("phone", &once), Ok(once));
            }
        }
    }
}
