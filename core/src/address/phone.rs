//! Phone numbers. Only the country and the length are checked, because carriers open new ranges
//! faster than servers are upgraded.

use std::str::FromStr;

use phonenumber::Mode;
use phonenumber::metadata::{DATABASE, Metadata};

use crate::input::{self, Checked, Invalid};

/// The country whose national numbers a file or a table holds.
#[derive(Debug, Clone, Copy, utoipa::ToSchema)]
#[schema(value_type = String, example = "JP")]
pub struct Region(&'static Metadata);

string_form!(Region);

/// Gives the E.164 form.
pub fn phone(field: &str, value: &str) -> Checked<String> {
    input::name(field, value.trim())?;
    let Some(rest) = value.trim().strip_prefix('+') else {
        return Err(Invalid::new(field, "must start with + and the country code, as in +81 90 1234 5678"));
    };
    let digits = digits_of(field, rest)?;
    if is_plain(&digits) {
        return Ok(format!("+{digits}"));
    }
    let number = phonenumber::parse(None, value.trim())
        .map_err(|error| Invalid::new(field, format!("is not a phone number: {error}")))?;
    let code = number.code().value();
    if fits(&DATABASE.by_code(&code).unwrap_or_default(), &number.national().to_string()) || number.is_valid()
    {
        Ok(number.format().mode(Mode::E164).to_string())
    } else {
        Err(Invalid::new(field, format!("has the wrong number of digits for country +{code}")))
    }
}

/// Also takes a number as it is dialled within the region. One that has lost its first 0 or its +
/// could be several people's, and is refused.
pub fn national_phone(field: &str, value: &str, region: Option<Region>) -> Checked<String> {
    let Some(Region(home)) = region.filter(|_| !value.starts_with('+')) else {
        return phone(field, value).map_err(|fault| match value.starts_with('+') {
            true => fault,
            false => {
                Invalid::new(field, fault.problem + ", unless `region` names the country of national numbers")
            }
        });
    };
    let (digits, code) = (digits_of(field, value)?, home.country_code());
    if digits.starts_with("00") || digits.starts_with("01") {
        let abroad = home.international_prefix().and_then(|prefix| prefix.find(&digits));
        if let Some(prefix) = abroad.filter(|prefix| prefix.start() == 0) {
            return phone(field, &format!("+{}", &digits[prefix.end()..]));
        }
    }
    let after_trunk = digits.strip_prefix('0').filter(|_| home.national_prefix() == Some("0"));
    // Where a mobile number changes on its way abroad, as in Argentina, only the full rules will do.
    let simple = after_trunk.filter(|_| home.national_prefix_transform_rule().is_none() || code == 81);
    let kinds = [home.descriptors().mobile(), home.descriptors().fixed_line()];
    let is_known = |rest: &&str| {
        kinds
            .iter()
            .flatten()
            .any(|kind| kind.possible_length().contains(&(rest.len() as u16)) && kind.is_match(rest))
    };
    if let Some(rest) = simple.filter(is_known) {
        return Ok(format!("+{code}{rest}"));
    }
    let number = phonenumber::parse(home.id().parse().ok(), value).ok().filter(|number| number.is_valid());
    let is_whole = |number: &phonenumber::PhoneNumber| {
        let as_dialled = digits_of(field, &number.format().mode(Mode::National).to_string());
        code == 1 || as_dialled.is_ok_and(|dialled| dialled == digits)
    };
    number.filter(is_whole).map(|number| number.format().mode(Mode::E164).to_string()).ok_or_else(|| {
        let hint =
            "; if a spreadsheet took its first 0 or + away, format the column as text and enter it again";
        Invalid::new(field, format!("is not a whole number in {}{hint}", home.id()))
    })
}

fn digits_of(field: &str, text: &str) -> Checked<String> {
    match text.chars().all(|c| c.is_ascii_digit() || " -./()".contains(c)) {
        true => Ok(text.chars().filter(char::is_ascii_digit).collect()),
        false => Err(Invalid::new(field, "may hold only digits, spaces and - . / ( ) after any +")),
    }
}

/// Whether the digits are E.164 already. Most are, and the full parser takes twenty times as long.
fn is_plain(digits: &str) -> bool {
    let split = |length| {
        let (code, rest) = digits.split_at_checked(length).filter(|_| !digits.starts_with('0'))?;
        Some((DATABASE.by_code(&code.parse::<u16>().ok()?)?, rest))
    };
    (1..=3).find_map(split).is_some_and(|(regions, rest)| fits(&regions, rest) && !rest.starts_with('0'))
}

fn fits(regions: &[&Metadata], national: &str) -> bool {
    let kinds = regions.iter().flat_map(|it| [it.descriptors().mobile(), it.descriptors().fixed_line()]);
    kinds
        .flatten()
        .any(|kind| kind.possible_length().iter().any(|&length| usize::from(length) == national.len()))
}

impl FromStr for Region {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        DATABASE
            .by_id(&*text.to_ascii_uppercase())
            .map(Self)
            .ok_or_else(|| "expected a country code such as JP or DE".into())
    }
}

impl std::fmt::Display for Region {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.id())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phones_become_e164() {
        for (value, expected) in [
            ("+81 90-1234-5678", "+819012345678"),
            ("+81 090-1234-5678", "+819012345678"),
            ("+44 (0)7400 123456", "+447400123456"),
            ("+1 (555) 123-4567", "+15551234567"),
            ("+39 06 6988 4857", "+390669884857"),
            ("+7 812 123-45-67", "+78121234567"),
        ] {
            assert_eq!(phone("phone", value).unwrap(), expected);
        }
        for value in ["090-1234-5678", "+1 555", "+999 123456789", "+1 800 FLOWERS", "+", "+1555123456789"] {
            assert!(phone("phone", value).is_err(), "{value}");
        }
    }

    #[test]
    fn a_national_number_is_read_whole_or_not_at_all() {
        for (region, value, expected) in [
            ("JP", "090-1234-5678", Some("+819012345678")),
            ("jp", "0312345678", Some("+81312345678")),
            ("JP", "010 44 7400 123456", Some("+447400123456")),
            ("DE", "0151/23456789", Some("+4915123456789")),
            ("DE", "0044 7400 123456", Some("+447400123456")),
            ("US", "2015550123", Some("+12015550123")),
            ("US", "1 201 555 0123", Some("+12015550123")),
            ("IT", "0669884857", Some("+390669884857")),
            ("ES", "612345678", Some("+34612345678")),
            ("JP", "9012345678", None),
            ("JP", "819012345678", None),
            ("DE", "447400123456", None),
            ("IT", "669884857", None),
            ("DE", "33 6 12 34 56 78", None),
            ("JP", "090-1234-567", None),
        ] {
            assert_eq!(national_phone("", value, region.parse().ok()).ok().as_deref(), expected, "{value}");
        }
    }

    #[test]
    fn every_regions_example_is_the_same_from_home_and_from_abroad() {
        for home in DATABASE.iter().filter(|it| it.id() != "001") {
            let Some(example) = home.descriptors().mobile().and_then(|it| it.example()) else { continue };
            let abroad = format!("+{}{example}", home.country_code());
            let at_home =
                format!("{}{example}", home.national_prefix().filter(|&it| it == "0").unwrap_or(""));
            for read in [phone("", &abroad), national_phone("", &at_home, Some(Region(home)))] {
                assert!(read.as_ref().ok().is_none_or(|read| *read == abroad), "{abroad} became {read:?}");
            }
        }
    }
}
