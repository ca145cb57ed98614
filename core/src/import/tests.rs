use proptest::prelude::*;

use super::*;

const CLEAN: &str =
    "id,email,phone,name,plan\n7,a@example.com,+819012345678,山田 太郎,12\n8,b@example.com,,\"B, Jr\",pro\n";

/// Each row as JSON or as its line and reason. The text is handed over as the store does it.
fn read(bytes: &[u8], query: &str) -> Result<Vec<String>, String> {
    let options: Options = serde_json::from_str(query).unwrap();
    let mut decoder = Decoder::new(options.encoding.as_deref()).map_err(|fault| fault.to_string())?;
    let parts = bytes.chunks(7).map(|part| (part, false)).chain([(&[][..], true)]);
    let text: Checked<String> = parts.map(|(part, last)| decoder.decode(part, last)).collect();
    let text = text.map_err(|fault| fault.to_string())?;
    let layout = Layout::find(&text, &options).map_err(|fault| fault.to_string())?;
    let (mut place, mut all) = (layout.start, Vec::new());
    loop {
        let end = text.floor_char_boundary(place.byte + HEAD + 8);
        let chunk = layout.read(text[place.byte..end].into(), place, end == text.len(), 3);
        let rows = chunk.rows.iter().map(|row| (row.line, crate::to_json(&row.profile)));
        all.extend(
            rows.chain(chunk.rejected.iter().map(|it| (it.line, format!("{} {}", it.line, it.reason)))),
        );
        place = chunk.next;
        if chunk.is_last {
            all.sort();
            return Ok(all.into_iter().map(|(_, row)| row).collect());
        }
    }
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let clean = read(CLEAN.as_bytes(), "{}").unwrap();
    assert_eq!(
        clean[0],
        r#"{"id":"7","email":"a@example.com","phone":"+819012345678","name":"山田 太郎","data":{"plan":"12"}}"#
    );
    let other = |delimiter| CLEAN.replace(',', delimiter).replace(&format!("B{delimiter}"), "B,");
    for variant in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        other("\t"),
        format!("sep=;\n{}", other(";")),
        format!("Email;;;;\nExported 1/2/2027, by id\n;;;;\n{};;;;\n\n", other(";")),
        CLEAN.replace("id,email,phone,name,plan", " User ID ,E-Mail,ＰＨＯＮＥ,氏名,PLAN,,"),
        CLEAN.replace("7,a@", "７,ａ＠").replace("+8190", "＋８１　９０ー").replace("12\n", "１２\n"),
        CLEAN.replace("+81", "'+81").replace("7,a", "\"=\"\"7\"\"\",a"),
        CLEAN.replace("+8190", "090-").replace("\n8,", "\nID,email,phone,name,plan\n8,"),
        CLEAN.trim_end().into(),
        format!("Phone:,03-1234-5678\n{CLEAN}"),
    ] {
        assert_eq!(read(variant.as_bytes(), r#"{"region":"JP"}"#).as_ref(), Ok(&clean), "{variant}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{}", other("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&utf16, "{}").as_ref(), Ok(&clean));
    assert_eq!(read(&encoding_rs::SHIFT_JIS.encode(CLEAN).0, r#"{"encoding":"cp932"}"#).as_ref(), Ok(&clean));
    let german = CLEAN.replace("id,", "Kunde,").replace("plan", "Tarif");
    assert_eq!(read(german.as_bytes(), r#"{"columns":"kunde:id,Tarif:data.plan"}"#), Ok(clean));
}

#[test]
fn a_file_that_cannot_be_read_is_told_why() {
    let long = format!("id\n{}", "x".repeat(MAX_LINE + 1));
    for (bytes, query, expected) in [
        (&*encoding_rs::SHIFT_JIS.encode(CLEAN).0, "{}", "not UTF-8 text at line 2"),
        (CLEAN.as_bytes(), r#"{"encoding":"latin1"}"#, "would garble"),
        (b"i\0d\0", "{}", "not UTF-8"),
        (b"PK\x03\x04", "{}", "workbook"),
        (b"\n\n", "{}", "is empty"),
        (b"7,a@example.com", "{}", "no header row"),
        (b"email\na@example.com", "{}", "no id column"),
        (b"id,Email,E-mail", "{}", "both mean email"),
        (b"id,email", r#"{"columns":"Tel:phone"}"#, "columns are: id, email"),
        (long.as_bytes(), "{}", "128 KiB in line 2"),
    ] {
        let problem = read(bytes, query).unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn a_damaged_row_is_rejected_alone() {
    for (row, expected) in [
        ("1,8.19012E+11,", "turned into a number"),
        ("1,-6921,", "turned into a number"),
        ("1,9012345678.0,", "turned into a number"),
        ("1,9012345678,", "first 0"),
        ("1.23457E+11,,", "rounded"),
        ("1,,Smith, John", "more cells"),
        ("Total: 2,,", "one cell"),
        ("1001.0,,x", "turned into a number"),
        ("1,,#REF!", "formula"),
        ("1, \"a,b\"", "space before"),
        ("1,,\"open", "does not close"),
        ("1,,caf\u{fffd}", "garbled"),
        (",,note", "id: is empty"),
    ] {
        let file = format!("id,phone,note\r\na,,\"two\r\nlines\"\r\n\r\n{row}\r\nb,,\"x\"\r\n");
        let rows = read(file.as_bytes(), r#"{"region":"JP"}"#).unwrap();
        assert!(rows.len() == 3 && rows[1].starts_with("5 ") && rows[1].contains(expected), "{rows:?}");
    }
}

#[test]
fn a_long_file_loses_nothing_between_its_stretches() {
    let (blank, filler) = ("\r\n".repeat(HEAD), "あ".repeat(9000));
    let rows: String =
        (0..40).map(|id| format!("{id},{}{filler}\r\n", if id == 20 { "\"" } else { "" })).collect();
    let rows = read(format!("id,note\r\n{blank}{rows}").as_bytes(), "{}").unwrap();
    assert!(rows.len() == 40 && rows[20].starts_with(&format!("{} row", HEAD + 22)));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_text_stops_the_reader_or_hides_a_clean_last_row(noise in "[a\",;\r\n あ]{0,40}") {
        let rows = read(format!("id,note\n{noise}\nlast,x\n").as_bytes(), "{}").unwrap();
        prop_assert!(rows.last().unwrap().contains("\"id\":\"last\""), "{rows:?}");
    }
}
