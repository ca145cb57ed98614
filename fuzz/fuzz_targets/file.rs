//! An uploaded file, from its bytes to its last row.

#![no_main]

use noroshi_core::import::{Decoder, Layout, Options};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = Decoder::new(None).unwrap().decode(bytes, true) else { return };
    for options in ["{}", r#"{"list": "l", "region": "JP"}"#] {
        let options: Options = serde_json::from_str(options).unwrap();
        let Ok(layout) = Layout::find(&text, &options) else { continue };
        let mut place = layout.start;
        loop {
            let chunk = layout.read(text[place.byte..].into(), place, true, 3);
            layout.write_rejections(&mut String::new(), &chunk.rejected);
            if chunk.is_last {
                break;
            }
            assert!(chunk.next.byte > place.byte);
            place = chunk.next;
        }
    }
});
